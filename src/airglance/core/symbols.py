"""Messages of complex channel symbols, and what arrives of them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from airglance.core.errors import MessageError
from airglance.core.files import Array

# Under 0.1 dB. Any more would make the SNR a lie.
_POWER_TOLERANCE = 0.02


@dataclass(frozen=True, eq=False)
class NoisySymbols:
    """What arrived of a message of channel symbols: each is `gain` times the sent, plus noise."""

    symbols: Array
    noise_variance: float | Array
    """Of the complex noise, so half of it falls on each of the two parts."""
    gain: complex | None
    """None where the receiver does not know it."""

    @property
    def pairs(self) -> Array:
        """The symbols as rows of a real and an imaginary part."""
        return np.stack([self.symbols.real, self.symbols.imag], axis=-1)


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
