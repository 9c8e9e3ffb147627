"""Plain UDP, for NB-IoT. Nothing is said to a stranger, and never more than was heard."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from pydantic import Field

from airglance.core.errors import BusyError, MessageError
from airglance.core.work import in_background
from airglance.links import datagrams
from airglance.links.datagrams import Datagram
from airglance.server.access import bound
from airglance.server.networks.contract import Downlink, Host, Network, Uplink, hand_in

MAX_DATAGRAM_BYTES = 1472
_GLANCE_UP_S = 0.1


class Udp(Network):
    """It listens on the server's own address."""

    name = "udp"
    direct = replayable = True
    reply_bytes = MAX_DATAGRAM_BYTES
    port: int = Field(8751, ge=1, le=65_535)

    @contextmanager
    def opened(self, host: Host) -> Iterator[Downlink | None]:
        """Listen for as long as the block lasts."""

        def listen(closing: threading.Event) -> None:
            while not closing.is_set():
                with suppress(OSError):
                    packet, sender = line.recvfrom(MAX_DATAGRAM_BYTES + 1)
                    hand_in(self, partial(self._answer, host, line, packet, sender))

        with bound(host.address, self.port, socket.SOCK_DGRAM) as line:
            line.settimeout(_GLANCE_UP_S)
            with in_background(listen):
                yield None

    def _answer(self, host: Host, line: socket.socket, packet: bytes, sender: Any) -> None:
        # Anyone can send a datagram, so a bad one is not worth a line of the log.
        with suppress(MessageError, BusyError):
            datagram = Datagram.read(packet)
            key = host.camera_key(datagram.device) if datagram.sealed else None
            known = (
                datagrams.opened(packet, key) if key else host.open_to_all and not datagram.sealed
            )
            if not known or len(packet) > MAX_DATAGRAM_BYTES:
                return
            room = len(packet) - datagrams.SEAL_BYTES * datagram.sealed
            uplink = Uplink(datagram.device, datagram.frame, kit=datagram.kit, reply_bytes=room)
            if reply := host.receive(self, uplink):
                with suppress(OSError):
                    line.sendto(reply + datagrams.seal(packet + reply, key), sender)
