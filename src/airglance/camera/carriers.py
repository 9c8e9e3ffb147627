"""The ways from a camera to its server. Each takes a frame, and gives back any reply."""

import json
import queue
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeAlias
from urllib.parse import urlencode, urlsplit

from airglance.core.errors import BusyError, NetworkError, SettingsError
from airglance.links import datagrams, web
from airglance.links.datagrams import Datagram

Radio: TypeAlias = Callable[[bytes], bytes | None]
"""Sends a frame, and returns the downlink that followed it, if any. It raises OSError if the frame
did not leave."""

_UDP_TRIES = 3


@dataclass(frozen=True)
class Caller:
    """Who is sending."""

    device: str
    kit: str | None
    token: str | None
    listens: bool
    wait_s: float


class Carrier:
    """The user's own radio. The others fill in `__call__` for themselves."""

    def __init__(self, radio: Radio) -> None:
        self._radio = radio

    def __call__(self, frame: bytes) -> bytes | None:
        return self._radio(frame)

    def close(self) -> None:
        """Let go of any connection."""


def open_carrier(to: str | Radio, caller: Caller) -> Carrier:
    """Return the way to an address, or through a radio function."""
    if callable(to):
        return Carrier(to)
    kinds = {"http": _Http, "https": _Http, "mqtt": _Mqtt, "mqtts": _Mqtt, "udp": _Udp}
    if (kind := kinds.get(to.partition("://")[0])) is None:
        raise SettingsError(f"an address starts with {':// or '.join(kinds)}://, unlike {to!r}")
    return kind(to, caller)


class _Http(Carrier):
    def __init__(self, url: str, caller: Caller) -> None:
        self._host = urlsplit(web.check_url(url)).netloc
        query = {"device": caller.device} | ({"kit": caller.kit} if caller.kit else {})
        self._url = f"{url.rstrip('/')}/api/frames?{urlencode(query)}"
        self._headers = {"Content-Type": "application/octet-stream"}
        if caller.token:
            self._headers["Authorization"] = f"Bearer {caller.token}"

    def __call__(self, frame: bytes) -> bytes | None:
        status, body = web.post(self._url, frame, self._headers)
        if status in (200, 204):
            return body
        reason = f"status {status}"
        with suppress(ValueError, KeyError, TypeError):
            reason = json.loads(body)["error"]
        raise (BusyError if status == 429 else NetworkError)(f"{self._host} refuses: {reason}")


class _Udp(Carrier):
    def __init__(self, url: str, caller: Caller) -> None:
        try:
            parts = urlsplit(url)
            self._address = parts.hostname, parts.port
        except ValueError:
            self._address = None, None
        if not all(self._address):
            raise SettingsError(f"a UDP address is udp://HOST:PORT, unlike {url!r}")
        self._url, self._caller = url, caller
        self._key = datagrams.key_of(caller.token) if caller.token else None

    def __call__(self, frame: bytes) -> bytes | None:
        packet = Datagram(self._caller.device, self._caller.kit, frame).packed(self._key)
        try:
            family, kind, _, _, address = socket.getaddrinfo(*self._address, 0, socket.SOCK_DGRAM)[
                0
            ]
            # A socket to each frame: a late reply to the last cannot be taken for this one's.
            with socket.socket(family, kind) as line:
                line.connect(address)
                line.settimeout(self._caller.wait_s)
                for _ in range(_UDP_TRIES):
                    line.send(packet)
                    if not self._caller.listens:
                        return None
                    with suppress(TimeoutError):
                        reply = datagrams.opened(line.recv(len(packet)), self._key, packet)
                        if reply is not None:
                            return reply
        except OSError as error:
            raise NetworkError(f"cannot reach {self._url}: {error.strerror}") from error
        raise NetworkError(
            f"no reply from {self._url}: it is down, or refuses the kit, or the token is not that "
            f"of the device {self._caller.device!r}"
        )


class _Mqtt(Carrier):
    def __init__(self, url: str, caller: Caller) -> None:
        from airglance.links.broker import Broker, level

        self._caller, self._answered = caller, False
        self._topic = f"{urlsplit(url).path.strip('/') or 'airglance'}/{level(caller.device)}"
        self._replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        login = None, caller.token
        self._broker = Broker(url, login, topic=f"{self._topic}/down", heard=self._hear)

    def __call__(self, frame: bytes) -> bytes | None:
        topic = f"{self._topic}/up/{self._caller.kit or '-'}/{int(time.time())}"
        # Replies that nobody waited for are stale. The server says again what still matters.
        self._replies = queue.SimpleQueue()
        self._broker.publish(topic, frame, wait_s=self._caller.wait_s)
        with suppress(queue.Empty):
            return self._replies.get(self._caller.listens, self._caller.wait_s)
        # A broker takes a frame that nobody reads, so silence counts only once a server has spoken.
        if self._caller.listens and not self._answered:
            raise NetworkError(
                f"no server answers under {self._topic}: check its --network mqtt and the prefix, "
                "or send with --no-listen"
            )
        return None

    def close(self) -> None:
        self._broker.close()

    def _hear(self, topic: str, payload: bytes) -> bool:
        self._answered = True
        self._replies.put(payload)
        return True
