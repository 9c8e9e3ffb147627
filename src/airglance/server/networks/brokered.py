"""What the networks that speak MQTT share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager

from airglance.core.errors import MessageError
from airglance.links.broker import Broker
from airglance.server.fields import Secret, revealed
from airglance.server.networks.contract import Downlink, Host, Network, Uplink, hand_in

MAX_EVENT_BYTES = 1 << 18


class Brokered(Network, ABC):
    """With a `broker` it subscribes there. A message is acknowledged once it is on the disk."""

    broker: str | None = None
    username: str | None = None
    password: Secret = None

    @property
    def paced(self) -> bool:
        """Whether uplinks come one at a time from a queue."""
        return self.broker is not None

    @property
    @abstractmethod
    def topic(self) -> str:
        """The filter of its uplinks."""

    @abstractmethod
    def read_event(self, topic: str, payload: bytes) -> Uplink | None:
        """Read a message of the broker."""

    @abstractmethod
    def queue(self, broker: Broker | None, address: str, payload: bytes) -> None:
        """Queue a downlink."""

    @contextmanager
    def opened(self, host: Host) -> Iterator[Downlink | None]:
        """Listen for as long as the block lasts, and give the way to queue downlinks."""
        if self.broker is None:
            yield lambda address, payload: self.queue(None, address, payload)
            return

        def take(topic: str, payload: bytes) -> None:
            if len(payload) > MAX_EVENT_BYTES:
                raise MessageError(f"an event is {MAX_EVENT_BYTES} bytes at most")
            if uplink := self.read_event(topic, payload):
                host.receive(self, uplink)

        broker = Broker(
            self.broker,
            (self.username, revealed(self.password)),
            session=f"ag{host.id}{self.name[:4]}",
            topic=self.topic,
            heard=lambda topic, payload: hand_in(self, lambda: take(topic, payload)),
        )
        host.connections.append((self.name, broker.ready))
        with closing(broker):
            # A broker that is down must not keep the rest of the server from starting.
            broker.ready.wait(2)
            yield lambda address, payload: self.queue(broker, address, payload)
