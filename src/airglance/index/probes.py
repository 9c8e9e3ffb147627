"""A photo as the messages that calibrate a kit: bytes at each size, symbols at each strength."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Self, cast

import numpy as np

from airglance.core.files import Array, Arrays, pack, unpack
from airglance.core.messages import Reception
from airglance.core.photos import Pixels
from airglance.core.symbols import NoisySymbols
from airglance.links.noise import noise
from airglance.schemes.contract import (
    Encoder,
    Heard,
    Matcher,
    Scheme,
    SymbolEncoder,
    SymbolMatcher,
    TwoSteps,
    symbols_of,
)

# Roots of a message's energy over the noise variance. With 64 symbols: -12 dB to 18 dB.
STRENGTHS = (2, 3.5, 5, 8, 16, 64)
_SYMBOL = np.dtype("<c8")


def columns(scheme: Scheme) -> Array:
    """Return the sizes that a calibration has, in the order of `Probe.receptions`."""
    return np.array([*(-strength for strength in STRENGTHS if symbols_of(scheme)), *scheme.sizes])


@dataclass(frozen=True)
class Probe:
    """Its messages are not scrambled."""

    scheme: Scheme
    messages: list[bytes]
    symbols: Array

    @classmethod
    def of_photo(cls, scheme: Scheme, matcher: Matcher, description: Arrays) -> Self:
        """Send a gallery photo."""
        return cls._made(
            scheme,
            lambda size: matcher.probe(description, size),
            lambda count: cast(SymbolMatcher, matcher).probe_symbols(description, count),
        )

    @classmethod
    def of_query(cls, scheme: Scheme, encoder: Encoder, picture: Pixels) -> Self:
        """Send a user's query."""
        measured = cache(lambda: cast(TwoSteps, encoder).measure(picture, framed=False))

        def write(size: int) -> bytes:
            if isinstance(encoder, TwoSteps):
                return encoder.write(measured(), size)
            return encoder.encode(picture, size, framed=False)

        return cls._made(
            scheme,
            write,
            lambda count: cast(SymbolEncoder, encoder).write_symbols(measured(), count),
        )

    @classmethod
    def read(cls, scheme: Scheme, data: bytes) -> Self:
        """Read what `packed` gave."""
        end = len(data) - symbols_of(scheme) * _SYMBOL.itemsize
        symbols, data = np.frombuffer(data[end:], _SYMBOL), data[:end]
        if scheme.progressive:
            return cls(scheme, [data[:size] for size in scheme.sizes], symbols)
        arrays = unpack(data)
        return cls(scheme, [arrays[str(size)].tobytes() for size in scheme.sizes], symbols)

    def packed(self) -> bytes:
        """Return the bytes that the index keeps."""
        if self.scheme.progressive:
            data = b"".join(self.messages[-1:])
        else:
            pairs = zip(self.scheme.sizes, self.messages, strict=True)
            data = pack({str(size): np.frombuffer(message, np.uint8) for size, message in pairs})
        return data + self.symbols.astype(_SYMBOL).tobytes()

    def receptions(self) -> list[Heard]:
        """Return what arrives at each of the scheme's `columns`. The noise is the photo's own."""
        count, heard = len(self.symbols), []
        rng = np.random.default_rng(int.from_bytes(hashlib.sha256(self.symbols.data).digest()))
        for strength in STRENGTHS if count else ():
            variance = count / strength**2
            heard.append(NoisySymbols(self.symbols + noise(rng, (count,), variance), variance, 1))
        return [*heard, *map(Reception.of, self.messages)]

    @classmethod
    def _made(
        cls, scheme: Scheme, write: Callable[[int], bytes], modulate: Callable[[int], Array]
    ) -> Self:
        symbols = modulate(count) if (count := symbols_of(scheme)) else np.zeros(0, _SYMBOL)
        if not (scheme.progressive and scheme.sizes):
            return cls(scheme, list(map(write, scheme.sizes)), symbols)
        longest = write(scheme.sizes[-1])
        return cls(scheme, [longest[:size] for size in scheme.sizes], symbols)
