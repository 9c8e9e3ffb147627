"""The camera's side of `sparse`. Unlike the others, it needs Numba."""

from functools import cached_property

import numpy as np

from airglance.core.errors import FormatError
from airglance.core.files import Array, Arrays
from airglance.features.pooling import unit
from airglance.schemes.words.encoder import SiftEncoder
from airglance.schemes.words.solver import Solver
from airglance.schemes.words.stream import Stream
from airglance.schemes.words.vocabulary import Vocabulary
from airglance.schemes.words.wire import VERSION

_PRECISE_ENOUGH = 3e-3


def histogram(vocabulary: Vocabulary, weights: Array, descriptors: Array) -> Array:
    """Return the weighted histogram of words, at unit length."""
    words = vocabulary.within(vocabulary.quantise(descriptors), 0)
    return unit(np.bincount(words, minlength=len(weights)).astype(np.float32) * weights)


class SparseEncoder(SiftEncoder):
    """Codes the histogram on the dictionary, and sends the coefficients that matter most first."""

    def __init__(self, model: Arrays, backbone: bytes = b"") -> None:
        if int(model["version"]) != VERSION:
            raise FormatError(f"sparse version {model['version']} needs a newer Airglance")
        self._model, self._vocabulary, self.stream = model, Vocabulary(model), Stream(model)
        self._by_word = model["atoms_by_word"].astype(np.float32)

    @cached_property
    def gram(self) -> Array:
        """The atoms' inner products."""
        return np.asarray(self._by_word.T @ self._by_word)

    @cached_property
    def solver(self) -> Solver:
        """The sparse coder."""
        size, penalty = int(self._model["group_size"]), float(self._model["penalty"])
        return Solver(self.gram, size, penalty, tree=bool(self._model["tree"]))

    def overlaps(self, descriptors: Array) -> Array:
        """Return the inner product of these features' histogram with each atom."""
        signal = histogram(self._vocabulary, self._model["weights"], descriptors)
        words = np.flatnonzero(signal)
        return np.asarray(signal[words] @ self._by_word[words])

    def write(self, measured: Arrays, max_bytes: int) -> bytes:
        """Return the first `max_bytes` of the one stream."""
        overlaps = self.overlaps(measured["sift"][: int(self._model["features"])])
        return self.stream.write(self.solver.code(overlaps, _PRECISE_ENOUGH), max_bytes)
