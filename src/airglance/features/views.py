"""Simulated views: how a gallery photo might look to a camera in the field."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from airglance.core.files import Array
from airglance.core.photos import Pixels
from airglance.features.frames import middle, resized, square

# Successive views take these in turn, so that even a few cover the turns and the sizes evenly.
_TURNS_DEG = (0, 90, 0, 270, 0, 180)
_SIZE_BANDS = (3, 2, 0, 4, 5, 1)
_SMALLEST, _LARGEST = 0.55, 1.9


def without_margin(picture: Pixels) -> Pixels:
    """Cut off the flat margin of a catalogue picture: the item does not carry it into the field."""
    corner = picture[0, 0].astype(np.float64)
    differs = cv2.inRange(picture, corner - 12, corner + 12) == 0
    rows, columns = (np.flatnonzero(differs.mean(axis=axis) > 0.02) for axis in (1, 0))
    if min(len(rows), len(columns)) < 32:
        return picture
    return picture[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]


def render(
    item: Pixels, clutter: Sequence[Pixels], number: int, side_px: int, rng: Generator
) -> Pixels:
    """Return view `number` of `item`: posed on parts of `clutter`, relit and blurred."""
    band = (_SIZE_BANDS[number % len(_SIZE_BANDS)] + rng.uniform()) / len(_SIZE_BANDS)
    size = _SMALLEST * (_LARGEST / _SMALLEST) ** band
    scale = size * side_px / (item.shape[0] * item.shape[1]) ** 0.5
    if scale < 0.8:
        item = resized(item, round(item.shape[1] * scale * 1.2), round(item.shape[0] * scale * 1.2))
        scale = 1 / 1.2
    turn = np.radians(_TURNS_DEG[number % len(_TURNS_DEG)] + rng.normal(0, 18))
    pose = _pose(item, scale, turn, side_px, rng)
    scene = _backdrop(clutter, side_px, rng)
    if rng.uniform() < 0.4:
        _draw_case(scene, item, pose, rng)
    cv2.warpPerspective(item, pose, (side_px, side_px), scene, borderMode=cv2.BORDER_TRANSPARENT)
    return _photograph(scene, rng)


def _rotation(angle: float) -> Array:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def _shift(x: float, y: float) -> Array:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]])


def _pose(item: Pixels, scale: float, turn: float, side_px: int, rng: Generator) -> Array:
    height, width = item.shape[:2]
    axis, tilt = rng.uniform(0, np.pi), rng.uniform(0.65, 1) ** 0.5
    pose = np.eye(3)
    pose[:2, :2] = scale * _rotation(turn + axis) @ np.diag([tilt, 1 / tilt]) @ _rotation(-axis)
    pose[2, :2] = rng.normal(0, 0.18, 2) / max(height, width)
    centre = side_px * rng.normal(0.5, 0.08, 2)
    placed: Array = _shift(*centre) @ pose @ _shift(-width / 2, -height / 2)
    return placed


def _backdrop(clutter: Sequence[Pixels], side_px: int, rng: Generator) -> Pixels:
    if not clutter:
        return square(rng.integers(40, 220, (3, 3, 3), np.uint8), side_px)
    source = clutter[int(rng.integers(len(clutter)))]
    part = middle(source, rng.uniform(0.15, 0.9), (rng.uniform(), rng.uniform()))
    return square(square(part, 3) if rng.uniform() < 0.4 else part, side_px)


def _draw_case(scene: Pixels, item: Pixels, pose: Array, rng: Generator) -> None:
    """Draw the frame, box or shadow that surrounds many an item."""
    left, top, right, bottom = rng.uniform(0.02, 0.09, 4) * [-1, -1, 1, 1] + [0, 0, 1, 1]
    corners = np.array([[[left, top], [right, top], [right, bottom], [left, bottom]]])
    outline = cv2.perspectiveTransform(corners * item.shape[1::-1], pose)[0]
    cv2.fillConvexPoly(scene, outline.astype(np.int32), [255 * rng.uniform() ** 3] * 3, cv2.LINE_AA)


def _photograph(scene: Pixels, rng: Generator) -> Pixels:
    """Apply saturation, gamma, haze, glare, shading, a colour cast, blur and sensor noise."""

    def field(deviation: float, cells: int) -> Array:
        coarse = deviation * rng.standard_normal((cells, cells), np.float32)
        return cv2.resize(coarse, scene.shape[:2], interpolation=cv2.INTER_CUBIC)[..., None]

    saturation = rng.uniform(0.6, 1.15)
    coloured: Array = cv2.transform(scene, saturation * np.eye(3) + (1 - saturation) / 3)
    tones = np.linspace(0, 1, 256, dtype=np.float32) ** float(rng.lognormal(0, 0.2))
    light: Array = tones[coloured]
    haze = rng.uniform(-0.1, 0.18) + field(0.08, 3)
    if rng.uniform() < 0.35:
        haze += np.maximum(field(0.6, 7) - 0.6, 0)
    light += np.clip(haze, 0, 1) * (1 - light)
    light *= np.exp(field(0.15, 3) + rng.uniform(-0.5, 0.3))
    warmth = rng.normal(0.04, 0.09) * np.array([1, 0, -1.5])
    light *= np.exp(rng.normal(0, 0.05, 3) + warmth).astype(np.float32)
    light = cv2.GaussianBlur(light, (0, 0), 0.2 + 1.1 * rng.uniform() ** 2)
    noise = rng.uniform(0, 0.02) * rng.standard_normal(light.shape, np.float32)
    return np.asarray(np.clip(light + noise, 0, 1) * 255, np.uint8)
