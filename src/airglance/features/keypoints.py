"""SIFT keypoints, ranked by how likely another view is to find them again, and their words."""

from dataclasses import dataclass

import cv2
import numpy as np

from airglance.core.files import Array
from airglance.core.linear import product
from airglance.core.photos import Pixels
from airglance.features.frames import resized
from airglance.features.pooling import unit


@dataclass(frozen=True)
class Keypoints:
    """Keypoints, best first."""

    poses: Array
    """x, y (from the centre), log size, all in mean sides of the picture, and angle in radians."""
    descriptors: Array
    """128 bytes each."""
    strengths: Array

    def merits(self, sigma: float) -> Array:
        """Return the strengths, falling off from the centre by a Gaussian of `sigma` mean sides."""
        fading: Array = np.exp(-(self.poses[:, :2] ** 2).sum(axis=1) / (2 * sigma**2))
        return self.strengths * fading


def detect(picture: Pixels, side_px: int, count: int, sigma: float, reach: float) -> Keypoints:
    """Find up to `count` keypoints with the picture's mean side at `side_px`.

    They are ranked by their merits at `sigma`, and lie within `reach` mean sides of the centre
    along each axis.
    """
    height, width = picture.shape[:2]
    mean_side = (height * width) ** 0.5
    top, left = (max(0, int(length / 2 - reach * mean_side)) for length in (height, width))
    grey: Array = cv2.cvtColor(picture[top : height - top, left : width - left], cv2.COLOR_RGB2GRAY)
    grey = resized(grey, *(round(n * side_px / mean_side) for n in grey.shape[::-1]))
    sift = cv2.SIFT.create(
        nfeatures=count * 5 // 4, contrastThreshold=0.015, enable_precise_upscale=True
    )
    found, descriptors = sift.detectAndCompute(grey, None)
    if not found:
        return Keypoints(np.zeros((0, 4), np.float32), np.zeros((0, 128), np.uint8), np.zeros(0))
    x, y, size, angle, response = np.array([(*k.pt, k.size, k.angle, k.response) for k in found]).T
    x, y = (x - grey.shape[1] / 2) / side_px, (y - grey.shape[0] / 2) / side_px
    poses = np.stack([x, y, np.log(size / side_px), np.radians(angle)], axis=1, dtype=np.float32)
    every = Keypoints(poses, descriptors.astype(np.uint8), response * size**0.35)
    best = np.lexsort((angle, -every.merits(sigma)))[:count]
    return Keypoints(poses[best], every.descriptors[best], every.strengths[best])


def root_sift(descriptors: Array) -> Array:
    """Return unit vectors whose inner product is the descriptors' Hellinger kernel."""
    return unit(np.sqrt(descriptors, dtype=np.float32))


class Vocabulary:
    """Visual words: RootSIFT centroids, stored as bytes."""

    def __init__(self, centroids: Array) -> None:
        self._centroids = unit(centroids.astype(np.float32))

    def nearest(self, descriptors: Array, count: int) -> tuple[Array, Array]:
        """Return each descriptor's `count` nearest words, nearest first, and their cosines."""
        cosines = product(root_sift(descriptors), self._centroids.T)
        rows = np.arange(len(cosines))
        words = np.empty((len(cosines), count), np.int64)
        nearness = np.empty(words.shape, np.float32)
        for rank in range(count):
            words[:, rank] = cosines.argmax(axis=1)
            nearness[:, rank] = cosines[rows, words[:, rank]]
            cosines[rows, words[:, rank]] = -1
        return words, nearness
