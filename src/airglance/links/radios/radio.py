"""What all packet radios share: frames, limits on sending, and lost, repeated or late packets."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import Annotated, Self

from numpy.random import Generator
from pydantic import Field, model_validator

from airglance.core.errors import MessageError, SettingsError
from airglance.core.messages import Budget, Reception, Segment
from airglance.links import frames
from airglance.links.contract import Connection, Cost, Delivery, Link
from airglance.links.duty import DAY_S, held_s

Chance = Annotated[float, Field(ge=0, le=1)]
DutyCycle = Annotated[float, Field(ge=0.0001, le=1)]
Pause = Annotated[float, Field(ge=0)]
Daily = Annotated[int | None, Field(ge=1)]

_LATEST_PLACES = 4


class PacketRadio(Link):
    """A kind of radio gives its payload limits and its time on air."""

    reserved_bytes: int = Field(0, ge=0)
    """What others take of each packet, such as LoRaWAN's MAC commands."""
    loss: Chance = 0.0
    duplicates: Chance = 0.0
    reordering: Chance = 0.0
    """The chance that a packet is overtaken by up to three of its message's later ones."""
    duty_cycle: DutyCycle = 1.0
    pause_s: Pause = 0.0
    """The least silence after each packet."""
    airtime_s_a_day: float | None = Field(None, ge=0.001)
    packets_a_day: Daily = None
    downlinks_a_day: Daily = None

    @model_validator(mode="after")
    def _leaves_room(self) -> Self:
        if self.packet_bytes < 2:
            raise SettingsError(
                f"reserved_bytes={self.reserved_bytes} leaves no room for a message in a packet of "
                f"{self.payload_limit}; the nearest valid one is "
                f"reserved_bytes={self.payload_limit - 2}"
            )
        return self

    @property
    @abstractmethod
    def payload_limit(self) -> int:
        """The most bytes of a packet, before any are reserved."""

    @property
    def downlink_limit(self) -> int:
        """The most bytes of a packet to the camera."""
        return self.payload_limit

    @abstractmethod
    def airtime_s(self, payload_bytes: int, at_s: float = 0) -> float:
        """Return the time on air of a packet that starts `at_s` into the connection."""

    def downlink_airtime_s(self, payload_bytes: int, at_s: float = 0) -> float:
        """Return the time on air of a packet to the camera."""
        return self.airtime_s(payload_bytes, at_s)

    def credits(self, payload_bytes: int) -> int:
        """Return what a packet is billed, either way."""
        return 0

    def loss_at(self, at_s: float) -> float:
        """Return the chance that a packet is lost."""
        return self.loss

    @property
    def packet_bytes(self) -> int:
        """The most bytes of a frame."""
        return self.payload_limit - self.reserved_bytes

    @property
    def fits(self) -> Budget:
        """The longest message that goes in one packet."""
        return Budget(self.room(self.packet_bytes))

    def room(self, max_bytes: int) -> int:
        """Return the longest message that comes to `max_bytes` at most with its frame headers."""
        return frames.room(max_bytes, self.packet_bytes)

    def plan(self, message_bytes: int) -> Cost:
        """Return what a message of this length will cost, as the first of a connection."""
        return sum(self.packets(frames.frame_sizes(message_bytes, self.packet_bytes)), Cost())

    def packets(self, sizes: Iterable[int]) -> Iterator[Cost]:
        """Yield the cost of each frame, when each goes as soon as the last allows."""
        at_s = 0.0
        for size in sizes:
            yield (cost := self.packet_cost(size, at_s))
            at_s += cost.busy_s

    def messages_a_day(self, message_bytes: int) -> int:
        """Return how many messages of this length the link's limits allow."""
        return int(DAY_S / self.plan(message_bytes).busy_s + 1e-6)

    @property
    def mean_loss(self) -> float:
        """The share of packets that are lost in the long run."""
        return self.loss

    def packet_cost(self, frame_bytes: int, at_s: float) -> Cost:
        """Return the cost of one packet. Daily limits are spread evenly over the day."""
        payload = frame_bytes + self.reserved_bytes
        airtime_s = self.airtime_s(payload, at_s)
        share = min(self.duty_cycle, (self.airtime_s_a_day or DAY_S) / DAY_S)
        turn_s = DAY_S / self.packets_a_day if self.packets_a_day else 0
        busy_s = max(held_s(airtime_s, share, self.pause_s), turn_s)
        return Cost(1, frame_bytes, 0, airtime_s, busy_s, self.credits(payload))

    def connect(self, rng: Generator) -> Connection:
        """Open a connection, all of whose luck comes from `rng`."""
        return _RadioConnection(self, rng)


class _RadioConnection(Connection):
    """Its clock is `cost.busy_s`: each message goes as soon as the last one allows."""

    def __init__(self, radio: PacketRadio, rng: Generator) -> None:
        super().__init__(radio, rng)
        self._radio = radio
        self._splitter = frames.Splitter(radio.packet_bytes, 0)
        self._replies_by_day: dict[int, int] = {}

    def _carry(self, message: bytes) -> Delivery[Reception]:
        radio, rng, cost = self._radio, self._rng, Cost()
        arrivals: list[tuple[float, bytes]] = []
        for place, frame in enumerate(self._splitter.split(message)):
            now_s = self.cost.busy_s + cost.busy_s
            cost += radio.packet_cost(len(frame), now_s)
            lost, repeated, late, lag = rng.random(4).tolist()
            if lost >= radio.loss_at(now_s):
                delay = 1 + (_LATEST_PLACES - 1) * lag
                arrivals.append((place + delay * (late < radio.reordering), frame))
                arrivals += [(place + delay, frame)] * (repeated < radio.duplicates)
        joiner, assembly = frames.Joiner(), None
        for _, frame in sorted(arrivals):
            assembly = joiner.receive(frame, at_s=0) or assembly
        return Delivery(assembly.reception if assembly else Reception(()), cost)

    def _carry_back(self, message: bytes) -> Delivery[Reception]:
        radio, now_s, size = self._radio, self.cost.busy_s, len(message)
        if size > radio.downlink_limit:
            raise MessageError(
                f"a reply over {radio.name} is {radio.downlink_limit} bytes at most, not {size}"
            )
        day = int(now_s // DAY_S)
        sent = self._replies_by_day.get(day, 0)
        if sent == radio.downlinks_a_day:
            return Delivery(Reception(()), Cost())
        self._replies_by_day = {day: sent + 1}
        airtime_s = radio.downlink_airtime_s(size, now_s)
        cost = Cost(airtime_s=airtime_s, credits=radio.credits(size), downlinks=1)
        lost = self._rng.random() < radio.loss_at(now_s)
        return Delivery(Reception(()) if lost else Reception((Segment(0, message),), size), cost)
