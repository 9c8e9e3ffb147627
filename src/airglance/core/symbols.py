"""Messages of complex channel symbols, and what arrives of them."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from airglance.core.errors import MessageError
from airglance.core.files import Array

# Under 0.1 dB. Any more would make the SNR a lie.
_POWER_TOLERANCE = 0.02
# A reception is never taken to be cleaner than this share of its own power.
_LEAST_NOISE = 1e-8

DEFAULT_SYMBOLS = 64
MAX_QUERY_SYMBOLS = 4096
"""A message that asks about a photo."""


@dataclass(frozen=True, eq=False)
class NoisySymbols:
    """What arrived of a message of channel symbols: each is `gain` times the sent, plus noise."""

    symbols: Array
    noise_variance: float | Array
    """Of the complex noise, so half of it falls on each of the two parts."""
    gain: complex | None
    """None where the receiver does not know it."""

    @classmethod
    def of(cls, message: object) -> Self:
        """Take plain symbols as a message that arrived with no noise, under any gain."""
        return message if isinstance(message, cls) else cls(np.asarray(message), 0.0, None)

    @cached_property
    def variances(self) -> Array:
        """Each symbol's noise variance, which is above zero."""
        floor = _LEAST_NOISE * float(np.mean(abs(self.symbols) ** 2)) + 1e-30
        return np.broadcast_to(np.maximum(self.noise_variance, floor), len(self.symbols))

    @cached_property
    def energy(self) -> float:
        """The signal's whole energy over the noise variance; with no gain, an estimate."""
        if self.gain is not None:
            return float(np.sum(abs(self.gain) ** 2 / self.variances))
        # The noise's own energy varies by the root of the count, which hides a weaker signal.
        excess = float(np.sum(abs(self.symbols) ** 2 / self.variances - 1))
        return float(excess + np.hypot(excess, len(self.symbols) ** 0.5)) / 2

    def unscrambled(self, key: bytes) -> "NoisySymbols":
        """Undo `turned` on a query, and refuse one that cannot be searched."""
        symbols, variance = np.asarray(self.symbols), np.asarray(self.noise_variance)
        if symbols.ndim != 1 or symbols.dtype.kind != "c" or len(symbols) > MAX_QUERY_SYMBOLS:
            raise MessageError(
                f"a message to search is one row of {MAX_QUERY_SYMBOLS} complex symbols at most, "
                f"not {symbols.dtype} {symbols.shape}"
            )
        if variance.shape not in ((), symbols.shape) or not (variance >= 0).all():
            raise MessageError("noise_variance is 0 or more: one value, or one for each symbol")
        if np.asarray(self.gain).ndim:
            raise MessageError("gain is one number: divide each symbol by its own, and give 1")
        if not all(np.isfinite(values).all() for values in (symbols, variance, self.gain or 0)):
            raise MessageError("the symbols, their noise variance and their gain must be finite")
        return replace(self, symbols=turned(symbols.conj(), key).conj())

    @property
    def pairs(self) -> Array:
        """The symbols as rows of a real and an imaginary part."""
        return np.stack([self.symbols.real, self.symbols.imag], axis=-1)


def at_unit_power(values: Array) -> Array:
    """Return pairs of reals, or complex numbers, as symbols of unit mean power along each row."""
    kind = np.complex64 if values.dtype.kind == "c" else np.float32
    symbols = np.ascontiguousarray(values, kind).view(np.complex64)
    power = np.mean(symbols.real**2 + symbols.imag**2, axis=-1, keepdims=True)
    return np.asarray(symbols / np.sqrt(power + 1e-30))


def turned(symbols: Array, key: bytes) -> Array:
    """Turn each symbol by a byte of the SHAKE-128 stream of `key`, in 256ths of a circle."""
    turns = np.frombuffer(hashlib.shake_128(key).digest(len(symbols)), np.uint8) / 256
    return np.asarray(symbols * np.exp(2j * np.pi * turns), np.complex64)


def as_symbols(message: ArrayLike) -> Array:
    """Return complex symbols, given as such or as pairs of reals. They must have unit power."""
    values = np.asarray(message)
    paired = values.dtype.kind in "fiu" and values.shape[1:] in ((), (2,)) and values.size % 2 == 0
    if not values.size or not values.ndim or not (paired or values.dtype.kind == "c"):
        raise MessageError(
            "symbols are a row of complex numbers, or of pairs of reals, "
            f"not {values.dtype} {values.shape}"
        )
    symbols = np.ascontiguousarray(values, np.float32 if paired else np.complex64)
    if not paired and symbols.ndim > 1:
        raise MessageError(f"symbols are one row, not {symbols.shape}: send each message alone")
    symbols = symbols.reshape(-1).view(np.complex64)
    power = float(np.mean(np.abs(symbols) ** 2, dtype=np.float64))
    if not abs(power - 1) <= _POWER_TOLERANCE:
        raise MessageError(
            f"symbols have a mean power of 1, not {power:.3g}: divide them by {power**0.5:.4g}"
        )
    return symbols
