"""The offloading paper's restorers that need no training."""

from importlib.util import find_spec
from typing import Annotated, Self

import cv2
import numpy as np
from pydantic import Field, model_validator

from airglance.core.errors import ExtraError
from airglance.core.photos import Pixels
from airglance.core.settings import one_of
from airglance.offload.contract import Received, Restorer
from airglance.offload.restorers.tiles import Window, tiled

Side = Annotated[int, one_of(3, 5, 7, 9, 11)]

_BM3D_LEAST_PX = 16


class Nothing(Restorer):
    """Leaves the picture as it came."""

    name = "none"

    def restore(self, received: Received) -> Pixels:
        """Return it."""
        return received.pixels


class Mean(Restorer):
    """The mean of each square of pixels."""

    name = "mean"
    side_px: Side = 5

    def restore(self, received: Received) -> Pixels:
        """Filter each colour."""
        return np.asarray(cv2.blur(received.pixels, (self.side_px, self.side_px)))


class Median(Restorer):
    """The median of each square of pixels."""

    name = "median"
    side_px: Side = 5

    def restore(self, received: Received) -> Pixels:
        """Filter each colour."""
        return np.asarray(cv2.medianBlur(received.pixels, self.side_px))


class Bm3d(Restorer):
    """Colour BM3D (Dabov et al.), from its authors' package."""

    name = "bm3d"
    sigma: float | None = Field(None, gt=0, le=255)
    """Of the noise, in grey levels. By default, the RMS of what a median filter takes away."""

    @model_validator(mode="after")
    def _is_installed(self) -> Self:
        if not find_spec("bm3d"):
            raise ExtraError("bm3d needs `pip install bm3d`, which is not free for commercial use")
        return self

    def restore(self, received: Received) -> Pixels:
        """Filter a tile at a time."""
        import bm3d

        def restore(window: Window) -> Pixels:
            tile = received.pixels[window]
            rough = np.sqrt(np.mean((tile - cv2.medianBlur(tile, 5).astype(float)) ** 2))
            margins = [(0, max(_BM3D_LEAST_PX - side, 0)) for side in tile.shape[:2]]
            padded = np.pad(tile, [*margins, (0, 0)], "symmetric") / 255
            clean = bm3d.bm3d_rgb(padded, (self.sigma or max(rough, 1)) / 255)
            clean = np.nan_to_num(clean, nan=0.5)[: len(tile), : tile.shape[1]]
            return np.asarray((255 * clean).round().clip(0, 255), np.uint8)

        return tiled(received.pixels, restore)
