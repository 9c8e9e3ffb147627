"""Layered LDPC decoding in 16-bit integers, so that every machine decodes alike.

A check sends its weakest bit the belief-propagation sum of all the others, and sends those the sum
of all (approximate min*). That costs little more than min-sum, and loses far less at low rates.
"""

from typing import Any

import numpy as np

from airglance.core.files import Array
from airglance.core.jit import compiled
from airglance.links.nr.lanes import WIDTH, filled, if_less, load, negatives, store
from airglance.links.nr.ldpc import CORE_ROWS, Code

UNITS_A_NAT = 32
CERTAIN = 1000
"""The largest input and message. A bit's input and its 30 messages at most then fit 16 bits."""

# log(1 + exp(-x)) is close to a quarter of what x falls short of this.
_KNEE = 5 * UNITS_A_NAT // 2


def decode(code: Code, soft: Array, iterations: int) -> Array:
    """Return the information bits' log odds of being 0, from those of a whole codeword.

    Rows whose parity bits never arrived are left out. It stops once every other check holds.
    """
    return _decode(*code, soft, iterations)


@compiled
def _decode(
    size: int, info: int, starts: Array, columns: Array, shifts: Array, soft: Array, iterations: int
) -> Array:
    rows = [
        row
        for row in range(len(starts) - 1)
        if row < CORE_ROWS or _arrived(soft[(info + row) * size :], size)
    ]
    padded = -(-size // WIDTH) * WIDTH
    # A column stays turned as its last row left it, with its start repeated after its end. Any
    # `WIDTH` of its bits in any rotation are then one read.
    stride = padded + WIDTH
    beliefs = np.zeros((info + rows[-1] + 1) * stride, np.int16)
    turns = np.zeros(info + rows[-1] + 1, np.int64)
    for column in range(len(turns)):
        _copy(beliefs[column * stride :], soft[column * size :], size)
        store(beliefs, column * stride + size, load(beliefs, column * stride))
    messages = np.zeros(starts[rows[-1] + 1] * padded, np.int16)
    totals = np.empty(3 * padded, np.int16)
    degree = np.diff(starts).max()
    homes, offsets = np.empty(degree, np.int64), np.empty(degree, np.int64)

    def aim(row: int) -> int:
        for n in range(starts[row + 1] - starts[row]):
            column, shift = columns[starts[row] + n], shifts[starts[row] + n]
            homes[n] = column * stride
            offsets[n] = shift - turns[column] + (size if shift < turns[column] else 0)
        return int(starts[row + 1] - starts[row])

    def read(n: int, start: int) -> Any:
        place = offsets[n] + start
        return load(beliefs, homes[n] + (place - size if place >= size else place))

    def holds(row: int) -> bool:
        count = aim(row)
        for start in range(0, size, WIDTH):
            signs = filled(0)
            for n in range(count):
                signs = signs ^ read(n, start)
            if negatives(signs) & (1 << min(size - start, WIDTH)) - 1:
                return False
        return True

    zero = filled(0)
    for _ in range(iterations):
        for row in rows:
            count, first = aim(row), starts[row] * padded
            for start in range(0, size, WIDTH):
                weakest = others = filled(CERTAIN)
                signs, place = zero, first + start * count
                for n in range(count):
                    heard = read(n, start) - load(messages, place + n * WIDTH)
                    store(messages, place + n * WIDTH, heard)
                    signs, strength = signs ^ heard, _magnitude(heard)
                    others = _combined(others, if_less(strength, weakest, weakest, strength))
                    weakest = _least(strength, weakest)
                store(totals, start, weakest)
                store(totals, padded + start, others)
                store(totals, 2 * padded + start, signs)
            for start in range(0, size, WIDTH):
                weakest, others = load(totals, start), load(totals, padded + start)
                signs, place = load(totals, 2 * padded + start), first + start * count
                everyone = _combined(weakest, others)
                for n in range(count):
                    heard = load(messages, place + n * WIDTH)
                    strength = if_less(weakest, _magnitude(heard), everyone, others)
                    message = if_less(signs ^ heard, zero, zero - strength, strength)
                    store(messages, place + n * WIDTH, message)
                    store(beliefs, homes[n] + start, heard + message)
            for n in range(count):
                store(beliefs, homes[n] + size, load(beliefs, homes[n]))
                turns[columns[starts[row] + n]] = shifts[starts[row] + n]
        for row in rows:
            if not holds(row):
                break
        else:
            break

    decided = np.empty(info * size, np.int16)
    for column in range(info):
        turn, turned = turns[column], beliefs[column * stride :]
        _copy(decided[column * size + turn :], turned, size - turn)
        _copy(decided[column * size :], turned[size - turn :], turn)
    return decided


@compiled
def _combined(one: Any, other: Any) -> Any:
    """Return how sure the sum of two bits is, given how sure each is."""
    low, high, knee = _least(one, other), if_less(one, other, other, one), filled(_KNEE)
    return low - (_least(high + low, knee) - _least(high - low, knee) >> filled(2))


@compiled
def _least(one: Any, other: Any) -> Any:
    return if_less(one, other, one, other)


@compiled
def _magnitude(lanes: Any) -> Any:
    return if_less(lanes, filled(0), filled(0) - lanes, lanes)


@compiled
def _arrived(soft: Array, size: int) -> bool:
    seen = np.int16(0)
    for n in range(size):
        seen = np.int16(seen | soft[n])
    return bool(seen)


@compiled
def _copy(to: Array, values: Array, count: int) -> None:
    for n in range(count):
        to[n] = values[n]
