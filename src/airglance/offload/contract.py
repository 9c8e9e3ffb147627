"""What senders, restorers and tasks are, and what passes between them."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Protocol, Self

import numpy as np
from numpy.random import Generator

from airglance.core.files import Array
from airglance.core.photos import Pixels
from airglance.core.settings import Settings
from airglance.links.contract import Cost, Link
from airglance.offload.findings import Findings, Kind

MAX_SIDE_PX = 4096
"""A larger photo is first reduced to this, which bounds memory."""
WEIGHTS = Path(__file__).with_name("weights")
UNITS_A_NAT = 8
PASSED = 127
"""The size of the soft value of a bit whose block passed its CRC. No other is as large."""


@dataclass(frozen=True)
class Allowance:
    """What one photo may take, in slots or packets. None leaves it to the sender."""

    slots: float | None = None
    """What to aim at, retransmissions counted."""
    most_slots: int | None = None
    later_photos: int = 0
    """How many more have the same `slots`, and can lend some to this one or take what it leaves."""
    deadline_s: float | None = None
    symbols_a_pixel: float | None = None
    """For senders that are measured in channel symbols."""


@dataclass(frozen=True)
class Received:
    """A picture as it arrived. It may be smaller than the photo."""

    pixels: Pixels
    cost: Cost
    lost: float
    """The share of the picture that is in blocks that failed or never came."""
    soft: Array | None = field(default=None, repr=False)
    """Of raw pixels, each bit's log odds of being 0: int8, 3 x height x width x 8."""
    mcs: int | None = None
    """The index that the sender chose for this picture."""
    encode_s: float | None = field(default=None, compare=False)
    decode_s: float | None = field(default=None, compare=False)
    """What the picture's coder took on this machine. Neither counts towards a deadline."""

    @property
    def elapsed_s(self) -> float:
        """From the start of the first packet to the end of the last."""
        return self.cost.busy_s

    @classmethod
    def nothing(cls, cost: Cost) -> Self:
        """Return a lost picture, which is grey."""
        return cls(np.full((1, 1, 3), 128, np.uint8), cost, 1)


class Stopwatch:
    """Adds up the time that is spent within `running`."""

    seconds = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        """Count the block's time."""
        started = time.perf_counter()
        yield
        self.seconds += time.perf_counter() - started


class Part(Settings, ABC):
    """A sender, restorer or task with its settings, which are its fields."""

    name: ClassVar[str]

    @property
    def spec(self) -> str:
        """The part as users spell it, without its defaults."""
        changed = ",".join(f"{k}={v}" for k, v in self.model_dump(exclude_defaults=True).items())
        return f"{self.name}:{changed}" if changed else self.name


class Camera(Protocol):
    """A sender that is set up for one link."""

    @property
    def link(self) -> Link:
        """That link, with the sender's choices."""

    def send(self, photo: Pixels, allowance: Allowance, rng: Generator) -> Received:
        """Take one photo across."""


class Sender(Part):
    """Both ends of a way to put a picture on a link."""

    restorer: ClassVar[str] = "none"
    """What restores its pictures unless the user chooses."""

    @abstractmethod
    def over(self, link: Link) -> Camera:
        """Choose what the user left open of the link's settings."""


class Restorer(Part):
    """Mends what the link did to a picture."""

    @abstractmethod
    def restore(self, received: Received) -> Pixels:
        """Return a picture of the size that was received."""


class Task(Part):
    """What the server wants to know of a picture."""

    finds: ClassVar[Kind] = None
    """The kind of labels that it is scored against."""

    @abstractmethod
    def find(self, pixels: Pixels) -> Findings:
        """Return a mask or boxes, at the picture's own size."""
