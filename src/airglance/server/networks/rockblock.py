"""RockBLOCK's Iridium service: a webhook in, and its web API out."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Self
from urllib.parse import parse_qsl, urlencode

from pydantic import BaseModel, ConfigDict, Field, model_validator

from airglance.core.errors import NetworkError, SettingsError
from airglance.server.fields import Secret, Url, revealed
from airglance.server.networks.contract import Downlink, Host, Network, Uplink, parsed
from airglance.server.post import CLIENT_ERRORS, RefusedError, deliver

_FORM = "application/x-www-form-urlencoded"
_SYSTEM_ERROR = "FAILED,99"


class _Message(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    imei: str = Field(pattern="^[0-9]{15}$")
    momsn: int
    transmit_time: str = ""
    data: str = Field("", pattern="^( *[0-9a-fA-F]{2})* *$")


class RockBlock(Network):
    """A downlink costs a credit, and goes only if the account's login is given."""

    name = "rockblock"
    reply_bytes = 50
    username: str | None = None
    password: Secret = None
    url: Url = "https://rockblock.rock7.com/rockblock/MT"
    downlinks_a_day: int | None = Field(10, ge=0)

    @model_validator(mode="after")
    def _has_both(self) -> Self:
        if bool(self.username) != bool(self.password):
            raise SettingsError("rockblock's downlinks need both username and password")
        return self

    def read_hook(
        self, body: bytes, headers: Mapping[str, str], query: Mapping[str, str]
    ) -> Uplink | None:
        """Read a webhook's request, as a form or as JSON."""
        if headers.get("content-type", "").startswith(_FORM):
            body = json.dumps(dict(parse_qsl(body.decode(errors="replace")))).encode()
        message, at = parsed(_Message, body, "a message of RockBLOCK"), None
        with suppress(ValueError):
            sent = datetime.strptime(message.transmit_time, "%y-%m-%d %H:%M:%S")
            at = sent.replace(tzinfo=UTC).timestamp()
        if not (frame := bytes.fromhex(message.data)):
            return None
        address = message.imei if self.username else None
        return Uplink(message.imei, frame, counter=message.momsn, at=at, address=address)

    @contextmanager
    def opened(self, host: Host) -> Iterator[Downlink | None]:
        """Give the way to queue downlinks."""
        yield self._queue

    def _queue(self, imei: str, payload: bytes) -> None:
        login = {"username": self.username, "password": revealed(self.password)}
        query = urlencode({"imei": imei, **login, "data": payload.hex()})
        response = deliver(f"{self.url}?{query}", b"", {"Content-Type": _FORM}, CLIENT_ERRORS)
        if not (said := response.decode(errors="replace").strip()).startswith("OK"):
            kind = NetworkError if said.startswith(_SYSTEM_ERROR) else RefusedError
            raise kind(f"RockBLOCK answers {said[:100]!r}")
