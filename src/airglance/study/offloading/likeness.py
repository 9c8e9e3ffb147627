"""How like the photo a picture is. Large ones are measured in bands, to bound memory."""

import math
from collections.abc import Iterator

import cv2
import numpy as np
from skimage.metrics import structural_similarity

from airglance.core.files import Array
from airglance.core.photos import Pixels

_BAND_PIXELS = 1 << 19
_SSIM_WINDOW = 7
# Wang, Simoncelli and Bovik (2003).
_SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)
_WINDOW, _SIGMA, _FLOORS = 11, 1.5, ((0.01 * 255) ** 2, (0.03 * 255) ** 2)
# The PSNR of a picture with no error, which has none.
_PERFECT_DB = 100.0


def mse(photo: Pixels, picture: Pixels) -> float:
    """Return the mean squared error, on a scale of 0 to 255."""
    return cv2.norm(photo, picture, cv2.NORM_L2SQR) / photo.size


def psnr_db(error: float) -> float:
    """Return the PSNR of a mean squared error, and 100 at most."""
    return min(10 * math.log10(255**2 / error), _PERFECT_DB) if error else _PERFECT_DB


def ssim(photo: Pixels, picture: Pixels) -> float | None:
    """Return scikit-image's SSIM; None for a picture under its window."""
    if min(photo.shape[:2]) < _SSIM_WINDOW:
        return None

    def of(rows: slice) -> float:
        pair = photo[rows].astype(np.float32), picture[rows].astype(np.float32)
        return float(structural_similarity(*pair, data_range=255, channel_axis=2))

    return sum(share * of(rows) for rows, share in _bands(photo, _SSIM_WINDOW))


def ms_ssim(photo: Pixels, picture: Pixels) -> float | None:
    """Return MS-SSIM, as the mean of the colours'; None for a picture too small for five scales."""
    if min(photo.shape[:2]) < _WINDOW << len(_SCALE_WEIGHTS) - 1:
        return None
    x, y, product = photo, picture, np.ones(3)
    for scale, weight in enumerate(_SCALE_WEIGHTS, 1):
        last = scale == len(_SCALE_WEIGHTS)
        mean = sum(share * _terms(x[b], y[b], last) for b, share in _bands(x, _WINDOW))
        product *= np.maximum(mean, 0) ** weight
        x, y = _halved(x), _halved(y)
    return float(product.mean())


def _terms(one: Array, other: Array, with_light: bool) -> Array:
    def local(values: Array) -> Array:
        inner = slice(_WINDOW // 2, -(_WINDOW // 2))
        return cv2.GaussianBlur(values, (_WINDOW, _WINDOW), _SIGMA)[inner, inner]

    one, other = one.astype(np.float32), other.astype(np.float32)
    x, y = local(one), local(other)
    both, each = 2 * x * y, x * x + y * y
    spread = local(one * one + other * other) - each
    terms = (2 * local(one * other) - both + _FLOORS[1]) / (spread + _FLOORS[1])
    if with_light:
        terms *= (both + _FLOORS[0]) / (each + _FLOORS[0])
    return np.array(cv2.mean(terms)[:3])


def _halved(values: Array) -> Array:
    rows, columns = (side // 2 for side in values.shape[:2])
    even = values[: 2 * rows, : 2 * columns].astype(np.float32)
    return np.asarray(cv2.resize(even, (columns, rows), interpolation=cv2.INTER_AREA))


def _bands(picture: Array, window: int) -> Iterator[tuple[slice, float]]:
    """Yield rows that hold each whole window once, with their share of the windows."""
    places, step = len(picture) - window + 1, max(_BAND_PIXELS // picture.shape[1], 1)
    for top in range(0, places, step):
        yield slice(top, top + step + window - 1), min(step, places - top) / places
