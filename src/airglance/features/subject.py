"""Finding the subject: the part of a picture that looks like the gallery's kind of thing."""

from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np

from airglance.core.files import Array
from airglance.core.photos import Pixels
from airglance.features.backbone import Backbone, Look
from airglance.features.frames import WHOLE, Region, bell, cut, detail
from airglance.features.pooling import descriptor

# Likeness is 0 for the mean token of general photos, and 1 for the gallery's.
_FOREIGN = 0.45
_POSSIBLE = 0.3
_FAMILIAR = 0.6
_CLEARLY_FAMILIAR = 0.75
_CERTAIN = 0.9
_WORTH_MENTIONING = 0.1
_WORTH_MOVING = 0.3
_SECOND_LOOKS = 2
# Walls and floors are familiar from any gallery, and are seldom the subject.
_LEAST_DETAIL = 0.45


@dataclass(frozen=True)
class Sight:
    """A picture that the backbone has looked at."""

    picture: Pixels
    look: Look
    descriptor: Array
    region: Region = WHOLE
    """Where it lies in the photo, if it is a part that may be the subject."""


def see(backbone: Backbone, picture: Pixels) -> Sight:
    """Run one pass over the whole of `picture`."""
    squeezed = backbone.squeezed(picture)
    look = backbone.look(squeezed)
    return Sight(picture, look, descriptor(look, squeezed))


def fit_likeness(tokens: Array, general_mean: Array, general_covariance: Array) -> Array:
    """Return the linear discriminant of gallery `tokens` from general ones, with its bias last."""
    covariance = (np.cov(tokens.T) + general_covariance) / 2
    covariance = 0.7 * covariance + 0.3 * covariance.diagonal().mean() * np.eye(len(covariance))
    gap = tokens.mean(axis=0) - general_mean
    weights = np.linalg.solve(covariance, gap)
    weights /= weights @ gap
    return np.append(weights, -weights @ general_mean).astype(np.float32)


class SubjectFinder:
    """Reads a likeness off each token. With no discriminant, the subject is the middle."""

    def __init__(self, backbone: Backbone, discriminant: Array) -> None:
        self._backbone = backbone
        self._discriminant = discriminant

    def candidates(self, whole: Sight) -> list[Sight]:
        """Return what the subject may be, likeliest first: `whole`, a part of it, or both.

        The part is what is familiar in a foreign scene. Tokens take on the colour of their
        surroundings, so a part is judged by a pass of its own.
        """
        if not self._discriminant.size:
            return [whole]
        likeness, baseline = self._likeness(whole), self._central(whole)
        best, score = whole, max(_POSSIBLE, baseline + _WORTH_MENTIONING)
        for _ in range(_SECOND_LOOKS):
            inside, region = _brightest_window(likeness)
            if likeness[~inside].mean() > _FOREIGN or score > _CLEARLY_FAMILIAR:
                break
            likeness[inside] = likeness[~inside].mean()
            part = see(self._backbone, cut(whole.picture, region))
            if self._central(part) > score:
                best, score = replace(part, region=region), self._central(part)
        if best is whole:
            return [whole]
        if score > _CERTAIN and baseline < _FOREIGN:
            return [best]
        likely = score > max(_FAMILIAR, baseline + _WORTH_MOVING)
        textured = detail(best.picture) > _LEAST_DETAIL * detail(whole.picture)
        return [best, whole] if likely and textured else [whole, best]

    def aim(self, sight: Sight) -> tuple[float, float]:
        """Return the subject's centre (x, y) in fractions of the picture, drawn to the middle."""
        if not self._discriminant.size or self._central(sight) < _FOREIGN:
            return 0.5, 0.5
        smooth = cv2.GaussianBlur(self._likeness(sight), (0, 0), 1.0)
        rows, columns = smooth.shape
        pull = np.exp((smooth - smooth.max()) / 0.12) * bell(rows, columns, 0.45)
        x = np.average(np.arange(columns) + 0.5, weights=pull.sum(axis=0)) / columns
        y = np.average(np.arange(rows) + 0.5, weights=pull.sum(axis=1)) / rows
        return float(x), float(y)

    def _likeness(self, sight: Sight) -> Array:
        likeness: Array = sight.look.grids[-1] @ self._discriminant[:-1] + self._discriminant[-1]
        return likeness

    def _central(self, sight: Sight) -> float:
        likeness = self._likeness(sight)
        return float((likeness * bell(len(likeness), likeness.shape[1], 0.5)).sum())


@cache
def _windows(rows: int, columns: int) -> Array:
    """List left, top, right, bottom of every window that could hold a subject."""
    return np.array(
        [
            (x, y, x + width, y + height)
            for width in range(columns // 4 + 1, columns + 1)
            for height in range(rows // 4 + 1, rows + 1)
            if max(width / height, height / width) <= 1.8
            and 0.1 <= width * height / (rows * columns) <= 0.6
            for x in range(columns - width + 1)
            for y in range(rows - height + 1)
        ]
    )


def _brightest_window(likeness: Array) -> tuple[Array, Region]:
    """Find the window that best splits the map into a high inside and a low outside."""
    rows, columns = likeness.shape
    windows = _windows(rows, columns)
    left, top, right, bottom = windows.T
    sums = cv2.integral((likeness - likeness.mean()).astype(np.float64))
    excess = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
    area = (right - left) * (bottom - top)
    x0, y0, x1, y1 = windows[np.argmax(excess / np.sqrt(area * (likeness.size - area)))]
    inside = np.zeros(likeness.shape, bool)
    inside[y0:y1, x0:x1] = True
    return inside, Region(x0 / columns, y0 / rows, x1 / columns, y1 / rows)
