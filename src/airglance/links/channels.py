"""The channels of the wireless retrieval paper (III-A): AWGN and slow Rayleigh fading."""

from abc import abstractmethod
from functools import cached_property
from typing import Annotated

import numpy as np
from numpy.random import Generator
from pydantic import Field

from airglance.core.errors import MessageError
from airglance.core.files import Array
from airglance.core.messages import Budget, Reception
from airglance.core.settings import one_of
from airglance.core.symbols import NoisySymbols
from airglance.links import codes
from airglance.links.adaptation import ErrorRate
from airglance.links.contract import Connection, Cost, Delivery, Link, SnrDb
from airglance.links.noise import noise


class Channel(Link):
    """`symbols` complex symbols a message, under one gain. Bytes go through the `code`."""

    snr_db: SnrDb = 10
    symbols: int = Field(64, ge=1, le=10_000_000)
    code: Annotated[str, one_of(*codes.CODES)] = "ldpc"
    error_rate: ErrorRate = 0.1
    """The share of messages of the length in `fits` that may be lost."""

    @property
    def sender_knows(self) -> bool:
        """Whether the sender knows the gain."""
        return True

    @property
    def receiver_knows(self) -> bool:
        """Whether the receiver knows the gain."""
        return True

    @abstractmethod
    def draw_gain(self, rng: Generator) -> complex:
        """Draw the gain that a message meets, of mean power one."""

    @abstractmethod
    def power_exceeded(self, shares: Array) -> Array:
        """Return the power gains that all but these shares of messages reach."""

    @cached_property
    def coder(self) -> codes.Code:
        """The channel code."""
        return codes.CODES[self.code](self.symbols, self.receiver_knows, self.error_rate)

    @cached_property
    def fits(self) -> Budget:
        """What gets through, but for `error_rate` of the time, without knowing the gain."""
        snr = 10 ** (self.snr_db / 10)
        size = self.coder.largest(lambda shares: snr * self.power_exceeded(shares))
        return Budget(size, self.symbols)

    def connect(self, rng: Generator) -> Connection:
        """Open a connection, all of whose luck comes from `rng`."""
        return _ChannelConnection(self, rng)


class Awgn(Channel):
    """Noise alone."""

    name = "awgn"

    def draw_gain(self, rng: Generator) -> complex:
        """Return 1."""
        return 1

    def power_exceeded(self, shares: Array) -> Array:
        """Return 1 for each."""
        return np.ones_like(shares)


class Rayleigh(Channel):
    """A complex Gaussian gain for each message. A sender that knows it turns its phase back."""

    name = "fading"
    csi: Annotated[str, one_of("none", "receiver", "sender", "both")] = "none"

    @property
    def sender_knows(self) -> bool:
        """Whether the sender knows the gain."""
        return self.csi in ("sender", "both")

    @property
    def receiver_knows(self) -> bool:
        """Whether the receiver knows the gain."""
        return self.csi in ("receiver", "both")

    def draw_gain(self, rng: Generator) -> complex:
        """Draw the gain that a message meets, of mean power one."""
        gain = complex(noise(rng, (), 1))
        return abs(gain) if self.sender_knows else gain

    def power_exceeded(self, shares: Array) -> Array:
        """Return the exponential distribution's quantiles."""
        return np.asarray(-np.log1p(-shares))


class _ChannelConnection(Connection):
    def __init__(self, channel: Channel, rng: Generator) -> None:
        super().__init__(channel, rng)
        self._channel = channel
        self._variance = 10 ** (-channel.snr_db / 10)
        self._next_gain = channel.draw_gain(self._rng)

    @property
    def next_gain(self) -> complex | None:
        return self._next_gain if self._channel.sender_knows else None

    @property
    def fits(self) -> Budget:
        if not self._channel.sender_knows:
            return self._channel.fits
        size = self._channel.coder.largest_at(abs(self._next_gain) ** 2 / self._variance)
        return Budget(size, self._channel.symbols)

    def _carry(self, message: bytes) -> Delivery[Reception]:
        reception = self._channel.coder.carry(message, self._gain(), self._variance, self._rng)
        return Delivery(reception, Cost(1, len(message), self._channel.symbols))

    def _stay_silent(self) -> Delivery[Reception]:
        """The sender sits out this gain, and its symbols go unused."""
        self._gain()
        return Delivery(Reception((), 0), Cost(symbols=self._channel.symbols))

    def _carry_symbols(self, symbols: Array) -> Delivery[NoisySymbols]:
        channel, count = self._channel, len(symbols)
        if count > channel.symbols:
            raise MessageError(
                f"{count} symbols do not fit {channel.name}:symbols={channel.symbols}; "
                f"the nearest that they fit is symbols={count}"
            )
        gain = self._gain()
        heard = gain * symbols + noise(self._rng, symbols.shape, self._variance)
        told = gain if channel.receiver_knows else None
        return Delivery(NoisySymbols(heard, self._variance, told), Cost(1, 0, count))

    def _gain(self) -> complex:
        gain, self._next_gain = self._next_gain, self._channel.draw_gain(self._rng)
        return gain
