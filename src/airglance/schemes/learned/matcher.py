"""The server's side of a joint source and channel code."""

from typing import Protocol

import numpy as np

from airglance.core.errors import MessageError
from airglance.core.files import Array, Arrays
from airglance.core.symbols import NoisySymbols, at_unit_power
from airglance.features.pooling import unit
from airglance.schemes.contract import Gallery, Record, SymbolSearcher
from airglance.schemes.glance.analog import AnalogSearcher
from airglance.schemes.learned.analog import Transmitter, within
from airglance.schemes.ranking import ScoreSearcher


class SymbolCode(Transmitter, Protocol):
    """An encoder with its decoder."""

    def read(self, symbols: Array) -> Array:
        """Return a vector, whose cosine with the gallery's is the score."""

    def beside(self, vector: Array) -> Array:
        """Take a gallery photo's unit vector to where `read` gives its own, with no coding."""


class DecodingMatcher:
    """The paper's: decode, and then take the cosine with each gallery photo's features."""

    def __init__(self, code: SymbolCode, *, coded_gallery: bool) -> None:
        self._code, self._coded_gallery = code, coded_gallery

    def enrol(self, description: Arrays) -> Record:
        """Keep the photo's features, or what the decoder makes of its symbols."""
        if self._coded_gallery:
            return Record(unit(self._code.read(self._code.write(description["plain"][0]))), {})
        return Record(self._code.beside(description["plain"][0]), {})

    def probe_symbols(self, description: Arrays, count: int) -> Array:
        """Send the photo as a camera would."""
        return within(self._code, description["plain"][0], count)

    def symbol_searcher(self, gallery: Gallery) -> SymbolSearcher:
        """Prepare to search `gallery`."""

        def cosines(heard: NoisySymbols) -> tuple[Array, float]:
            self._check(len(heard.symbols))
            vector = unit(self._code.read(heard.symbols / (heard.gain or 1)))
            return gallery.vectors @ vector, heard.energy**0.5

        return ScoreSearcher(gallery, cosines)

    def _check(self, count: int) -> None:
        if count != self._code.symbols:
            raise MessageError(f"the message has {count} symbols, and not {self._code.symbols}")


class LikelihoodMatcher(DecodingMatcher):
    """`glance`'s scorer in the decoder's place."""

    def __init__(self, code: SymbolCode, photos_each: float) -> None:
        self._code, self._photos_each = code, photos_each

    def enrol(self, description: Arrays) -> Record:
        """Keep the photo's symbols."""
        return Record(unit(self._code.write(description["plain"][0]).view(np.float32)), {})

    def symbol_searcher(self, gallery: Gallery) -> SymbolSearcher:
        """Prepare to search `gallery`."""

        def modulate(vectors: Array, count: int) -> Array:
            self._check(count)
            return at_unit_power(vectors)

        return AnalogSearcher(gallery, self._photos_each, modulate)
