"""Channel codes, which carry bytes over a fixed number of symbols under one gain.

The receiver is taken to know a message's length, as it does from a grant.
"""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable
from functools import cache, lru_cache
from typing import TypeAlias

import numpy as np
from numpy.random import Generator

from airglance.core.errors import MessageError
from airglance.core.files import Array
from airglance.core.messages import Reception, Segment
from airglance.links.adaptation import fastest
from airglance.links.noise import noise
from airglance.links.nr import gold
from airglance.links.nr.mcs import Mcs
from airglance.links.nr.modulation import demodulate, modulate
from airglance.links.nr.transport import BlockReceiver, Transport

Quantiles: TypeAlias = Callable[[Array], Array]
"""A distribution of the SNR, as the values that these shares of messages fall below."""

_SHARES = (np.arange(4000) + 0.5) / 4000
# The most bits a symbol that each modulation is used for, as in the MCS tables.
_ORDERS = ((2, 1.35), (4, 2.6), (6, 5.2), (8, 7.6))
_SNR_STEP_DB = 0.25
_MOST_CANDIDATES = 256
_LONGEST_TRIAL_SYMBOLS = 20_000


class Code(ABC):
    """A code for `symbols` symbols. `error_rate` is what `largest` may lose."""

    def __init__(self, symbols: int, knows_gain: bool, error_rate: float) -> None:
        self._symbols, self._knows_gain, self._error_rate = symbols, knows_gain, error_rate

    @abstractmethod
    def carry(self, message: bytes, gain: complex, variance: float, rng: Generator) -> Reception:
        """Send a message."""

    @abstractmethod
    def largest(self, snrs: Quantiles) -> int:
        """Return the most bytes that get through often enough."""

    def largest_at(self, snr: float) -> int:
        """Return the most bytes that get through often enough at a known SNR."""
        return self.largest(lambda shares: np.full_like(shares, snr))


class _Bound(Code):
    """An ideal code: a message arrives whole or not at all, and the gain costs no pilots."""

    @abstractmethod
    def loss(self, bits: int, snrs: Array) -> Array:
        """Return the chance of losing a message at each SNR."""

    def carry(self, message: bytes, gain: complex, variance: float, rng: Generator) -> Reception:
        lost = rng.random() < self.loss(8 * len(message), np.array(abs(gain) ** 2 / variance))
        return Reception(() if lost else (Segment(0, message),), len(message))

    def largest(self, snrs: Quantiles) -> int:
        values = snrs(_SHARES)
        # The shares rise, so equal ends mean one SNR.
        values = values[:1] if values[0] == values[-1] else values

        def fails(size: int) -> bool:
            return bool(self.loss(8 * size, values).mean() > self._error_rate)

        return bisect_left(range(1, 8 * self._symbols), True, key=fails)


class _Capacity(_Bound):
    """Shannon's capacity, with an outage where the gain leaves too little of it."""

    def loss(self, bits: int, snrs: Array) -> Array:
        return np.asarray(bits > self._symbols * np.log2(1 + snrs), float)


class _Normal(_Bound):
    """The normal approximation of Polyanskiy, Poor and Verdu to the best code of this length."""

    def loss(self, bits: int, snrs: Array) -> Array:
        from scipy.special import ndtr  # It is slow to import.

        count = self._symbols
        spread = np.sqrt(count * (1 - (1 + snrs) ** -2.0) + 1e-12) * np.log2(np.e)
        return np.asarray(
            ndtr((bits - count * np.log2(1 + snrs) - np.log2(2 * count) / 2) / spread)
        )


class _Ldpc(Code):
    """An NR transport block with its CRC, on the QAM that suits its rate.

    A receiver that does not know the gain measures it on pilots, which take some of the symbols.
    """

    def __init__(self, symbols: int, knows_gain: bool, error_rate: float) -> None:
        super().__init__(symbols, knows_gain, error_rate)
        count = 0 if knows_gain else int(symbols**0.5)
        self._pilots = modulate(gold.sequence(0, 2 * count).reshape(2, count))
        self._data_symbols = symbols - count
        self._transport = lru_cache(64)(self._find_transport)
        self._largest_at_step = cache(self._find_largest_at_step)

    def carry(self, message: bytes, gain: complex, variance: float, rng: Generator) -> Reception:
        transport, pilots = self._transport(len(message)), self._pilots
        if transport is None:
            most = next((n for n in range(self._most, 0, -1) if self._transport(n)), 0)
            raise MessageError(
                f"{len(message)} bytes and a CRC cannot be coded onto {self._symbols} symbols, "
                f"which take {most} at most: send fewer, or raise symbols="
            )
        sent = np.concatenate([pilots, modulate(transport.encode(message))])
        heard = gain * sent + noise(rng, sent.shape, variance)
        if not self._knows_gain:
            gain = complex(np.vdot(pilots, heard[: len(pilots)])) / (len(pilots) + variance)
            variance += variance / (len(pilots) + variance)
        variances = np.full(self._data_symbols, variance / abs(gain) ** 2, np.float32)
        receiver = BlockReceiver(transport)
        receiver.hear(demodulate(heard[len(pilots) :] / gain, variances, transport.mcs.order))
        return Reception(tuple(receiver.segments(0, len(message))), len(message))

    def largest(self, snrs: Quantiles) -> int:
        if self._symbols > _LONGEST_TRIAL_SYMBOLS:
            return self._largest_of_many_blocks(snrs)
        sizes = np.unique(np.geomspace(1, max(self._most, 1), _MOST_CANDIDATES).round().astype(int))

        def arrives(candidate: int, rng: Generator) -> bool:
            size, gain = int(sizes[candidate]), float(snrs(rng.random(1))[0]) ** 0.5
            return (
                bool(self._transport(size)) and self.carry(rng.bytes(size), gain, 1, rng).complete
            )

        best = fastest(len(sizes), arrives, self._error_rate)
        return int(sizes[best]) if best >= 0 else 0

    def largest_at(self, snr: float) -> int:
        return self._largest_at_step(int(np.floor(10 * np.log10(snr) / _SNR_STEP_DB + 1e-6)))

    @property
    def _most(self) -> int:
        return int(self._data_symbols * _ORDERS[-1][1] / 8) - 2

    def _largest_of_many_blocks(self, snrs: Quantiles) -> int:
        """Scale up a shorter trial, a step down in SNR since every one of the blocks must pass."""
        shorter = _Ldpc(_LONGEST_TRIAL_SYMBOLS, self._knows_gain, self._error_rate)
        size = shorter.largest(lambda shares: snrs(shares) / 10 ** (_SNR_STEP_DB / 10))
        return size * self._data_symbols // shorter._data_symbols

    def _find_largest_at_step(self, step: int) -> int:
        return super().largest_at(10 ** (step * _SNR_STEP_DB / 10))

    def _find_transport(self, size: int) -> Transport | None:
        """Return the lowest modulation that suits the size and can be decoded."""
        for order, most in _ORDERS:
            if 8 * (size + 2) <= most * self._data_symbols:
                mcs = Mcs(order, 8 * (size + 2) / (order * self._data_symbols))
                if (transport := Transport(size, mcs, self._data_symbols)).survives():
                    return transport
        return None


CODES: dict[str, type[Code]] = {"ldpc": _Ldpc, "capacity": _Capacity, "normal": _Normal}
