"""A faiss scan of very many vectors, for the few hundred that an `Aim` may score best."""

from typing import Self

import faiss
import numpy as np

from airglance.core.files import Array, Arrays
from airglance.schemes.contract import Aim

# faiss sums a byte for each pair of directions in 16 bits. The rest are the least telling.
_MOST_DIRECTIONS = 512
# The best of very many photos lies about this many deviations above the rest.
_BEST_DEVIATIONS, _BEST_SHARE = 4.5, 0.9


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

    def sift(self, aims: list[Aim], count: int) -> list[Array]:
        """Return, for each aim, the ids of about the best `count` along each of its directions."""
        if not len(self._photos):
            return [self._photos] * len(aims)
        questions = [self._question(aim) for aim in aims]
        _, rows = self._codes.search(np.concatenate(questions), min(count, len(self._photos)))
        ends = np.cumsum([len(question) for question in questions])
        return [self._photos[own[own >= 0]] for own in np.split(rows, ends[:-1])]

    def _question(self, aim: Aim) -> Array:
        """Put the tangent at the usual length in the place of the root that divides the score."""
        usual = aim.weights @ self._mean_squares + 1e-30
        deviation = np.sqrt(aim.directions**2 @ self._mean_squares / usual)
        highest = np.sqrt((aim.directions**2 / (aim.weights + 1e-30)).sum(axis=1))
        best = np.minimum(_BEST_DEVIATIONS * deviation, _BEST_SHARE * highest)
        return _with_squares(aim.directions, -np.outer(best / (2 * usual**0.5), aim.weights))


def _with_squares(values: Array, squares: Array) -> Array:
    """Interleave them, with a last direction of zeros if that makes the number even."""
    count = min(values.shape[1], _MOST_DIRECTIONS)
    rows = np.zeros((len(values), 2 * (count + count % 2)), np.float32)
    rows[:, : 2 * count : 2], rows[:, 1 : 2 * count : 2] = values[:, :count], squares[:, :count]
    return rows
