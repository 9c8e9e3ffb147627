"""The LDPC codes of TS 38.212, 5.3.2, and their encoder."""

from functools import cache
from typing import NamedTuple

import numpy as np

from airglance.core.files import Array
from airglance.core.jit import compiled
from airglance.links.nr import tables

CORE_ROWS = 4
PUNCTURED_COLUMNS = 2
MOST_BITS = {1: 8448, 2: 3840}


class Code(NamedTuple):
    """A base graph at one lifting size. Each row's last entry is the newest parity column."""

    lifting: int
    info_columns: int
    starts: Array
    """Each row's first entry, and then the number of entries."""
    columns: Array
    shifts: Array

    @property
    def width(self) -> int:
        """The number of columns."""
        return self.info_columns + len(self.starts) - 1


def base_graph(bits: int, rate: float) -> int:
    """Choose the base graph for a transport block of `bits`, before its CRC (6.2.2)."""
    return 2 if bits <= 292 or (bits <= 3824 and rate <= 0.67) or rate <= 0.25 else 1


@cache
def liftings() -> dict[int, int]:
    """Return each lifting size, smallest first, with the number of its set."""
    bases = enumerate(tables.read("ldpc")["lifting_bases"])
    sizes = {base << power: number for number, base in bases for power in range(8)}
    return {size: sizes[size] for size in sorted(sizes) if size <= 384}


def code_for(graph: int, block_bits: int, total_bits: int) -> Code:
    """Return the smallest code for a code block, one of those that hold `total_bits` (5.2.2)."""
    used = 22
    if graph == 2:
        used = 10 if total_bits > 640 else 9 if total_bits > 560 else 8 if total_bits > 192 else 6
    return lifted(graph, next(size for size in liftings() if used * size >= block_bits))


@cache
def lifted(graph: int, lifting: int) -> Code:
    """Return base graph 1 or 2 at a lifting size."""
    rows, columns, *shifts = np.array(tables.read("ldpc")[f"graph{graph}"]).T.copy()
    starts = np.searchsorted(rows, np.arange(rows[-1] + 2))
    info_columns = int(columns[-1] - rows[-1])
    return Code(lifting, info_columns, starts, columns, shifts[liftings()[lifting]] % lifting)


def encode(code: Code, bits: Array, reach: int) -> Array:
    """Return a codeword for each row of `bits`, with zeros as fillers, right up to bit `reach`."""
    rows = max(-(-reach // code.lifting) - code.info_columns, CORE_ROWS)
    return _encode(*code, bits, rows)


@compiled
def _encode(
    size: int, info: int, starts: Array, columns: Array, shifts: Array, bits: Array, rows: int
) -> Array:
    words = np.zeros((len(bits), (info + rows) * size), np.uint8)
    # Each column twice over, so that any rotation of it is one slice.
    twice = np.zeros((info + CORE_ROWS, 2 * size), np.uint8)
    sums = np.empty((rows, size), np.uint8)
    for block in range(len(bits)):
        word = words[block]
        _add(word, bits[block], bits.shape[1])
        twice[:] = sums[:] = 0
        for column in range(info):
            _repeat(twice[column], word[column * size :], size)
        # The core rows' sum leaves only the first parity column, at the one shift without a twin.
        total, turn = np.zeros(2 * size, np.uint8), 0
        for row in range(CORE_ROWS):
            for entry in range(starts[row], starts[row + 1]):
                if columns[entry] < info:
                    _add(sums[row], twice[columns[entry], shifts[entry] :], size)
                elif columns[entry] == info:
                    turn ^= shifts[entry]
            _repeat(total, sums[row], size)
        _repeat(twice[info], total[size - turn :], size)
        _add(word[info * size :], twice[info], size)
        # Every other parity column is the last of a row, unshifted. The last core row adds none.
        for row in range(rows):
            last = starts[row + 1] - 1
            if row == CORE_ROWS - 1:
                continue
            for entry in range(starts[row], last):
                if row >= CORE_ROWS or columns[entry] >= info:
                    _add(sums[row], twice[columns[entry], shifts[entry] :], size)
            _add(word[columns[last] * size :], sums[row], size)
            if row < CORE_ROWS:
                _repeat(twice[columns[last]], sums[row], size)
    return words


@compiled
def _add(total: Array, bits: Array, size: int) -> None:
    for n in range(size):
        total[n] ^= bits[n]


@compiled
def _repeat(twice: Array, bits: Array, size: int) -> None:
    _add(twice, bits, size)
    _add(twice[size:], bits, size)
