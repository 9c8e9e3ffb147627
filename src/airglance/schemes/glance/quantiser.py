"""The residual quantiser: one byte a stage, spent on the directions by reverse water-filling.

Codewords are drawn at random in the shape that water-filling gives their stage. With this many
directions that is as good as training them, needs no least number of photos, and puts nothing of
the gallery into the kit.
"""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
from numpy.random import Generator

from airglance.core.files import Array, Arrays
from airglance.core.linear import product
from airglance.features.pooling import unit
from airglance.schemes.glance.wire import STAGES

_SCALE = 1 << 14
_HALF = 128
# A stage of 256 codewords does the work of this many bits of an ideal code.
_USEFUL_BITS = 6.4
# Where each run of the beam search ends, and its width. A message is at its best at these lengths.
_BEAMS = ((10, 48), (24, 8), (STAGES, 2))
# A query's distance from its item, as a share of the mean variance.
_VIEW_NOISE = 0.6


def design(variances: Array, rng: Generator) -> dict[str, Array]:
    """Make the codebooks for unit vectors whose directions have these `variances`."""
    errors = np.array([_water_fill(variances, _USEFUL_BITS * s) for s in range(STAGES + 1)])
    removed = (errors[:-1] - errors[1:])[:, None]
    shapes = unit(rng.standard_normal((STAGES, _HALF, len(variances))) * np.sqrt(removed))
    codewords = shapes * np.sqrt(removed.sum(axis=2, keepdims=True))
    return {
        "codebooks": np.round(codewords * _SCALE).astype(np.int16),
        "errors": errors.astype(np.float32),
    }


def _water_fill(variances: Array, bits: float) -> Array:
    """Return each direction's least mean square error when all share `bits`."""
    logs = np.log2(np.sort(variances)[::-1])
    levels = (np.cumsum(logs) - 2 * bits) / np.arange(1, len(logs) + 1)
    errors: Array = np.minimum(variances, 2 ** levels.max())
    return errors


class Quantiser:
    """Byte `b` of a stage stands for its codeword `b`, or from 128 up for minus `b - 128`."""

    def __init__(self, model: Arrays) -> None:
        self._codebooks = model["codebooks"]
        self._errors = model["errors"]
        self.metric = lru_cache(256)(self._metric)
        """Return how much of each direction some stages carry, and how much to trust it."""

    def encode(self, vector: Array) -> bytes:
        """Return a byte for every stage."""
        rests = (vector * _SCALE).astype(np.float32)[None]
        paths = np.zeros((1, 0), np.uint8)
        for end, width in _BEAMS:
            for stage in range(paths.shape[1], end):
                book = self._codebooks[stage].astype(np.float32)
                overlap = product(rests, book.T)
                errors = (rests**2).sum(axis=1)[:, None] + (book**2).sum(axis=1) - 2 * abs(overlap)
                keep = 1 if stage + 1 == end else width
                path, word = np.divmod(np.argpartition(errors, keep, axis=None)[:keep], _HALF)
                negative = overlap[path, word] < 0
                rests = rests[path] - np.where(negative[:, None], -book[word], book[word])
                paths = np.column_stack([paths[path], (word + _HALF * negative).astype(np.uint8)])
        return bytes(paths[0])

    def decode(self, stages: Mapping[int, int]) -> Array:
        """Sum the codewords of the stages that arrived, in integers."""
        negative, word = np.divmod(np.array(list(stages.values()), np.int64), _HALF)
        total: Array = (1 - 2 * negative) @ self._codebooks[list(stages), word]
        return total

    def _metric(self, stages: tuple[int, ...]) -> tuple[Array, Array]:
        variances = self._errors[0]
        removed = (self._errors[:-1] - self._errors[1:])[list(stages)].sum(axis=0)
        carried = removed / variances
        return carried, 1 / (carried * _VIEW_NOISE * variances.mean() + variances - removed)
