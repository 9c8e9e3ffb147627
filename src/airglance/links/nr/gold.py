"""The pseudo-random sequence of TS 38.211, 5.2.1."""

import numpy as np

from airglance.core.files import Array
from airglance.core.jit import compiled

_SKIPPED = 1600


@compiled
def sequence(seed: int, length: int) -> Array:
    """Return `length` bits; `seed` is the standard's c_init."""
    first, second = 1, seed
    bits = np.empty(_SKIPPED + length, np.uint8)
    for n in range(len(bits)):
        bits[n] = (first ^ second) & 1
        first = first >> 1 | ((first >> 3 ^ first) & 1) << 30
        second = second >> 1 | ((second >> 3 ^ second >> 2 ^ second >> 1 ^ second) & 1) << 30
    return bits[_SKIPPED:]
