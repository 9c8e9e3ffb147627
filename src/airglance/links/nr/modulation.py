"""The modulations of TS 38.211, 5.1, and their soft demapping.

Bits are planes: row `i` has bit `i` of every symbol.
"""

from functools import cache

import numpy as np

from airglance.core.files import Array
from airglance.core.jit import compiled
from airglance.links.nr.decoder import CERTAIN, UNITS_A_NAT

_TILE = 256


def modulate(planes: Array) -> Array:
    """Return symbols of unit mean power; one plane means pi/2-BPSK."""
    if len(planes) > 1:
        return _qam(planes, _half_gap(len(planes)))
    symbols = _qam(np.repeat(planes, 2, axis=0), _half_gap(2))
    symbols[1::2] *= 1j
    return symbols


def demodulate(symbols: Array, variances: Array, order: int) -> Array:
    """Return each bit's log odds of being 0, in the decoder's units, given each symbol's noise."""
    if order > 1:
        return _soft_qam(symbols, variances, _levels(order))
    turned = symbols.copy()
    turned[1::2] *= -1j
    # Both parts carry the one bit, so their odds add.
    return _soft_qam(turned * np.complex64(1 - 1j), variances, _levels(2))[:1]


@cache
def _levels(order: int) -> Array:
    bits = np.indices([2] * (order // 2), np.uint8).reshape(order // 2, -1)
    return modulate(np.repeat(bits, 2, axis=0)).real.copy()


def _half_gap(order: int) -> np.float32:
    return np.float32((1.5 / (2**order - 1)) ** 0.5)


@compiled
def _qam(planes: Array, half_gap: np.float32) -> Array:
    depth, count = len(planes) // 2, planes.shape[1]
    levels = np.zeros((2, count), np.int8)
    # From the last bit up, each one mirrors the level so far about the middle of its half.
    for plane in range(2 * depth - 1, -1, -1):
        middle, level, bits = np.int8(1 << depth - 1 - plane // 2), levels[plane % 2], planes[plane]
        for n in range(count):
            level[n] = level[n] - middle if bits[n] else middle - level[n]
    parts = np.empty(2 * count, np.float32)
    for n in range(count):
        parts[2 * n] = half_gap * np.float32(levels[0, n])
        parts[2 * n + 1] = half_gap * np.float32(levels[1, n])
    return parts.view(np.complex64)


@compiled
def _soft_qam(symbols: Array, variances: Array, levels: Array) -> Array:
    """`levels` are one axis's, in the order of their bits read as a number."""
    count, depth, limit = len(symbols), round(np.log2(len(levels))), np.float32(CERTAIN)
    planes = np.empty((2 * depth, count), np.int16)
    places, weights = np.empty((2, _TILE), np.float32), np.empty(_TILE, np.float32)
    # The log likelihood of each pattern of the bits not yet done, and of the last being 0 or 1.
    patterns = np.empty((len(levels), _TILE), np.float32)
    zero, one = np.empty(_TILE, np.float32), np.empty(_TILE, np.float32)
    for start in range(0, count, _TILE):
        size, heard, noise = min(count - start, _TILE), symbols[start:], variances[start:]
        for n in range(size):
            places[0, n], places[1, n] = heard[n].real, heard[n].imag
            weights[n] = np.float32(1) / noise[n]
        for axis in range(2):
            for pattern, level in enumerate(levels):
                likelihood, place = patterns[pattern], places[axis]
                for n in range(size):
                    likelihood[n] = (place[n] + place[n] - level) * level * weights[n]
            for bit in range(depth - 1, -1, -1):
                gap = 1 << depth - 1 - bit
                for n in range(size):
                    zero[n], one[n] = patterns[0, n], patterns[gap, n]
                for pair in range(2 * gap, len(levels), 2 * gap):
                    _log_add(zero, patterns[pair], size)
                    _log_add(one, patterns[pair + gap], size)
                soft = planes[2 * bit + axis, start:]
                for n in range(size):
                    odds = np.float32(UNITS_A_NAT) * (zero[n] - one[n])
                    soft[n] = np.int16(np.int32(np.rint(max(min(odds, limit), -limit))))
                for pair in range(0, len(levels) if bit else 0, 2 * gap):
                    _log_add(patterns[pair], patterns[pair + gap], size)
    return planes


@compiled
def _log_add(total: Array, other: Array, size: int) -> None:
    """Make `total` log(exp(total) + exp(other)), to within 0.03."""
    for n in range(size):
        near = max(np.float32(1) - abs(total[n] - other[n]) * np.float32(1 / 4.4), np.float32(0))
        total[n] = max(total[n], other[n]) + np.float32(np.log(2)) * near * near * near
