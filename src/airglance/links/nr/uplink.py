"""The 5G NR uplink as a link: bytes in transport blocks with HARQ, or bare symbols on the grid."""

import math
from collections.abc import Callable
from functools import cache, cached_property
from typing import Self

import numpy as np
from numpy.random import Generator
from pydantic import model_validator

from airglance.core.errors import SettingsError
from airglance.core.files import Array
from airglance.core.messages import Budget, Reception, Segment
from airglance.core.symbols import NoisySymbols
from airglance.links.adaptation import fastest
from airglance.links.contract import Connection, Cost, Delivery, Link
from airglance.links.nr.equaliser import equalise
from airglance.links.nr.estimation import Estimator
from airglance.links.nr.fading import Fading, Rays, fading
from airglance.links.nr.grid import SYMBOLS, Grid, codebook
from airglance.links.nr.harq import Spent, schedule
from airglance.links.nr.mcs import MODULATIONS, Mcs, block_bits, mcs_table
from airglance.links.nr.modulation import demodulate, modulate
from airglance.links.nr.ofdm import Air, Heard
from airglance.links.nr.settings import UplinkSettings
from airglance.links.nr.transport import BlockReceiver, Transport

_VERSIONS = (0, 2, 3, 1)
# The scrambler's c_init for RNTI 1 in cell 1.
_SCRAMBLING = (1 << 15) + 1
_RATE_STEP = 1 / 1024


class Uplink(UplinkSettings, Link):
    """Each message meets a fresh channel, which then moves on from slot to slot."""

    name = "nr"

    @model_validator(mode="after")
    def _can_be_decoded(self) -> Self:
        if self.rate is not None and not self.transport.survives():
            order, rate = self.transport.mcs
            while rate > _RATE_STEP and not self._transport(Mcs(order, rate)).survives():
                rate = (np.ceil(rate / _RATE_STEP) - 1) * _RATE_STEP
            reason = f"with its CRC, a block on {self.prb} PRB cannot be decoded at this rate"
            self._refuse("rate", reason, f"{round(rate / _RATE_STEP)}/1024")
        return self

    @property
    def fits(self) -> Budget:
        """One transport block, or one slot's symbols."""
        return Budget(self.transport.size, self.grid.data_symbols)

    @cached_property
    def chosen_mcs(self) -> int | None:
        """`mcs`, or the highest index at which `error_rate` of first transmissions fail at most."""
        if self.mcs is not None or self.rate is not None:
            return self.mcs
        table = mcs_table(self.mcs_table)
        transport_at = cache(lambda index: self._transport(table[index]))

        def arrives(index: int, rng: Generator) -> bool:
            transport = transport_at(index)
            data, rays = rng.bytes(transport.size), self.fading.draw(rng)
            return self._transmit(BlockReceiver(transport, self.iterations), data, 0, rays, 0, rng)

        return max(fastest(len(table), arrives, self.error_rate), 0)

    @cached_property
    def transport(self) -> Transport:
        """The coding of each block."""
        if self.chosen_mcs is not None:
            return self._transport(mcs_table(self.mcs_table)[self.chosen_mcs])
        if self.modulation is None or self.rate is None:
            raise SettingsError("modulation and rate go together")
        return self._transport(Mcs(MODULATIONS[self.modulation], self.rate))

    @cached_property
    def grid(self) -> Grid:
        """Where data and pilots lie."""
        return Grid(self.prb, range(self.layers), self.dmrs)

    @cached_property
    def precoder(self) -> Array:
        """Antenna ports x layers."""
        return codebook(self.layers, self.antenna_ports)[self.tpmi or 0]

    @cached_property
    def fading(self) -> Fading:
        """The kind of channel."""
        spread_s = 1e-9 * self.delay_spread_ns
        return fading(self.channel, spread_s, self.doppler_hz, self.rx, self.precoder)

    @cached_property
    def air(self) -> Air:
        """The way from grid to grid."""
        return Air(self.grid.subcarriers, 1000 * self.scs_khz, self.fading, self.precoder)

    @cached_property
    def _estimator(self) -> Estimator:
        doppler_hz = 0 if self.channel == "awgn" else self.doppler_hz
        return Estimator(self.grid, self.air, self.fading, doppler_hz)

    def connect(self, rng: Generator) -> Connection:
        """Open a connection, all of whose luck comes from `rng`."""
        return _UplinkConnection(self, rng)

    def cross(self, symbols: Array, rays: Rays, slot: int, rng: Generator) -> tuple[Array, Array]:
        """Take one slot's symbols across. Return them equalised, and their noise variances."""
        number = slot % self.air.slots_a_frame
        way: Callable[..., Heard] = self.air.in_time if self.domain == "time" else self.air.on_grid
        grid, response, variance = way(
            self.grid.fill(symbols, number), rays, slot, 10 ** (-self.snr_db / 10), rng
        )
        if self.csi == "dmrs":
            response, variances = self._estimator.estimate(grid, number, variance)
        else:
            variances = np.full(SYMBOLS, variance, np.float32)
        return equalise(grid, response, variances, self.grid.data_places)

    def _transport(self, scheme: Mcs) -> Transport:
        elements = len(self.grid.data_places) // self.prb
        size = block_bits(scheme, self.prb, elements, self.layers) // 8
        return Transport(size, scheme, self.grid.data_symbols, self.layers, _SCRAMBLING)

    def _transmit(
        self, receiver: BlockReceiver, data: bytes, sent: int, rays: Rays, slot: int, rng: Generator
    ) -> bool:
        """Send a block that has been `sent` so many times. Say whether every CRC now passes."""
        transport, version = receiver.transport, _VERSIONS[sent % len(_VERSIONS)]
        heard = self.cross(modulate(transport.encode(data, version)), rays, slot, rng)
        receiver.hear(demodulate(*heard, transport.mcs.order), version)
        return receiver.done

    def carry(
        self,
        message: bytes,
        rng: Generator,
        most_slots: float = math.inf,
        deadline_s: float = math.inf,
    ) -> Delivery[Reception]:
        """Send a message over a fresh channel, and stop at either limit.

        The cost's `busy_s` includes the waits for HARQ's verdicts.
        """
        size, rays = self.transport.size, self.fading.draw(rng)
        receivers: dict[int, BlockReceiver] = {}
        segments: list[Segment] = []

        def hand_up(block: int) -> None:
            length = min(size, len(message) - block * size)
            segments.extend(receivers.pop(block).segments(block * size, length))

        def arrives(block: int, sent: int, slot: int) -> bool:
            if not sent:
                receivers[block] = BlockReceiver(self.transport, self.iterations)
            data = message[block * size : (block + 1) * size]
            done = self._transmit(receivers[block], data, sent, rays, slot, rng)
            if done or sent + 1 == self.harq:
                hand_up(block)
            return done

        limits = self.harq, self.harq_gap_slots, most_slots, self.slots_in(deadline_s)
        spent = schedule(-(-len(message) // size), arrives, *limits)
        for block in list(receivers):
            hand_up(block)
        reception = Reception(tuple(sorted(segments, key=lambda s: s.offset)), len(message))
        return Delivery(reception, self._cost(spent, len(message)))

    def slots_in(self, seconds: float) -> float:
        """Return how many slots last that long, with no loss to rounding."""
        return seconds / self.air.slot_s + 1e-9

    def _cost(self, spent: Spent, size: int) -> Cost:
        airtime_s, busy_s = (slots * self.air.slot_s for slots in spent)
        return Cost(spent.slots, size, spent.slots * self.grid.data_symbols, airtime_s, busy_s)


class _UplinkConnection(Connection):
    def __init__(self, uplink: Uplink, rng: Generator) -> None:
        super().__init__(uplink, rng)
        self._uplink = uplink

    def _carry(self, message: bytes) -> Delivery[Reception]:
        return self._uplink.carry(message, self._rng)

    def _carry_symbols(self, symbols: Array) -> Delivery[NoisySymbols]:
        uplink, count = self._uplink, len(symbols)
        rays, each = uplink.fading.draw(self._rng), uplink.grid.data_symbols
        slots = np.pad(symbols, (0, -count % each)).reshape(-1, each)
        crossed = [uplink.cross(sent, rays, slot, self._rng) for slot, sent in enumerate(slots)]
        heard, variances = (np.concatenate(parts)[:count] for parts in zip(*crossed, strict=True))
        cost = uplink._cost(Spent(len(slots), len(slots)), 0)
        return Delivery(NoisySymbols(heard, variances, 1), cost)
