"""Every kind of link as blocks of one size, each of which arrives or fails alone."""

import math
from abc import ABC, abstractmethod
from dataclasses import replace
from itertools import repeat
from typing import Any, Generic, TypeVar

from numpy.random import Generator

from airglance.core.errors import SettingsError
from airglance.core.messages import Reception, Segment
from airglance.links.contract import Delivery, Link
from airglance.links.frames import frame_sizes, layout
from airglance.links.nr.uplink import Uplink
from airglance.links.radios.radio import PacketRadio
from airglance.offload.contract import Allowance

L = TypeVar("L", bound=Link)

_MOST_BLOCKS = 1 << 22


class Blocks(ABC, Generic[L]):
    """A link, as a sender of pictures sees it."""

    def __init__(self, link: L) -> None:
        self.link = link

    def room(self, allowance: Allowance, most_bytes: int) -> tuple[int, int]:
        """Return the bytes of a block, and of all that the allowance takes if none is repeated."""
        size = self.link.fits.bytes
        if not size:
            raise SettingsError(f"no byte gets through {self.link.spec}: raise snr_db or symbols")
        return size, min(size * int(min(self._slots(allowance), most_bytes)), most_bytes)

    @abstractmethod
    def carry(self, message: bytes, allowance: Allowance, rng: Generator) -> Delivery[Reception]:
        """Send a message that `room` allows."""

    def _slots(self, allowance: Allowance) -> float:
        return min(or_any(allowance.slots), or_any(allowance.most_slots))


class _Slots(Blocks[Uplink]):
    def carry(self, message: bytes, allowance: Allowance, rng: Generator) -> Delivery[Reception]:
        limits = or_any(allowance.most_slots), or_any(allowance.deadline_s)
        return self.link.carry(message, rng, *limits)

    def _slots(self, allowance: Allowance) -> float:
        return min(super()._slots(allowance), self.link.slots_in(or_any(allowance.deadline_s)))


class _Packets(Blocks[PacketRadio]):
    """The picture is one message in frames. The silence after its last packet is no delay."""

    def room(self, allowance: Allowance, most_bytes: int) -> tuple[int, int]:
        radio, count, now_s = self.link, 0, 0.0
        most = min(self._slots(allowance), 2 * most_bytes / radio.packet_bytes + 2, _MOST_BLOCKS)
        for cost in radio.packets(repeat(radio.packet_bytes, int(most))):
            if now_s + cost.airtime_s > or_any(allowance.deadline_s):
                break
            count, now_s = count + 1, now_s + cost.busy_s
        length = min(radio.room(count * radio.packet_bytes), most_bytes)
        if length < radio.packet_bytes:
            return radio.fits.bytes, length
        return layout(length, radio.packet_bytes)[0], length

    def carry(self, message: bytes, allowance: Allowance, rng: Generator) -> Delivery[Reception]:
        delivery = self.link.connect(rng).send(message)
        *earlier, last = self.link.packets(frame_sizes(len(message), self.link.packet_bytes))
        busy_s = sum(cost.busy_s for cost in earlier) + last.airtime_s
        return replace(delivery, cost=replace(delivery.cost, busy_s=busy_s))


class _Uses(Blocks[Link]):
    """Each block is a message of its own."""

    def _slots(self, allowance: Allowance) -> float:
        if allowance.deadline_s is not None:
            raise SettingsError(f"{self.link.name} has no clock, so it takes no deadline")
        return super()._slots(allowance)

    def carry(self, message: bytes, allowance: Allowance, rng: Generator) -> Delivery[Reception]:
        connection, size = self.link.connect(rng), self.link.fits.bytes
        segments: list[Segment] = []
        for start in range(0, len(message), size):
            arrived = connection.send(message[start : start + size]).reception
            segments += (replace(s, offset=start + s.offset) for s in arrived.segments)
        return Delivery(Reception(tuple(segments), len(message)), connection.cost)


def blocks_of(link: Link) -> Blocks[Any]:
    """Return this link as blocks."""
    if isinstance(link, Uplink):
        return _Slots(link)
    return _Packets(link) if isinstance(link, PacketRadio) else _Uses(link)


def or_any(limit: float | None) -> float:
    """Take no limit as an infinite one."""
    return math.inf if limit is None else limit
