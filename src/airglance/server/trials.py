"""Trying a photo from the page: its answer at any size or over any radio, and why."""

import base64
import hashlib
import threading
from collections import OrderedDict
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, Field

from airglance.camera.camera import Camera
from airglance.core import photos
from airglance.core.errors import MessageError, MissingError, SettingsError
from airglance.core.files import Array
from airglance.core.messages import Reception
from airglance.core.photos import Pixels
from airglance.index.answers import Answer
from airglance.links.contract import Cost
from airglance.links.radios.radio import PacketRadio
from airglance.links.registry import open_link
from airglance.schemes.glance.wire import LONGEST_BYTES
from airglance.server.live import LiveIndex

_KEPT = 16
_SHOWN_SIDE_PX, _SHOWN_QUALITY = 800, 85
_CURVE_BYTES = (2, 4, 7, 10, 16, 24, 32, 48, 80, 112, 176, 240, 368, 496)
# Not `log`, which reads a file of the server's.
_RADIOS = ("lorawan", "meshtastic", "iridium", "sigfox", "pipe")


class Point(BaseModel):
    """The answer at one size."""

    bytes: int
    confidence: float
    named: bool


class Trial(BaseModel):
    """A photo that the server has encoded."""

    id: str
    picture: str = Field(description="The upright photo, as a data address.")
    curve: list[Point]


class Keypoint(BaseModel):
    """A keypoint that arrived. Places are fractions of a picture's width and height."""

    at: tuple[float, float]
    matches: tuple[float, float] | None = Field(description="Its twin in the first match's photo.")


class Result(BaseModel):
    """What a camera would have got."""

    answer: Answer
    message: str
    arrived_bytes: int
    cost: Cost | None
    messages_a_day: int | None
    keypoints: list[Keypoint]


@dataclass(frozen=True)
class _Shot:
    camera: Camera
    picture: Pixels
    longest: bytes
    frames: list[Array]

    def message(self, size: int) -> bytes:
        if self.camera.stops_early:
            return self.longest[:size]
        return self.camera.encode(self.picture, size)


class Trials:
    """Keeps the last few photos, so that the slider need not send one again."""

    def __init__(self, live: LiveIndex) -> None:
        self._live, self._lock = live, threading.Lock()
        self._shots: OrderedDict[str, _Shot] = OrderedDict()

    def begin(self, photo: bytes, kit: str | None) -> Trial:
        """Encode a photo, and answer it at a range of sizes."""
        camera, picture = self._live.camera(kit), photos.load(photo)
        shot = _Shot(camera, picture, camera.encode(picture, LONGEST_BYTES), camera.frames(picture))
        name = hashlib.sha256(photo + camera.kit_id.encode()).hexdigest()[:16]
        with self._lock:
            self._shots[name] = shot
            self._shots.move_to_end(name)
            if len(self._shots) > _KEPT:
                self._shots.popitem(last=False)
        curve = []
        for size in _CURVE_BYTES:
            answer = self._live.search(shot.message(size), camera.kit_id, 1)
            curve.append(Point(bytes=size, confidence=answer.confidence, named=bool(answer.label)))
        jpeg = base64.b64encode(photos.to_jpeg(picture, _SHOWN_SIDE_PX, _SHOWN_QUALITY)).decode()
        return Trial(id=name, picture=f"data:image/jpeg;base64,{jpeg}", curve=curve)

    def result(self, name: str, size: int, spec: str | None, seed: int) -> Result:
        """Send `size` bytes of a trial's message, over a simulated radio if one is spelt."""
        if (shot := self._shots.get(name)) is None:
            raise MissingError("the server has forgotten that photo: give it again")
        message, kit = shot.message(size), shot.camera.kit_id
        reception, cost, daily = Reception.of(message), None, None
        if spec and message:
            if spec.partition(":")[0].strip().lower() not in _RADIOS:
                raise SettingsError(f"a link here is one of {', '.join(_RADIOS)}")
            link = open_link(spec)
            assert isinstance(link, PacketRadio)
            delivery = link.connect(np.random.default_rng(seed)).send(message)
            reception, cost, daily = (
                delivery.reception,
                delivery.cost,
                link.messages_a_day(len(message)),
            )
        try:
            answer = self._live.search(reception, kit)
        except MessageError:
            answer = Answer(None, 0.0, (), kit)
        return Result(
            answer=answer,
            message=message.hex(),
            arrived_bytes=reception.intact_bytes,
            cost=cost,
            messages_a_day=daily,
            keypoints=self._keypoints(shot, reception, answer) if answer.matches else [],
        )

    def _keypoints(self, shot: _Shot, reception: Reception, answer: Answer) -> list[Keypoint]:
        index, photo, found = self._live.index, answer.matches[0].photo, []
        size = np.array(index.picture(photo).size)
        for frame, pairs in zip(
            shot.frames, index.keypoints(reception, photo, answer.kit), strict=False
        ):
            for own, twin in pairs:
                place = (
                    None if np.isnan(twin).any() else tuple(0.5 + twin * size.prod() ** 0.5 / size)
                )
                found.append(Keypoint(at=tuple(frame[0] + frame[1] * own), matches=place))
        return found
