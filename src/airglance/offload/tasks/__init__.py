"""Segmenters and detectors."""
