"""The Things Stack v3, by webhook and by MQTT."""

import base64
import json
import re
from collections.abc import Mapping
from datetime import datetime
from functools import lru_cache

from pydantic import Field

from airglance.links.broker import Broker
from airglance.server.fields import Url
from airglance.server.networks.brokered import Brokered
from airglance.server.networks.contract import Uplink, log, parsed
from airglance.server.networks.lorawan import APPLICATION_PORTS, Counter, Event
from airglance.server.post import CLIENT_ERRORS, RefusedError, deliver

_HOSTED = re.compile(r"https://[a-z0-9.-]+\.thethings\.(network|industries)(:443)?")
_PUSH = re.compile(
    r"(.*)/api/v3/as/applications/[\w-]+/webhooks/[\w-]+/devices/[\w-]+/down/push", re.A
)


class _Application(Event):
    application_id: str = ""


class _Ids(Event):
    device_id: str
    dev_addr: str = ""
    application_ids: _Application = _Application()


class _Message(Event):
    session_key_id: str = ""
    f_port: int = 0
    f_cnt: Counter = 0
    frm_payload: bytes | None = None
    received_at: datetime | None = None


class _Up(Event):
    end_device_ids: _Ids
    received_at: datetime | None = None
    uplink_message: _Message | None = None


class Things(Brokered):
    """A webhook's request says where its downlinks go, and with which key."""

    name = "things"
    url: Url | None = None
    """A stack of your own. Without it, downlinks go only to the makers' hosted ones."""
    downlinks_a_day: int | None = Field(10, ge=0)
    """The Things Network's fair use."""

    @property
    def topic(self) -> str:
        """The filter of its uplinks."""
        return "v3/+/devices/+/up"

    def read_hook(
        self, body: bytes, headers: Mapping[str, str], query: Mapping[str, str]
    ) -> Uplink | None:
        """Read a webhook's request. None for an event that is no uplink."""
        url, key = headers.get("x-downlink-push", ""), headers.get("x-downlink-apikey")
        return _uplink(body, {"url": url, "key": key} if key and self._trusts(url) else None)

    def read_event(self, topic: str, payload: bytes) -> Uplink | None:
        """Read a message of the broker."""
        return _uplink(payload, {"topic": f"{topic.removesuffix('/up')}/down/push"})

    def queue(self, broker: Broker | None, address: str, payload: bytes) -> None:
        """Queue a downlink, on the port that the uplink came by."""
        way, data = json.loads(address), base64.b64encode(payload).decode()
        downlink = {"f_port": way["port"], "frm_payload": data, "priority": "NORMAL"}
        body = json.dumps({"downlinks": [downlink]}).encode()
        if "url" in way:
            deliver(way["url"], body, {"Authorization": f"Bearer {way['key']}"}, CLIENT_ERRORS)
        elif broker:
            broker.publish(way["topic"], body, qos=0)
        else:
            raise RefusedError("things has no broker now")

    def _trusts(self, url: str) -> bool:
        """A request must not aim the server at any address it likes."""
        stack = found[1] if (found := _PUSH.fullmatch(url)) else ""
        if stack and (_HOSTED.fullmatch(stack) or stack == (self.url or "").rstrip("/")):
            return True
        _warn_of(stack[:100])
        return False


@lru_cache(16)
def _warn_of(stack: str) -> None:
    log.warning("things: no downlinks go to %r; if it is yours, give things:url=%s", stack, stack)


def _uplink(body: bytes, way: Mapping[str, str] | None) -> Uplink | None:
    event = parsed(_Up, body, "an event of The Things Stack in JSON")
    ids, message = event.end_device_ids, event.uplink_message
    if not message or not message.frm_payload or message.f_port not in APPLICATION_PORTS:
        return None
    at = message.received_at or event.received_at
    return Uplink(
        ids.device_id,
        message.frm_payload,
        f"{ids.application_ids.application_id} {message.session_key_id or ids.dev_addr}",
        message.f_cnt,
        at.timestamp() if at else None,
        port=message.f_port,
        address=json.dumps({**way, "port": message.f_port}) if way else None,
    )
