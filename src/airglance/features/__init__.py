"""What is measured in a picture: tokens, pooled descriptors, keypoints, simulated views."""
