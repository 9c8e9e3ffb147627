"""ChirpStack v4, by webhook and by MQTT."""

import base64
import json
from collections.abc import Mapping
from datetime import datetime
from typing import Self

from pydantic import Field, model_validator

from airglance.core.errors import SettingsError
from airglance.links.broker import Broker
from airglance.server.fields import Secret, Url, revealed
from airglance.server.networks.brokered import Brokered
from airglance.server.networks.contract import Uplink, parsed
from airglance.server.networks.lorawan import APPLICATION_PORTS, Counter, Event
from airglance.server.post import CLIENT_ERRORS, RefusedError, deliver


class _DeviceInfo(Event):
    eui: str = Field(alias="devEui", pattern="^[0-9a-fA-F]{16}$")


class _Up(Event):
    device: _DeviceInfo = Field(alias="deviceInfo")
    time: datetime | None = None
    dev_addr: str = Field("", alias="devAddr")
    counter: Counter = Field(0, alias="fCnt")
    port: int = Field(0, alias="fPort")
    data: bytes | None = None


class ChirpStack(Brokered):
    """Downlinks go through the broker, or else through the makers' `chirpstack-rest-api`."""

    name = "chirpstack"
    url: Url | None = None
    key: Secret = None
    application: str = Field("+", pattern=r"^(\+|[\w-]+)$")
    """The id of the one application to subscribe to."""

    @model_validator(mode="after")
    def _has_both(self) -> Self:
        if bool(self.url) != bool(self.key):
            raise SettingsError("chirpstack's REST API needs both url and key")
        return self

    @property
    def topic(self) -> str:
        """The filter of its uplinks."""
        return f"application/{self.application}/device/+/event/up"

    def read_hook(
        self, body: bytes, headers: Mapping[str, str], query: Mapping[str, str]
    ) -> Uplink | None:
        """Read a webhook's request. None for an event that is no uplink."""
        return self._uplink(body, None) if query.get("event", "up") == "up" else None

    def read_event(self, topic: str, payload: bytes) -> Uplink | None:
        """Read a message of the broker."""
        return self._uplink(payload, f"{topic.removesuffix('/event/up')}/command/down")

    def queue(self, broker: Broker | None, address: str, payload: bytes) -> None:
        """Queue a downlink, on the port that the uplink came by."""
        eui, port, topic = json.loads(address)
        item = {"confirmed": False, "fPort": port, "data": base64.b64encode(payload).decode()}
        if topic and broker:
            broker.publish(topic, json.dumps({"devEui": eui} | item).encode())
        elif self.url:
            url = f"{self.url.rstrip('/')}/api/devices/{eui}/queue"
            headers = {"Grpc-Metadata-Authorization": f"Bearer {revealed(self.key)}"}
            deliver(url, json.dumps({"queueItem": item}).encode(), headers, CLIENT_ERRORS)
        else:
            raise RefusedError("chirpstack has neither a broker nor a url now")

    def _uplink(self, body: bytes, topic: str | None) -> Uplink | None:
        event = parsed(_Up, body, "an uplink of ChirpStack v4 in JSON")
        if not event.data or event.port not in APPLICATION_PORTS:
            return None
        eui, at = event.device.eui.lower(), event.time.timestamp() if event.time else None
        address = json.dumps([eui, event.port, topic]) if topic or self.url else None
        # Each join draws a new device address.
        return Uplink(
            eui, event.data, event.dev_addr, event.counter, at, port=event.port, address=address
        )
