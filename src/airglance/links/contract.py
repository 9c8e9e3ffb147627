"""What a link is. It says what fits, and opens connections that carry messages and count the cost.

SNR is everywhere the mean signal energy of a complex symbol (in OFDM, of a resource element at one
receive antenna) over the noise variance, averaged over fading.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from operator import add
from typing import Annotated, ClassVar, Generic, TypeVar

from numpy.random import Generator, default_rng
from numpy.typing import ArrayLike
from pydantic import Field

from airglance.core.errors import MessageError
from airglance.core.files import Array
from airglance.core.messages import Budget, Reception, as_bytes
from airglance.core.settings import Settings
from airglance.core.symbols import NoisySymbols, as_symbols

SnrDb = Annotated[float, Field(ge=-60, le=120)]
R = TypeVar("R", Reception, NoisySymbols)


@dataclass(frozen=True)
class Cost:
    """What sending took. A link leaves at 0 what it has no measure of."""

    packets: int = 0
    """Packets or slots, retransmissions included."""
    bytes: int = 0
    """The message with its frame headers, but not the radio's own."""
    symbols: int = 0
    airtime_s: float = 0.0
    busy_s: float = 0.0
    """Until the next message may start: airtime, and the silence that the link's limits ask."""
    credits: int = 0
    downlinks: int = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(*map(add, vars(self).values(), vars(other).values()))


@dataclass(frozen=True)
class Delivery(Generic[R]):
    """What arrived of one message, and what it cost."""

    reception: R
    cost: Cost


class Link(Settings, ABC):
    """A link with its settings, which are its fields."""

    name: ClassVar[str]

    @property
    def spec(self) -> str:
        """The link as users spell it."""
        return f"{self.name}:{self.spell()}"

    @property
    @abstractmethod
    def fits(self) -> Budget:
        """The longest message that one packet, slot or use of the channel carries."""

    def room(self, max_bytes: int) -> int:
        """Return the longest message that comes to `max_bytes` at most with its frame headers."""
        return max_bytes

    @abstractmethod
    def connect(self, rng: Generator) -> "Connection":
        """Open a connection, all of whose luck comes from `rng`."""


class Connection(ABC):
    """One camera's use of a link. A kind of link fills in the `_carry` methods."""

    def __init__(self, link: Link, rng: Generator) -> None:
        self._link = link
        self._rng = default_rng(rng)
        self.cost = Cost()
        """Everything so far."""

    @property
    def fits(self) -> Budget:
        """What fits the next message. It differs from the link's if the sender knows the gain."""
        return self._link.fits

    @property
    def next_gain(self) -> complex | None:
        """The one gain that the next message will meet, if the sender knows it."""
        return None

    def send(self, message: bytes) -> Delivery[Reception]:
        """Carry bytes. An empty message is not sent."""
        data = as_bytes(message)
        delivery = self._carry(data) if data else self._stay_silent()
        self.cost += delivery.cost
        return delivery

    def send_symbols(self, symbols: ArrayLike) -> Delivery[NoisySymbols]:
        """Carry complex symbols of unit mean power, or pairs of reals, with no code."""
        delivery = self._carry_symbols(as_symbols(symbols))
        self.cost += delivery.cost
        return delivery

    def reply(self, message: bytes) -> Delivery[Reception]:
        """Carry a few bytes back to the camera."""
        delivery = self._carry_back(as_bytes(message))
        self.cost += delivery.cost
        return delivery

    @abstractmethod
    def _carry(self, message: bytes) -> Delivery[Reception]: ...

    def _stay_silent(self) -> Delivery[Reception]:
        return Delivery(Reception((), 0), Cost())

    def _carry_symbols(self, symbols: Array) -> Delivery[NoisySymbols]:
        raise MessageError(f"{self._link.name} carries bytes, not symbols: use awgn, fading or nr")

    def _carry_back(self, message: bytes) -> Delivery[Reception]:
        raise MessageError(f"{self._link.name} has no way back: use a packet radio")
