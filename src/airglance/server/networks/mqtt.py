"""Plain MQTT: a frame is a message's whole payload."""

from urllib.parse import unquote

from pydantic import Field

from airglance.core.errors import MessageError
from airglance.links.broker import Broker
from airglance.server.networks.brokered import Brokered
from airglance.server.networks.contract import Uplink

_UNKNOWN = ("", "-")


class Mqtt(Brokered):
    """Frames come on PREFIX/DEVICE/up[/KIT[/TIME]], and replies go on PREFIX/DEVICE/down."""

    name = "mqtt"
    direct = True
    reply_bytes = 1024
    broker: str
    prefix: str = Field("airglance", pattern="^[^+#]*[^+#/]$")

    @property
    def topic(self) -> str:
        """The filter of its uplinks."""
        return f"{self.prefix}/+/up/#"

    def read_event(self, topic: str, payload: bytes) -> Uplink:
        """Read a message of the broker. The time tells how long the broker has kept it."""
        device, _, kit, at, *_ = [*topic.removeprefix(f"{self.prefix}/").split("/"), "", ""]
        if at and not (at.isascii() and at.isdecimal() and len(at) <= 11):
            raise MessageError("a topic's last level is the time in whole seconds since 1970")
        return Uplink(
            unquote(device),
            payload,
            at=int(at) if at else None,
            kit=None if kit in _UNKNOWN else kit[:16],
            address=f"{self.prefix}/{device}/down",
        )

    def queue(self, broker: Broker | None, address: str, payload: bytes) -> None:
        """Publish a reply."""
        assert broker
        broker.publish(address, payload)
