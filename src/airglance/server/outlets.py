"""The ways out: each sighting goes to a webhook or an MQTT topic."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from fnmatch import fnmatchcase
from typing import TypeAlias

from pydantic import Field

from airglance.core.settings import Settings, split_spec
from airglance.index.sources import as_text
from airglance.links.broker import Broker
from airglance.server.fields import Secret, Url, revealed
from airglance.server.networks.contract import Host
from airglance.server.post import deliver

Send: TypeAlias = Callable[[bytes], None]

# Any other status may be the receiver's own trouble, which passes.
_HOPELESS = {400, 413, 415, 422}


class Outlet(Settings, ABC):
    """Where sightings go, and which."""

    labels: str = ""
    """Labels with `|` between them, in which `*` and `?` are wild. By default, every sighting."""
    unmatched: bool | None = None
    """Whether "no match" goes too. It does by default unless there are `labels`."""

    @property
    def name(self) -> str:
        """What its unsent letters are stored under."""
        place = self.model_dump(include={"url", "broker", "topic", "labels"})
        return hashlib.sha256(ascii(place).encode()).hexdigest()[:16]

    def wants(self, label: str | None) -> bool:
        """Say whether a sighting with this answer goes here."""
        if not label:
            return not self.labels if self.unmatched is None else self.unmatched
        patterns = as_text(self.labels or "*").replace("[", "[[]").split("|")
        return any(fnmatchcase(label, pattern.strip()) for pattern in patterns)

    @abstractmethod
    def opened(self, host: Host) -> AbstractContextManager[Send]:
        """Give the way to send a sighting's JSON."""


class Webhook(Outlet):
    """A POST for each."""

    url: Url
    key: Secret = None
    """Sent as a bearer token."""

    def opened(self, host: Host) -> AbstractContextManager[Send]:
        """Give the way to send a sighting's JSON."""
        return nullcontext(self._send)

    def _send(self, body: bytes) -> None:
        headers = {"Authorization": f"Bearer {revealed(self.key)}"} if self.key else {}
        deliver(self.url, body, headers, _HOPELESS)


class Topic(Outlet):
    """A message of QoS 1 for each."""

    broker: str
    topic: str = Field("airglance/sightings", pattern="^[^+#]+$")
    username: str | None = None
    password: Secret = None

    @contextmanager
    def opened(self, host: Host) -> Iterator[Send]:
        """Give the way to send a sighting's JSON."""
        with closing(Broker(self.broker, (self.username, revealed(self.password)))) as broker:
            host.connections.append(("notify", broker.ready))
            yield lambda body: broker.publish(self.topic, body)


_OUTLETS: dict[str, type[Outlet]] = {"webhook": Webhook, "mqtt": Topic}


def open_outlet(spec: str) -> Outlet:
    """Return the way out that `name:key=value,...` spells. A bare address is a webhook's."""
    if spec.startswith(("http://", "https://")):
        return Webhook(url=spec)
    name, options = split_spec(spec, "way out", _OUTLETS)
    return _OUTLETS[name].parse(options)
