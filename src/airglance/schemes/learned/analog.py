"""The camera's side of `jscc-ae` and `jscc-fc`: features straight to channel symbols."""

from typing import Protocol

import numpy as np

from airglance.core.files import Array, Arrays, under
from airglance.core.symbols import at_unit_power
from airglance.schemes.baselines.codes import Embedder
from airglance.schemes.learned.layers import Layers, levelled


class Transmitter(Protocol):
    """An encoder of one number of `symbols`."""

    symbols: int

    def write(self, vector: Array) -> Array:
        """Return the symbols of a unit vector, at unit power."""


def within(code: Transmitter, vector: Array, count: int) -> Array:
    """Return all of a vector's symbols, or none if there are more than `count`."""
    return code.write(vector) if count >= code.symbols else np.zeros(0, np.complex64)


class JsccCode:
    """A trained encoder and decoder. `jscc-fc` has no layers in its decoder."""

    def __init__(self, arrays: Arrays) -> None:
        self._encoder, self._decoder = (Layers(under(n, arrays)) for n in ("encoder", "decoder"))
        self._basis = arrays.get("basis")
        self._width = len(arrays["encoder.0.weight"])
        self.symbols = len(self._encoder.layers[-1]["bias"]) // 2

    def write(self, vector: Array) -> Array:
        """Return the symbols of a unit vector."""
        return at_unit_power(self._encoder(levelled(vector, self._width)))

    def read(self, symbols: Array) -> Array:
        """Return the features that the decoder makes of symbols."""
        return self._decoder(symbols.astype(np.complex64).view(np.float32))

    def beside(self, vector: Array) -> Array:
        """Return the part of a vector that lies where the decoder's features do."""
        return np.asarray(levelled(vector, self._width) @ self._basis / self._width**0.5)


class JsccEncoder(Embedder):
    """It sends all of its symbols, or none."""

    def __init__(self, model: Arrays, backbone: bytes) -> None:
        super().__init__(model, backbone)
        self._code = self.code_of(model)
        self.symbols = self._code.symbols

    def code_of(self, model: Arrays) -> Transmitter:
        """Return the code in a kit's model."""
        return JsccCode(under("code", model))

    def write_symbols(self, measured: Arrays, count: int) -> Array:
        """Return at most `count` symbols."""
        return within(self._code, measured["vector"], count)
