"""What the server keeps of devices and sightings, and what it shows of them."""

import builtins
import json
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, TypeAlias

from pydantic import BaseModel, Field

from airglance.index.answers import Match
from airglance.server.parcels import gaps

State: TypeAlias = Literal["open", "final", "lapsed"]
PictureState: TypeAlias = Literal["none", "asked", "coming", "here", "gone"]


class Sighting(BaseModel):
    """One query of one camera, and the best answer so far."""

    id: int
    revision: int = Field(description="Rises across all sightings with each change to any.")
    device: str
    network: str
    captured_at: datetime = Field(description="When the photo was taken.")
    received_at: datetime
    state: State = Field(description="open: more may come; lapsed: the camera fell silent.")
    label: str | None
    confidence: float
    kit: str | None
    packets: int
    bytes: int = Field(description="Of its frames, headers and repeats included.")
    downlinks: int
    picture: PictureState
    can_ask: bool = Field(description="Whether its camera keeps a picture, and listens.")
    problem: str | None = Field(description="Why it was not searched, or may have been in vain.")
    matches: list[Match]
    message: str = Field(description="In hex, with zeros where bytes are missing.")
    missing: list[tuple[int, int]] = Field(description="The start and end of each gap.")


class Device(BaseModel):
    """A camera, and what it has cost."""

    name: str
    kit: str | None
    listens: bool
    network: str | None
    heard_at: datetime | None
    packets: int
    bytes: int
    downlinks: int
    downlink_bytes: int


@dataclass
class SightingRow:
    """A row of `sightings`."""

    device: str
    network: str
    number: int
    captured_at: float
    received_at: float
    heard_at: float
    state: State = "open"
    label: str | None = None
    confidence: float = 0.0
    matches: str = "[]"
    problem: str | None = None
    given_kit: str | None = None
    kit: str | None = None
    newest_photo: int = 0
    """Of the gallery that it was last searched in."""
    packets: int = 0
    bytes: int = 0
    downlinks: int = 0
    told_at_packet: int = 0
    announced: str | None = None
    """The label that the ways out were last given; empty for "no match"."""
    picture: PictureState = "none"
    picture_bytes: int = 0
    """The most to ask for; 0 if its camera cannot be asked."""
    ended: bool = False
    message: builtins.bytes = b""
    held: builtins.bytes = b""
    revision: int = 0
    id: int | None = None

    def shown(self) -> Sighting:
        """Return what users see of it."""
        return Sighting.model_validate(
            vars(self)
            | {
                "captured_at": _moment(self.captured_at),
                "received_at": _moment(self.received_at),
                "can_ask": self.picture_bytes > 0,
                "matches": json.loads(self.matches),
                "message": self.message.hex(),
                "missing": [(gap.start, gap.stop) for gap in gaps(self.held)],
            }
        )


@dataclass
class DeviceRow:
    """A row of `devices`."""

    name: str
    kit: str | None = None
    listens: bool = True
    network: str | None = None
    address: str | None = None
    """What its network needs to queue a downlink."""
    heard_at: float | None = None
    packets: int = 0
    bytes: int = 0
    downlinks: int = 0
    downlink_bytes: int = 0
    id: int | None = None

    def shown(self) -> Device:
        """Return what users see of it."""
        heard_at = self.heard_at and _moment(self.heard_at)
        return Device.model_validate(vars(self) | {"heard_at": heard_at})


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(round(seconds), UTC)
