"""Cutting a picture into patches that each need about as many bytes."""

from typing import NamedTuple

import numpy as np
from scipy.fft import dctn

from airglance.core.files import Array
from airglance.core.photos import Pixels

GRID_PX = 8

# Brightness and two colour differences, with errors as large as they are in RGB.
_COLOURS = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]], np.float32) / np.sqrt([[3], [2], [6]])
# A large picture's rate is judged on so many of its squares.
_MOST_SQUARES = 4096
_STEPS, _COARSEST_USEFUL = 2 * 1.6 ** np.arange(12), 7


class Place(NamedTuple):
    """A rectangle, in squares of the grid."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def pixels(self) -> tuple[slice, slice]:
        """Its rows and columns in the picture."""
        left, top, right, bottom = (GRID_PX * edge for edge in self)
        return slice(top, bottom), slice(left, right)


class Detail:
    """How many bits each square of a picture needs, by the sizes of its DCT coefficients."""

    def __init__(self, picture: Pixels) -> None:
        self.rows, self.columns = (-(-side // GRID_PX) for side in picture.shape[:2])
        margins = [(0, -side % GRID_PX) for side in picture.shape[:2]]
        padded = np.pad(picture, [*margins, (0, 0)], "edge")
        self._skip = int(np.ceil((self.rows * self.columns / _MOST_SQUARES) ** 0.5))
        squares = padded.reshape(self.rows, GRID_PX, self.columns, GRID_PX, 3).swapaxes(1, 2)
        squares = squares[:: self._skip, :: self._skip] @ _COLOURS.T.astype(np.float32)
        spectra = dctn(squares, axes=(2, 3), norm="ortho")
        spectra[:, :, 0, 0] = 0
        sizes = np.abs(spectra).reshape(*spectra.shape[:2], -1)
        self._maps = [self._bits(sizes, step) for step in _STEPS]
        self.needs = np.array([bits.sum() / 8 for bits in self._maps])
        """The picture's bytes at ever coarser steps. More than the first would show no more."""
        self.least_bytes = float(self.needs[_COARSEST_USEFUL])
        """With fewer bytes than this, fewer pixels give a better picture than coarser steps."""

    def cut(self, count: int, total_bytes: int) -> list[Place]:
        """Return `count` places that cover the picture, or fewer if it has too few squares."""
        bits = self._maps[np.abs(np.log(self.needs / total_bytes)).argmin()]
        return _halves(bits, Place(0, 0, self.columns, self.rows), count)

    def _bits(self, sizes: Array, step: float) -> Array:
        ratios = sizes / np.float32(step)
        # A coefficient that rounds to zero costs little; one that is kept, a few bits and its size.
        kept = np.minimum(ratios * ratios, 1) ** 2
        bits = (kept * (3.5 + np.log2(np.maximum(ratios, 1)))).sum(axis=2) + 8 / step**0.5
        whole = bits.repeat(self._skip, 0).repeat(self._skip, 1)
        return np.asarray(whole[: self.rows, : self.columns])


def _halves(bits: Array, place: Place, count: int) -> list[Place]:
    own = bits[place.top : place.bottom, place.left : place.right]
    if count == 1 or own.size == 1:
        return [place]
    cuts = []
    for axis in (0, 1):
        shares = np.cumsum(own.sum(axis=1 - axis))[:-1] / own.sum()
        for first in {count // 2, count - count // 2} if len(shares) else ():
            misses = np.abs(shares - first / count)
            # A long thin patch has much edge, across which nothing is predicted.
            thinness = 0.02 * own.shape[1 - axis] / own.shape[axis]
            cuts.append((misses.min() + thinness, axis, int(misses.argmin()) + 1, first))
    _, axis, at, first = min(cuts)
    if axis:
        parts = place._replace(right=place.left + at), place._replace(left=place.left + at)
    else:
        parts = place._replace(bottom=place.top + at), place._replace(top=place.top + at)
    return _halves(bits, parts[0], first) + _halves(bits, parts[1], count - first)
