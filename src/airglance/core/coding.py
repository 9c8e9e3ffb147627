"""A byte-exact arithmetic coder on integer tables.

A table is a rising sequence of cumulative counts: symbol `s` owns `table[s]` up to `table[s + 1]`.
`range(n + 1)` is thus the uniform table of `n` symbols. Only integers are used, so a stream means
the same on every machine.
"""

from bisect import bisect_right
from collections.abc import Sequence

Table = Sequence[int]

MAX_TOTAL = 1 << 96
_STATE_BYTES = 16
_TOP = 1 << 8 * _STATE_BYTES
_BOTTOM = _TOP >> 8


def _step(width: int, table: Table, first: int) -> int:
    """Return how much of the interval one count takes, among the symbols from `first` on."""
    total = table[-1] - table[first]
    if not 0 < total <= MAX_TOTAL:
        raise ValueError(f"a table's counts must sum to between 1 and 2**96, not {total}")
    return width // total


class ArithmeticEncoder:
    """Turns symbols into the fewest bytes that determine them, whatever bytes follow."""

    def __init__(self) -> None:
        self._bytes = bytearray()
        self._low = 0
        self._width = _TOP

    def put(self, symbol: int, table: Table, first: int = 0) -> None:
        """Add `symbol`, which both ends know to be at least `first`."""
        if not first <= symbol < len(table) - 1 or table[symbol + 1] == table[symbol]:
            raise ValueError(f"symbol {symbol} has no count in its table")
        step = _step(self._width, table, first)
        self._advance(step * (table[symbol] - table[first]))
        self._width = step * (table[symbol + 1] - table[symbol])
        while self._width <= _BOTTOM:
            top, rest = divmod(self._low, _BOTTOM)
            self._bytes.append(top)
            self._low = rest << 8
            self._width <<= 8

    def finish(self) -> bytes:
        """End the stream. It is at most two bytes longer than the symbols' information."""
        count, block = 0, _TOP
        while -self._low % block + block > self._width:
            count, block = count + 1, block >> 8
        self._advance(-self._low % block)
        return bytes(self._bytes) + self._low.to_bytes(_STATE_BYTES)[:count]

    def _advance(self, by: int) -> None:
        carry, self._low = divmod(self._low + by, _TOP)
        place = len(self._bytes)
        while carry:
            place -= 1
            carry, self._bytes[place] = divmod(self._bytes[place] + 1, 256)


class ArithmeticDecoder:
    """Reads a stream or any prefix of one, and gives only the symbols that its bytes determine."""

    def __init__(self, data: bytes) -> None:
        self._data = iter(data)
        self._width = _TOP
        # The least and greatest values that the stream can have, from the interval's start.
        self._least = self._most = 0
        self._ended = False
        for _ in range(_STATE_BYTES):
            self._read_byte()

    def get(self, table: Table, first: int = 0) -> int | None:
        """Return the next symbol, or None from the first one that the bytes leave open."""
        step = _step(self._width, table, first)
        symbol = bisect_right(table, table[first] + self._least // step, first) - 1
        self._ended = (
            self._ended
            or symbol == len(table) - 1
            or table[first] + self._most // step >= table[symbol + 1]
        )
        if self._ended:
            return None
        start = step * (table[symbol] - table[first])
        self._least -= start
        self._most -= start
        self._width = step * (table[symbol + 1] - table[symbol])
        while self._width <= _BOTTOM:
            self._read_byte()
            self._width <<= 8
        return symbol

    def _read_byte(self) -> None:
        byte = next(self._data, None)
        self._least = self._least << 8 | (0 if byte is None else byte)
        self._most = self._most << 8 | (255 if byte is None else byte)
