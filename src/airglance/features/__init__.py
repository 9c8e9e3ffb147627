"""What is measured in a picture: backbone tokens, pooled descriptors, keypoints, simulated views."""
