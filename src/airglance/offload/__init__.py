"""Offloading: a picture crosses a link, is restored, and feeds a segmenter or a detector."""
