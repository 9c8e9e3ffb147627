"""Scoring a large gallery, where the time goes in fetching its vectors from memory."""

import numpy as np

from airglance.core.files import Array
from airglance.core.jit import compiled

# Fewer vectors than this stay in the processor's cache as they are.
_LARGE = 2048
# About this many of the best are scored again in full, found from every eighth score.
_EXACT, _STRIDE = 128, 8
_MOST_WANTED = 32


class Scan:
    """Keeps a byte for each value. The best scores are exact, and the rest within about 0.005."""

    def __init__(self, vectors: Array) -> None:
        self._vectors, self._rough = vectors, None
        if len(vectors) >= _LARGE:
            self._rough = _rounded(vectors)

    def scores(self, query: Array, scales: Array, wanted: int) -> Array:
        """Return each vector's product with the query, times its scale, for the `wanted` best."""
        if self._rough is None or wanted > _MOST_WANTED:
            return np.asarray(self._vectors @ query * scales)
        return _scan(*self._rough, self._vectors, query, scales)


@compiled
def _rounded(vectors: Array) -> tuple[Array, Array]:
    """Return directions x vectors in bytes, padded to fours of directions, and each one's step."""
    values = np.zeros(((vectors.shape[1] + 3) // 4 * 4, len(vectors)), np.int8)
    steps = np.empty(len(vectors), np.float32)
    for row in range(len(vectors)):
        steps[row] = np.abs(vectors[row]).max() / 127 + 1e-20
        for direction in range(vectors.shape[1]):
            values[direction, row] = np.rint(vectors[row, direction] / steps[row])
    return values, steps


@compiled
def _scan(values: Array, steps: Array, vectors: Array, query: Array, scales: Array) -> Array:
    scores = np.zeros(len(vectors), np.float32)
    weights = np.append(query, np.zeros(len(values) - len(query), np.float32))
    for n in range(0, len(values), 4):
        a, b, c, d = values[n], values[n + 1], values[n + 2], values[n + 3]
        p, q, r, s = weights[n], weights[n + 1], weights[n + 2], weights[n + 3]
        for row in range(len(scores)):
            scores[row] += p * a[row] + q * b[row] + r * c[row] + s * d[row]
    scores *= steps * scales
    place = _EXACT // _STRIDE
    for near in np.flatnonzero(scores >= -np.partition(-scores[::_STRIDE], place)[place]):
        total = np.float32(0)
        for direction in range(len(query)):
            total += vectors[near, direction] * query[direction]
        scores[near] = total * scales[near]
    return scores
