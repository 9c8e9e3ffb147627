"""Restoring a picture of any size in tiles, so that memory stays bounded."""

from collections.abc import Callable
from itertools import product
from typing import TypeAlias

import numpy as np

from airglance.core.photos import Pixels

Window: TypeAlias = tuple[slice, slice]

_SIDE_PX, _MARGIN_PX = 448, 32


def tiled(pixels: Pixels, restore: Callable[[Window], Pixels]) -> Pixels:
    """Call `restore` on overlapping windows, and join their middles."""
    whole = np.empty_like(pixels)
    for (rows, inner_rows), (columns, inner_columns) in product(*map(_spans, pixels.shape[:2])):
        inner = inner_rows, inner_columns
        whole[rows, columns][inner] = restore((rows, columns))[inner]
    return whole


def _spans(length: int) -> list[tuple[slice, slice]]:
    """Return each window, and the part of it that is kept."""
    step = length if length <= _SIDE_PX + 2 * _MARGIN_PX else _SIDE_PX
    spans = []
    for start in range(0, length, step):
        before = min(start, _MARGIN_PX)
        spans.append(
            (slice(start - before, start + step + _MARGIN_PX), slice(before, before + step))
        )
    return spans
