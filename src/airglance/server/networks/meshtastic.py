"""A Meshtastic node on a serial port or the local network, through its makers' package."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self

from pydantic import Field, model_validator

from airglance.core.errors import ExtraError, NetworkError, SettingsError
from airglance.core.work import in_background
from airglance.server.networks.contract import Downlink, Host, Network, Uplink, hand_in

_PORT = "PRIVATE_APP"
_PAUSE_S = 5.0


class Meshtastic(Network):
    """Frames and replies go on the private application's port. A device is its node's id."""

    name = "meshtastic"
    serial: str | None = None
    host: str | None = None
    port: int = Field(4403, ge=1, le=65_535)

    @model_validator(mode="after")
    def _has_one(self) -> Self:
        if bool(self.serial) == bool(self.host):
            raise SettingsError("give meshtastic serial=DEVICE or host=ADDRESS: one of the two")
        return self

    @property
    def paced(self) -> bool:
        """Whether uplinks come one at a time from a queue."""
        return True

    @contextmanager
    def opened(self, host: Host) -> Iterator[Downlink | None]:
        """Listen for as long as the block lasts, and give the way to send downlinks."""
        try:
            from pubsub import pub
        except ImportError:
            raise ExtraError("meshtastic needs the extra: pip install 'PATH[meshtastic]'") from None
        node = _Node(self)

        def heard(packet: dict[str, Any], interface: object) -> None:
            if interface is node.interface:
                hand_in(self, lambda: host.receive(self, _uplink(packet)))

        topic = f"meshtastic.receive.data.{_PORT}"
        pub.subscribe(heard, topic)
        try:
            with node.kept_connected():
                yield node.send
        finally:
            pub.unsubscribe(heard, topic)


class _Node:
    def __init__(self, settings: Meshtastic) -> None:
        self._settings = settings
        self.interface: Any = None

    @contextmanager
    def kept_connected(self) -> Iterator[None]:
        """Refuse to start without the node, and afterwards wait for it whenever it is gone."""
        self._connect()
        try:
            with in_background(self._keep):
                yield
        finally:
            self._disconnect()

    def _keep(self, closing: threading.Event) -> None:
        while not closing.wait(_PAUSE_S):
            if not self.interface.isConnected.is_set():
                self._disconnect()
                with suppress(NetworkError):
                    self._connect()

    def send(self, address: str, payload: bytes) -> None:
        node, channel = map(int, address.split())
        try:
            if self.interface.isConnected.is_set():
                self.interface.sendData(payload, node, channelIndex=channel)
                return
        except self.interface.MeshInterfaceError:
            pass
        raise NetworkError("the Meshtastic node is not connected")

    def _connect(self) -> None:
        from meshtastic.serial_interface import SerialInterface
        from meshtastic.tcp_interface import TCPInterface

        where = self._settings
        try:
            # It is ours before it connects: the node hands over its stored packets at once.
            self.interface = (
                SerialInterface(where.serial, connectNow=False)
                if where.serial
                else TCPInterface(where.host, connectNow=False, portNumber=where.port)
            )
            self.interface.connect()
        except (OSError, TCPInterface.MeshInterfaceError) as error:
            self._disconnect()
            place = where.serial or where.host
            raise NetworkError(f"no Meshtastic node at {place}: {error}") from error

    def _disconnect(self) -> None:
        with suppress(OSError, AttributeError, RuntimeError):
            self.interface.close()


def _uplink(packet: dict[str, Any]) -> Uplink:
    node, frame = packet["from"], packet["decoded"]["payload"]
    address = f"{node} {packet.get('channel', 0)}"
    # `rxTime` is left aside: many nodes have no clock.
    return Uplink(f"!{node:08x}", frame, counter=packet.get("id"), address=address)
