"""Ways to put a picture on a link."""
