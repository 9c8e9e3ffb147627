"""Sparse coding under the tree-structured penalty, or the Lasso's.

Atom 0 is the root. Each group then has its atoms in the order of a binary heap. The objective is
half the squared error, plus `penalty` times the sum of the norms of every node's subtree.
"""

import numpy as np

from airglance.core.files import Array
from airglance.core.jit import compiled

TOLERANCE = 1e-4
_SWEEPS = 400
_BLOCK_STEPS = 4


class Solver:
    """Block coordinate descent: proximal steps on one group at a time, each at its own pace."""

    def __init__(self, gram: Array, group_size: int, penalty: float, *, tree: bool) -> None:
        self._gram = np.ascontiguousarray(gram, np.float32)
        starts = range(1, len(gram), group_size)
        blocks = np.stack([gram[at : at + group_size, at : at + group_size] for at in starts])
        self._curvatures = np.linalg.eigvalsh(blocks)[:, -1].astype(float) + 1e-9
        self._settings = group_size, float(penalty), tree

    def code(self, overlaps: Array, tolerance: float = TOLERANCE) -> Array:
        """Return the coefficients of a signal, given its inner product with each atom."""
        slopes = np.array(overlaps, np.float32)
        return _descend(self._gram, self._curvatures, slopes, *self._settings, tolerance)


@compiled
def shrink(values: Array, threshold: float, norms: Array) -> None:
    """Take the exact proximal step of one group's tree penalty, in place; `norms` is scratch.

    It is each subtree's own shrinking, from the leaves up (Jenatton, Mairal, Obozinski and Bach).
    """
    count = len(values)
    for node in range(count):
        norms[node] = values[node] ** 2
    for node in range(count - 1, -1, -1):
        norm = np.sqrt(norms[node])
        left = max(norm - threshold, 0.0)
        if node:
            norms[(node - 1) // 2] += left**2
        norms[node] = left / norm if left else 0.0
    for node in range(count):
        if node:
            norms[node] *= norms[(node - 1) // 2]
        values[node] *= norms[node]


@compiled
def _descend(
    gram: Array,
    curvatures: Array,
    slopes: Array,
    size: int,
    penalty: float,
    tree: bool,
    tolerance: float,
) -> Array:
    """`slopes` holds each atom's inner product with what is still unexplained."""
    code, trial, step, norms = np.zeros(len(gram)), np.empty(size), np.empty(size), np.empty(size)

    def move(atom: int, to: float) -> float:
        change, row = np.float32(to - code[atom]), gram[atom]
        code[atom] = to
        if change:
            for other in range(len(slopes)):
                slopes[other] -= change * row[other]
        return float(change) ** 2

    ridge = 0.0
    for _ in range(_SWEEPS):
        pull = slopes[0] + gram[0, 0] * code[0]
        pull = pull if tree else np.sign(pull) * max(abs(pull) - penalty, 0.0)
        moved = move(0, pull / (gram[0, 0] + ridge + 1e-12))
        for group in range(len(curvatures)):
            first, pace = 1 + group * size, 1 / (curvatures[group] + ridge)
            for i in range(size):
                trial[i] = code[first + i]
            for _ in range(_BLOCK_STEPS):
                for i in range(size):
                    slope = slopes[first + i] - ridge * trial[i]
                    for j in range(size):
                        slope -= gram[first + i, first + j] * (trial[j] - code[first + j])
                    step[i] = trial[i] + pace * slope
                if tree:
                    shrink(step, pace * penalty, norms)
                alive = False
                for i in range(size):
                    soft = np.sign(step[i]) * max(abs(step[i]) - pace * penalty, 0.0)
                    trial[i] = step[i] if tree else soft
                    alive |= trial[i] != 0
                if not alive:
                    break
            for i in range(size):
                moved += move(first + i, trial[i])
        # The root's own term, the norm of everything, is bounded by a ridge that touches it here.
        length = np.sqrt(np.sum(code**2))
        if length < 1e-9 or (moved < (tolerance * length) ** 2 and (ridge or not tree)):
            break
        ridge = penalty / length if tree else 0.0
    return code
