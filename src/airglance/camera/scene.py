"""A fixed camera's scene: what has changed in it, against the background."""

import time

import cv2
import numpy as np

from airglance.core import photos
from airglance.core.files import Array
from airglance.core.photos import Box, Photo, Pixels
from airglance.features.frames import square

STAYS_S = 600
"""A change that holds still for this long becomes one more background."""

_SIDE_PX, _EDGE_PX = 128, 3
_BACKGROUNDS = 4
# A change is this many grey levels, or this many times the picture's noise.
_LEAST_CONTRAST, _NOISES = 14.0, 5.0
_LEAST_SHARE = 0.003
# Pieces much smaller than the largest are leaves and reflections.
_PIECE_SHARE = 0.2
_MARGIN = 0.06
_LEARNING = 0.05


class Scene:
    """`background` is a photo of the empty scene. Without one, the first frame is taken for it."""

    def __init__(self, background: Photo | None = None) -> None:
        self._backgrounds = [] if background is None else [_small(photos.load(background))]
        self._last: Array | None = None
        self._since_s = 0.0

    def change(self, picture: Pixels, at_s: float | None = None) -> Box | None:
        """Return the box of what is new; None if the scene is empty, or is as it last was."""
        frame, now_s = _small(picture), time.monotonic() if at_s is None else at_s
        if not self._backgrounds:
            self._backgrounds.append(frame)
        masks = [_differs(frame, background) for background in self._backgrounds]
        edges = _extent(np.logical_and.reduce(masks))
        if edges is None:
            # The light drifts through the day.
            nearest = int(np.argmin([mask.sum() for mask in masks]))
            background = self._backgrounds[nearest]
            background += _LEARNING * ~masks[nearest][..., None] * (frame - background)
            self._last = None
            return None
        if self._last is not None and _extent(_differs(frame, self._last)) is None:
            if now_s - self._since_s >= STAYS_S:
                # The first stays too, so that the thing's going is not taken for a coming.
                self._backgrounds[1:] = [*self._backgrounds[1:], frame][1 - _BACKGROUNDS :]
            return None
        self._last, self._since_s = frame, now_s
        height, width = picture.shape[:2]
        return [float(edge) for edge in edges * (width, height, width, height)]


def _small(picture: Pixels) -> Array:
    return cv2.GaussianBlur(square(picture, _SIDE_PX).astype(np.float32), (0, 0), 0.8)


def _differs(frame: Array, other: Array) -> Array:
    """Mark what neither exposure, white balance nor a pixel's shake explains."""
    other = np.minimum(other * np.median((frame + 2) / (other + 2), axis=(0, 1)), 255)
    near = np.ones((3, 3), np.uint8)
    beyond = np.maximum(frame - cv2.dilate(other, near), cv2.erode(other, near) - frame)
    noise = min(float(np.median(abs(frame - other))), _LEAST_CONTRAST / 2)
    changed = beyond.max(axis=2) > max(_LEAST_CONTRAST, _NOISES * noise)
    # A shake brings new things in at the edges.
    return np.pad(changed[_EDGE_PX:-_EDGE_PX, _EDGE_PX:-_EDGE_PX], _EDGE_PX)


def _extent(mask: Array) -> Array | None:
    """Return the box around the large pieces of a mask, in fractions of its sides."""
    joined = cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    solid = cv2.morphologyEx(joined, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    pieces = np.asarray(cv2.connectedComponentsWithStats(solid)[2])[1:]
    if not len(pieces) or (largest := pieces[:, 4].max()) < _LEAST_SHARE * mask.size:
        return None
    pieces = pieces[pieces[:, 4] >= _PIECE_SHARE * largest]
    low, high = pieces[:, :2].min(axis=0), (pieces[:, :2] + pieces[:, 2:4]).max(axis=0)
    margin = _MARGIN * (high - low) + 1
    return np.asarray(np.concatenate([low - margin, high + margin]) / _SIDE_PX).clip(0, 1)
