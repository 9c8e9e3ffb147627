"""Networks from a picture to a picture: restorers and the segmenter."""
