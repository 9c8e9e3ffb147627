"""Cutting and resizing pictures."""

from typing import NamedTuple

import cv2
import numpy as np

from airglance.core.files import Array
from airglance.core.photos import Pixels

SMALLEST_SIDE_PX = 16


class Region(NamedTuple):
    """A rectangle, in fractions of a picture's width and height."""

    left: float
    top: float
    right: float
    bottom: float


WHOLE = Region(0, 0, 1, 1)


def cut(picture: Pixels, region: Region) -> Pixels:
    """Return the part of `picture` in `region`, at least a pixel of it."""
    height, width = picture.shape[:2]
    left, top = int(region.left * width), int(region.top * height)
    right, bottom = round(region.right * width), round(region.bottom * height)
    return picture[top : max(bottom, top + 1), left : max(right, left + 1)]


def middle(picture: Pixels, share: float, centre: tuple[float, float] = (0.5, 0.5)) -> Pixels:
    """Cut a square, `share` of the mean side, as near to `centre` (x, y) as it fits."""
    height, width = picture.shape[:2]
    side = max(1, int(min(share * (height * width) ** 0.5, height, width)))
    left = int(np.clip(centre[0] * width - side / 2, 0, width - side))
    top = int(np.clip(centre[1] * height - side / 2, 0, height - side))
    return picture[top : top + side, left : left + side]


def resized(picture: Pixels, width: int, height: int) -> Pixels:
    """Resize without aliasing."""
    shrinks = width * height < picture.shape[0] * picture.shape[1]
    how = cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(picture, (max(width, 1), max(height, 1)), interpolation=how))


def square(picture: Pixels, side_px: int) -> Pixels:
    """Squeeze the whole picture into a square."""
    return resized(picture, side_px, side_px)


def bell(rows: int, columns: int, sigma: float) -> Array:
    """Return Gaussian weights that sum to one; `sigma` is in half widths."""
    y, x = ((np.arange(n, dtype=np.float32) + 0.5) / n * 2 - 1 for n in (rows, columns))
    weights: Array = np.exp(-(y[:, None] ** 2 + x**2) / (2 * sigma**2))
    return weights / float(weights.sum())


def detail(picture: Pixels) -> float:
    """Return the mean contrast of fine structure, in grey levels, mostly of the middle."""
    grey = cv2.cvtColor(square(picture, 112), cv2.COLOR_RGB2GRAY).astype(np.float32)
    return float((np.abs(grey - cv2.GaussianBlur(grey, (0, 0), 2)) * bell(112, 112, 0.5)).sum())


def centred(picture: Pixels, centre: tuple[float, float]) -> Pixels:
    """Shift `centre` (x, y) to the middle, repeating the picture's edge where it ends."""
    height, width = picture.shape[:2]
    shift = np.column_stack([np.eye(2), np.round((0.5 - np.array(centre)) * (width, height))])
    how = cv2.INTER_NEAREST, cv2.BORDER_REPLICATE
    return np.asarray(cv2.warpAffine(picture, shift, (width, height), None, *how))


def is_blank(picture: Pixels) -> bool:
    """Say whether a picture is too small, or too even under its noise and shading, to show much."""
    if min(picture.shape[:2]) < SMALLEST_SIDE_PX:
        return True
    small = square(picture, 64).astype(np.float32)
    edges = cv2.GaussianBlur(small, (0, 0), 0.8) - cv2.GaussianBlur(small, (0, 0), 1.6)
    return bool(np.abs(edges[5:-5, 5:-5]).max() < 1.5)
