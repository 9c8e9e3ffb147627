"""The default scheme: a whitened embedding, most telling bytes first, then keypoints as proof."""
