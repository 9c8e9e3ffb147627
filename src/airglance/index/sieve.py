"""A faiss scan of very many vectors, for the few hundred that an `Aim` may score best."""

from itertools import pairwise
from typing import Self

import faiss
import numpy as np

from airglance.core.files import Array, Arrays
from airglance.schemes.contract import Aim

# faiss sums a byte for each pair of directions in 16 bits. The rest are the least telling.
_MOST_DIRECTIONS = 512
# The best of very many photos lies about this many deviations above the rest, but no higher than
# this share of the highest score that there could be.
_BEST_DEVIATIONS, _BEST_SHARE = 4.5, 0.6
# Two directions that may blend are tried at these angles.
_ANGLES = np.arange(8) * np.pi / 4


class Sieve:
    """Keeps four bits for each two directions, and reads all of them for each search.

    An inverted file would read fewer, but a whitened embedding has no clusters for it to go by. A
    short message is compared in a few directions, in which the photos' lengths differ widely. So
    each code stands for the values and their squares, and one inner product takes in both.
    """

    def __init__(self, codes: "faiss.Index", photos: Array, mean_squares: Array) -> None:
        self._codes, self._photos, self._mean_squares = codes, photos, mean_squares

    @classmethod
    def fitted(cls, sample: Array) -> Self:
        """Make an empty one for vectors like these."""
        rows = _with_squares(sample, sample**2)
        width = rows.shape[1]
        codes = faiss.IndexPQFastScan(width, width // 4, 4, faiss.METRIC_INNER_PRODUCT)
        codes.pq.cp.min_points_per_centroid = 1
        codes.train(rows)
        return cls(codes, np.zeros(0, np.int64), np.mean(sample**2, axis=0))

    @classmethod
    def read(cls, arrays: Arrays) -> Self:
        """Read what `arrays` gave."""
        codes = faiss.deserialize_index(arrays["codes"])
        return cls(codes, arrays["photos"], arrays["mean_squares"])

    def arrays(self) -> Arrays:
        """Return all that it holds."""
        codes = faiss.serialize_index(self._codes)
        return {"codes": codes, "photos": self._photos, "mean_squares": self._mean_squares}

    def add(self, photos: Array, vectors: Array) -> None:
        """Take in the photos of these ids."""
        if len(photos):
            self._codes.add(_with_squares(vectors, vectors**2))
            self._photos = np.append(self._photos, photos)

    def sift(self, aims: list[Aim], count: int) -> list[list[tuple[int, float]]]:
        """Return, for each aim, the id and rough score of about the best `count`, best first."""
        if not len(self._photos):
            return [[] for _ in aims]
        questions = [self._question(aim) for aim in aims]
        scores, rows = self._codes.search(np.concatenate(questions), min(count, len(self._photos)))
        found = []
        for start, end in pairwise(np.cumsum([0, *map(len, questions)])):
            own, rough = rows[start:end].ravel(), scores[start:end].ravel()
            best = np.argsort(-rough)[:count]
            best = best[own[best] >= 0]
            found.append(
                list(zip(self._photos[own[best]].tolist(), rough[best].tolist(), strict=True))
            )
        return found

    def _question(self, aim: Aim) -> Array:
        """Put the tangent at the usual length in the place of the root that divides the score."""
        directions = aim.directions
        if len(directions) > 1:
            directions = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]) @ directions
        usual = aim.weights @ self._mean_squares + 1e-30
        deviation = np.sqrt(directions**2 @ self._mean_squares / usual)
        highest = np.sqrt((directions**2 / (aim.weights + 1e-30)).sum(axis=1))
        best = np.minimum(_BEST_DEVIATIONS * deviation, _BEST_SHARE * highest)
        return _with_squares(directions, -np.outer(best / (2 * usual**0.5), aim.weights))


def _with_squares(values: Array, squares: Array) -> Array:
    """Lay out four numbers for each code.

    The most telling direction is paired with the least, and so on, so that it gets most of the
    bits. Of an odd number, the last is left out.
    """
    half = min(values.shape[1], _MOST_DIRECTIONS) // 2
    parts = [x for both in (values, squares) for x in (both[:, :half], both[:, half:][:, :half])]
    parts[1::2] = (part[:, ::-1] for part in parts[1::2])
    return np.stack(parts, axis=2, dtype=np.float32).reshape(len(values), -1)
