"""What a network is to the server."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event
from typing import ClassVar, Protocol, TypeAlias, TypeVar

from pydantic import BaseModel, Field, ValidationError

from airglance.core.errors import AirglanceError, MessageError, StorageError
from airglance.core.settings import Settings

M = TypeVar("M", bound=BaseModel)
Downlink: TypeAlias = Callable[[str, bytes], None]
"""Queues a payload at an uplink's `address`."""

log = logging.getLogger("airglance")


@dataclass(frozen=True)
class Uplink:
    """One packet of one camera."""

    device: str
    frame: bytes
    session: str = ""
    """Changes when the device joins again."""
    counter: int | None = None
    """The network's own count of the session's packets."""
    at: float | None = None
    """When the network heard it."""
    kit: str | None = None
    port: int | None = None
    address: str | None = None
    """What the network needs to queue a downlink; None if it cannot, or need not."""
    reply_bytes: int | None = None
    """The longest reply to this packet, where that is less than the network's."""


class Host(Protocol):
    """What a network is given of the server."""

    id: str
    """The same after a restart."""
    address: str
    open_to_all: bool
    """Whether the machine's own programs need no token."""
    connections: list[tuple[str, Event]]
    """What each broker is for, and whether it is connected."""

    def receive(self, network: "Network", uplink: Uplink) -> bytes | None:
        """Store an uplink, and return the reply if the network is `direct`."""

    def camera_key(self, device: str) -> bytes | None:
        """Return the key of a camera's token."""


class Network(Settings):
    """A network with its settings, which are its fields."""

    name: ClassVar[str]
    direct: ClassVar[bool] = False
    """Whether a reply goes straight back, and costs so little that each packet may have one."""
    replayable: ClassVar[bool] = False
    """Whether anyone who overhears a packet can send it again."""
    reply_bytes: ClassVar[int] = 51
    """The longest downlink. LoRaWAN carries this much at its slowest in Europe and America."""

    downlinks_a_day: int | None = Field(None, ge=0)
    """For each device. Where there is a limit, silence asks for more."""

    @property
    def paced(self) -> bool:
        """Whether uplinks come one at a time from a queue, so that none is too fast."""
        return False

    @contextmanager
    def opened(self, host: Host) -> Iterator[Downlink | None]:
        """Listen for as long as the block lasts, and give the way to queue downlinks, if any."""
        yield None

    def read_hook(
        self, body: bytes, headers: Mapping[str, str], query: Mapping[str, str]
    ) -> Uplink | None:
        """Read a webhook's request. None for an event that is no uplink."""
        raise MessageError(f"{self.name} has no webhook")


def parsed(model: type[M], body: bytes, kind: str) -> M:
    """Read a network's JSON, or say in a line what is wrong with it."""
    try:
        return model.model_validate_json(body)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the body"
        raise MessageError(f"not {kind}: {where}: {first['msg'][:200]}") from None


def hand_in(network: Network, work: Callable[[], object]) -> bool:
    """Run what a listening thread has heard. Return False if it should be offered again."""
    try:
        work()
    except StorageError as error:
        log.warning("%s: %s", network.name, error)
        return False
    except AirglanceError as error:
        log.warning("%s: ignored a packet: %s", network.name, error)
    except Exception:
        # The thread must outlive any one packet.
        log.exception("%s: failed on a packet", network.name)
    return True
