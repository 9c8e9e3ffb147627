"""The bytes of a `sparse` message, version 1: coefficients in order of their priority."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import accumulate

import numpy as np

from airglance.core.coding import ArithmeticDecoder, ArithmeticEncoder, Table
from airglance.core.files import Array, Arrays

RANKINGS = ("level", "group", "idf", "random")

# A coefficient is a sign and the root of its share of the largest, in this many steps.
_STEPS = 7
_SIZES = [24, 24, 16, 9, 5, 3, 3]
_NONZERO = [*reversed(_SIZES), 0, *(3 * count for count in _SIZES)]
_VALUES = list(accumulate(_NONZERO, initial=0))
_ANY_VALUE = list(accumulate((count or sum(_NONZERO) for count in _NONZERO), initial=0))


class _CutError(Exception):
    """The bytes determine no more."""


class Stream:
    """Writer and reader take the same walk, so neither can stray from the other."""

    def __init__(self, model: Arrays) -> None:
        self._ranking, self._order = str(model["ranking"]), model["order"].tolist()
        self._size = int(model["group_size"])
        self._groups = (len(self._order) - 1) // self._size
        gaps = (1 + (1 << 20) // (gap + 3) ** 2 for gap in range(len(self._order)))
        # The last symbol ends the stream.
        self._gaps = list(accumulate([*gaps, 1 << 12], initial=0))

    def write(self, code: Array, max_bytes: int) -> bytes:
        """Return the first `max_bytes` of the stream."""
        largest = abs(code).max() + 1e-30
        values = (np.sign(code) * np.round(_STEPS * np.sqrt(abs(code) / largest))).astype(int)
        trees = values[1:].reshape(self._groups, -1)
        if self._ranking in ("level", "group"):
            # A node that rounds to nothing would hide its descendants.
            signs = np.where(code[1:] < 0, -1, 1).reshape(trees.shape)
            for node in range(self._size - 1, 0, -1):
                parent = (node - 1) // 2
                hides = (trees[:, parent] == 0) & (trees[:, node] != 0)
                trees[hides, parent] = signs[hides, parent]
        counts = np.count_nonzero(trees, axis=1)
        ranked = np.lexsort((-abs(trees).sum(axis=1), -counts))[: np.count_nonzero(counts)]
        encoder = ArithmeticEncoder()

        def put(symbol: int, table: Table) -> int:
            encoder.put(symbol, table)
            return symbol

        if values.any():
            self._walk(put, values.tolist(), ranked.tolist())
        return encoder.finish()[:max_bytes]

    def read(self, prefix: bytes) -> Array:
        """Return the coefficients that a prefix determines, up to their scale; the rest are 0."""
        decoder, values = ArithmeticDecoder(prefix), [0] * len(self._order)

        def get(symbol: int, table: Table) -> int:
            if (read := decoder.get(table)) is None:
                raise _CutError
            return read

        with suppress(_CutError):
            self._walk(get, values, [])
        return np.asarray(np.array(values, np.float32) * np.abs(values) / _STEPS**2, np.float32)

    def _walk(
        self, carry: Callable[[int, Table], int], values: list[int], ranked: list[int]
    ) -> None:
        """`carry` is given the writer's symbol, and returns the true one."""

        def value(atom: int, table: Table) -> None:
            values[atom] = carry(values[atom] + _STEPS, table) - _STEPS

        def groups() -> Iterator[int]:
            """Name each group that is in use, and give its top."""
            unused, left = list(range(self._groups)), iter(ranked)
            while unused:
                group = next(left, None)
                place = len(unused) if group is None else unused.index(group)
                if (place := carry(place, range(len(unused) + 2))) == len(unused):
                    return
                value(first := 1 + self._size * unused.pop(place), _VALUES)
                yield first

        def level(first: int, number: int) -> None:
            for node in range(2**number - 1, 2 ** (number + 1) - 1):
                if values[first + (node - 1) // 2]:
                    value(first + node, _ANY_VALUE)

        levels = range(1, self._size.bit_length())
        if self._ranking == "level":
            value(0, _ANY_VALUE)
            firsts = list(groups())
            for number in levels:
                for first in firsts:
                    level(first, number)
        elif self._ranking == "group":
            value(0, _ANY_VALUE)
            for first in groups():
                for number in levels:
                    level(first, number)
        else:
            count, place = len(self._order), 0
            places = (n for n, atom in enumerate(self._order) if values[atom])
            written = iter(list(places))
            while True:
                gap = next(written, count + place) - place
                if (place := place + carry(gap, self._gaps)) >= count:
                    return
                value(self._order[place], _VALUES)
                place += 1
