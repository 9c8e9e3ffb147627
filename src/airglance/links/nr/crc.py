"""The cyclic redundancy checks of TS 38.212, 5.1."""

from functools import cache

import numpy as np

from airglance.core.files import Array
from airglance.core.jit import compiled

# The powers in each generator polynomial.
_POWERS = {
    "24A": (24, 23, 18, 17, 14, 11, 10, 7, 6, 5, 4, 3, 1, 0),
    "24B": (24, 23, 6, 5, 1, 0),
    "24C": (24, 23, 21, 20, 17, 15, 13, 12, 8, 4, 2, 1, 0),
    "16": (16, 12, 5, 0),
    "11": (11, 10, 9, 5, 0),
    "6": (6, 5, 0),
}
_REGISTER_BITS = 24


def parity(name: str, data: bytes) -> int:
    """Return the parity bits of `data` as a number. It is 0 if `data` ends in its own parity."""
    return _divide(data, _remainders(name)) >> _REGISTER_BITS - _POWERS[name][0]


def attach(name: str, data: bytes) -> bytes:
    """Append a CRC of whole bytes."""
    return data + parity(name, data).to_bytes(_POWERS[name][0] // 8)


@cache
def _remainders(name: str) -> Array:
    """Return what each byte leaves in the register, with the polynomial at the register's top."""
    polynomial = sum(1 << power for power in _POWERS[name]) << _REGISTER_BITS - _POWERS[name][0]
    register = np.arange(256, dtype=np.uint32) << _REGISTER_BITS - 8
    for _ in range(8):
        register = register << 1 ^ (register >> _REGISTER_BITS - 1) * polynomial
    return register


@compiled
def _divide(data: bytes, remainders: Array) -> int:
    register = 0
    for byte in data:
        register = (register & 0xFFFF) << 8 ^ remainders[np.uint8(register >> 16 ^ byte)]
    return register
