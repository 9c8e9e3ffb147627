"""The uplink shared channel of TS 38.212, 6.2, with the scrambling of TS 38.211, 6.3.1.1.

Coded bits are held as planes: row `i` has bit `i` of every symbol. The standard's interleaver fills
just such rows, so each is a few runs of a codeword, and the standard's order is the transpose.
"""

from functools import cache
from itertools import pairwise

import numpy as np

from airglance.core.files import Array
from airglance.core.jit import compiled
from airglance.core.messages import Segment
from airglance.links.nr import crc, gold, ldpc
from airglance.links.nr.decoder import CERTAIN, UNITS_A_NAT, decode
from airglance.links.nr.mcs import Mcs

ITERATIONS = 20

# Table 5.4.2.1-2: the column of the circular buffer at which each redundancy version starts.
_STARTS = {1: (0, 17, 33, 56), 2: (0, 13, 25, 43)}
_CHECK_BYTES = 3
_MOST_BLANKS = 8


class Transport:
    """Transport blocks of one size, coded onto `symbols` symbols across all `layers`."""

    def __init__(self, size: int, mcs: Mcs, symbols: int, layers: int = 1, seed: int = 1) -> None:
        """`size` is in bytes, and `seed` is the scrambler's c_init."""
        self.mcs = mcs
        self._graph = ldpc.base_graph(8 * size, mcs.rate)
        self._check, check_bytes = ("24A", 3) if 8 * size > 3824 else ("16", 2)
        most, total = ldpc.MOST_BITS[self._graph] // 8, size + check_bytes
        self.blocks = 1 if total <= most else -(-total // (most - _CHECK_BYTES))
        # The standard's sizes divide evenly. Any other is padded.
        self._share = -(-total // self.blocks)
        self.size = self._share * self.blocks - check_bytes
        self._bits = 8 * (self._share + _CHECK_BYTES * (self.blocks > 1))
        self.code = ldpc.code_for(self._graph, self._bits, 8 * total)
        self._mask = gold.sequence(seed, symbols * mcs.order).reshape(symbols, -1).T.copy()
        each, longer = divmod(symbols // layers, self.blocks)
        lengths = [layers * (each + (n >= self.blocks - longer)) for n in range(self.blocks)]
        self._ends = np.cumsum([0, *lengths]).tolist()
        self._runs = cache(self._find_runs)

    def encode(self, data: bytes, version: int = 0) -> Array:
        """Return the planes of a redundancy version of `data`, which is padded with zeros."""
        whole = crc.attach(self._check, data.ljust(self.size, b"\0"))
        if self.blocks > 1:
            shares = (whole[at : at + self._share] for at in range(0, len(whole), self._share))
            whole = b"".join(crc.attach("24B", share) for share in shares)
        bits = np.unpackbits(np.frombuffer(whole, np.uint8)).reshape(self.blocks, -1)
        runs, reach = self._runs(version)
        return _select(ldpc.encode(self.code, bits, reach), runs, self._mask)

    def survives(self) -> bool:
        """Say whether a block decodes with no noise. At a very high rate, too little is sent."""
        receiver = BlockReceiver(self)
        planes = self.encode(np.random.default_rng(0).bytes(self.size))
        receiver.hear(CERTAIN * (1 - 2 * planes.astype(np.int16)))
        return receiver.done

    def _find_runs(self, version: int) -> tuple[Array, int]:
        """Return rows of (code block, bit, plane, symbol, length), and the last bit reached."""
        size = self.code.lifting
        first, end = ldpc.PUNCTURED_COLUMNS * size, self.code.width * size
        fillers = range(self._bits, self.code.info_columns * size)
        runs = []
        for block, (start, stop) in enumerate(pairwise(self._ends)):
            bit = first + _STARTS[self._graph][version] * size
            for plane in range(self.mcs.order):
                symbol = start
                while symbol < stop:
                    bit = first if bit == end else bit
                    bit = fillers.stop if bit in fillers else bit
                    length = min(
                        (fillers.start if bit < fillers.start else end) - bit, stop - symbol
                    )
                    runs.append((block, bit, plane, symbol, length))
                    bit, symbol = bit + length, symbol + length
        return np.array(runs), max(run[1] + run[4] for run in runs)


class BlockReceiver:
    """One transport block at the receiver. Each transmission adds to the soft values it holds."""

    def __init__(self, transport: Transport, iterations: int = ITERATIONS) -> None:
        self.transport = transport
        self._iterations = iterations
        code = transport.code
        self._soft = np.zeros((transport.blocks, code.width * code.lifting), np.int16)
        self._soft[:, transport._bits : code.info_columns * code.lifting] = CERTAIN
        self._decided = np.zeros((transport.blocks, transport._bits), np.int16)
        self._shares = [b""] * transport.blocks
        self._passed = [False] * transport.blocks

    @property
    def done(self) -> bool:
        """Whether every CRC has passed."""
        return all(self._passed)

    def hear(self, planes: Array, version: int = 0) -> None:
        """Add the soft values of a redundancy version, and decode the code blocks still open."""
        transport = self.transport
        _gather(self._soft, transport._runs(version)[0], transport._mask, planes)
        for block in [n for n, passed in enumerate(self._passed) if not passed]:
            decided = decode(transport.code, self._soft[block], self._iterations)[: transport._bits]
            data = np.packbits(decided < 0).tobytes()
            self._decided[block], self._shares[block] = decided, data[: transport._share]
            checks = transport.blocks == 1 or not crc.parity("24B", data)
            # Bits that nothing is known of read as zeros, and zeros pass any CRC.
            blanks = len(decided) - int(np.count_nonzero(decided))
            self._passed[block] = checks and blanks <= _MOST_BLANKS
        if self.done and crc.parity(transport._check, b"".join(self._shares)):
            self._passed = [False] * transport.blocks

    def segments(self, offset: int, length: int) -> list[Segment]:
        """Return a segment for each code block in the first `length` bytes, placed at `offset`."""
        soft = self._decided * np.float32(1 / UNITS_A_NAT)
        segments = []
        for block, start in enumerate(range(0, length, self.transport._share)):
            data = self._shares[block][: length - start]
            odds = soft[block, : 8 * len(data)]
            segments.append(Segment(offset + start, data, self._passed[block], odds))
        return segments


@compiled
def _select(words: Array, runs: Array, mask: Array) -> Array:
    planes = np.empty_like(mask)
    for block, bit, plane, symbol, length in runs:
        to, bits, flips = planes[plane, symbol:], words[block, bit:], mask[plane, symbol:]
        for n in range(length):
            to[n] = bits[n] ^ flips[n]
    return planes


@compiled
def _gather(soft: Array, runs: Array, mask: Array, planes: Array) -> None:
    for block, bit, plane, symbol, length in runs:
        to, heard, flips = soft[block, bit:], planes[plane, symbol:], mask[plane, symbol:]
        for n in range(length):
            total = np.int16(to[n] + (np.int16(-heard[n]) if flips[n] else heard[n]))
            to[n] = min(max(total, np.int16(-CERTAIN)), np.int16(CERTAIN))
