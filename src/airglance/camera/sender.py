"""The camera's half of an exchange: queue a photo, and send until the server is sure."""

import logging
import socket
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from airglance.camera.allowance import Allowance
from airglance.camera.camera import Camera
from airglance.camera.carriers import Caller, Radio, open_carrier
from airglance.camera.outbox import Outbox, Query
from airglance.camera.scene import Scene
from airglance.camera.sources import Shot, shot_of
from airglance.core import photos
from airglance.core.errors import BusyError, MessageError, PhotoError, SettingsError
from airglance.core.files import PathLike
from airglance.core.photos import Box, Photo
from airglance.links.exchange import MAX_PICTURE_BYTES, Reply, Slice, Verb, check_name

log = logging.getLogger("airglance")

DEFAULT_BYTES = 240
DEFAULT_PICTURE_BYTES = 2048
STEPS = (16, 48, 80, 112, 176, 240)
"""A listening camera stops for a reply at these bytes of its message."""

_KEPT_SIDE_PX, _KEPT_QUALITY = 512, 85
_LEAST_AGE_S = 2
_LEAST_TOLD_S = 1
_MOST_REPAIRS = 4
_BUSY_PAUSE_S, _MOST_BUSY_PAUSES = 1.0, 30
_RETRY_S, _POLL_S = 15.0, 60.0


@dataclass(frozen=True)
class Outcome:
    """What became of one photo."""

    photo: str
    status: str
    """`answered`; `sent`, with no answer heard; `queued`, to go later; or `empty`, and not sent."""
    label: str | None = None
    confidence: float | None = None
    packets: int = 0
    bytes: int = 0
    """Of its frames, headers and repeats included."""
    airtime_s: float = 0.0
    downlinks: int = 0
    downlink_airtime_s: float = 0.0


class Sender:
    """Sends photos `to` an http, mqtt or udp address, or through a radio function.

    With no `camera`, it sends small JPEGs. `outbox` is the file that keeps what is not yet sent.
    `wait_s` is the time given to a reply, and `patience_s` the longest silence of the link that is
    waited out; before a longer one, the rest stays queued. `on_wait` is told of each silence that
    is sat through: the outcome so far, and the seconds.
    """

    def __init__(
        self,
        camera: Camera | None,
        to: str | Radio,
        outbox: PathLike,
        *,
        device: str | None = None,
        token: str | None = None,
        link: str | Allowance | None = None,
        max_bytes: int | None = None,
        listen: bool = True,
        scene: Scene | None = None,
        wait_s: float = 5.0,
        patience_s: float = 600.0,
        on_wait: Callable[[Outcome, float], None] = lambda outcome, seconds: None,
    ) -> None:
        self._camera, self._listen, self._scene = camera, listen, scene
        self._patience_s, self._kit = patience_s, camera.kit_id if camera else None
        self._on_wait, self._told_of = on_wait, 0.0
        usual = DEFAULT_BYTES if camera else DEFAULT_PICTURE_BYTES
        self._max_bytes = usual if max_bytes is None else max_bytes
        if not 1 <= self._max_bytes <= MAX_PICTURE_BYTES:
            raise SettingsError(f"a query is 1 to {MAX_PICTURE_BYTES} bytes, not {max_bytes}")
        self._allowance = Allowance.of(link) if isinstance(link, str) else link or Allowance()
        self._polls = listen and not (link or callable(to))
        caller = Caller(
            check_name(device or socket.gethostname()), self._kit, token, listen, wait_s
        )
        self._carrier = open_carrier(to, caller)
        try:
            self._outbox = Outbox(Path(outbox), create=True)
        except BaseException:
            self._carrier.close()
            raise
        self.held_until = 0.0
        """When the link's limits next allow a packet, if they stopped the last `flush`."""

    @property
    def waiting(self) -> int:
        """How many queries and pictures are still to be sent."""
        return self._outbox.waiting

    def send(
        self, photo: Photo, box: Box | None = None, captured_at: float | None = None
    ) -> Outcome:
        """Queue a photo, send all that is queued, and return what became of this one.

        If this raises OSError, the photo is still queued.
        """
        shot = shot_of(photo)
        query = self._queue(shot._replace(captured_at=captured_at or shot.captured_at), box)
        if query is None:
            return Outcome(shot.name, "empty")
        return dict(self._flush(self._patience_s)).get(query.id, Outcome(shot.name, "queued"))

    def queue(self, photo: Photo, box: Box | None = None) -> bool:
        """Keep a photo to be sent. Return False if it shows nothing, or nothing new."""
        return self._queue(shot_of(photo), box) is not None

    def flush(self) -> Iterator[Outcome]:
        """Send what is queued, oldest first, as far as the link's limits allow."""
        return (outcome for _, outcome in self._flush(self._patience_s))

    def poll(self) -> None:
        """Ask whether a picture is wanted, where that costs no airtime. `flush` then sends it."""
        if self._polls:
            self._read(self._carrier(b""))

    def run(self, shots: Iterable[Shot | None]) -> Iterator[Outcome]:
        """Queue and send for as long as `shots` lasts, through bad photos and outages."""
        retry_at = poll_at = 0.0
        for shot in shots:
            if shot and not (shot.signature and self._outbox.has_seen(shot.signature)):
                try:
                    self._queue(shot, None)
                except PhotoError as error:
                    log.warning("skipped %s", error)
            if time.monotonic() < retry_at:
                continue
            try:
                if time.monotonic() >= poll_at:
                    poll_at = time.monotonic() + _POLL_S
                    self.poll()
                yield from (outcome for _, outcome in self._flush(0))
            except (OSError, BusyError) as error:
                log.warning("%s; %d queued", error, self.waiting)
                retry_at = time.monotonic() + _RETRY_S

    def close(self) -> None:
        """Close the connection and the outbox."""
        self._carrier.close()
        self._outbox.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _queue(self, shot: Shot, box: Box | None) -> Query | None:
        picture, query = photos.load(shot.photo, box), None
        if self._scene and box is None and (box := self._scene.change(picture)):
            picture = photos.load(picture, box)
        if box is not None or not self._scene:
            jpeg = photos.to_jpeg(picture, _KEPT_SIDE_PX, _KEPT_QUALITY)
            name = shot.name.encode(errors="backslashreplace").decode()
            query = Query(name, shot.captured_at, jpeg, box is not None, None, b"")
            self._encode(query, picture)
        with self._outbox.transaction():
            if shot.signature:
                self._outbox.see(shot.signature)
            if query and query.message:
                self._outbox.put(query)
                return query
        return None

    def _encode(self, query: Query, picture: photos.Pixels) -> None:
        query.kit, query.is_picture = self._kit, self._camera is None
        query.number, query.sent, query.gap_end = None, 0, 0
        if self._camera:
            whole = (0, 0, *picture.shape[1::-1]) if query.framed else None
            query.message = self._camera.encode(picture, self._max_bytes, whole)
        else:
            query.message = photos.to_jpeg_within(picture, self._max_bytes)

    def _flush(self, patience_s: float) -> Iterator[tuple[int | None, Outcome]]:
        self.held_until = 0.0
        while query := self._outbox.first():
            with self._outbox.transaction():
                if query.kit != self._kit and not query.asked_for:
                    self._encode(query, photos.load(query.jpeg))
                if query.number is None:
                    query.number = self._outbox.next_number()
                self._outbox.save("queries", query)
            if not (query.message or query.asked_for):  # The new kit makes nothing of it.
                self._outbox.finish(query)
                yield query.id, Outcome(query.name, "empty")
            yield from self._exchange(query, patience_s)
            if not query.done:
                return

    def _exchange(self, query: Query, patience_s: float) -> Iterator[tuple[int | None, Outcome]]:
        """Send one query until it is done or held, and yield each outcome that is learnt."""
        while not query.done:
            piece = self._slice(query, query.gap or range(query.sent, self._next_stop(query)))
            if not self._await_turn(query, len(frame := piece.packed()), patience_s):
                return
            packet = self._carry(frame)
            query.sent = max(query.sent, piece.offset + len(piece.data))
            query.gap_start += len(piece.data)
            query.packets, query.bytes = query.packets + 1, query.bytes + len(frame)
            query.airtime_s += self._allowance.airtime_s(len(frame))
            reply, size = self._read(packet), len(packet or b"")
            late, own = (None, reply) if reply and _is_about(reply, query) else (reply, None)
            if own:
                self._count_downlink(query, own, size)
                self._repair(query, own.gap)
            told = own and (own.answers or own.verb is Verb.HAS_PICTURE)
            if told or (query.sent >= len(query.message) and not query.gap):
                self._outbox.finish(query)
            else:
                self._outbox.save("queries", query)
            # LoRaWAN often hands a downlink over only after the next uplink.
            earlier = self._outbox.numbered(late.number) if late and late.answers else None
            if late and earlier and earlier.done and not earlier.answered:
                self._count_downlink(earlier, late, size)
                self._outbox.save("queries", earlier)
                yield earlier.id, _outcome(earlier, late)
            if query.done and not query.asked_for:
                yield query.id, _outcome(query, own)

    def _repair(self, query: Query, gap: range) -> None:
        """Send lost bytes next, but not for ever."""
        most = _MOST_REPAIRS + len(query.message) // self._allowance.packet_bytes // 2
        if gap and not query.gap and query.repairs < most:
            query.gap_start, query.gap_end = gap.start, min(gap.stop, query.sent)
            query.repairs += 1

    def _next_stop(self, query: Query) -> int:
        stops = self._listen and self._camera and self._camera.stops_early and not query.is_picture
        return next((s for s in STEPS if stops and s > query.sent), len(query.message))

    def _slice(self, query: Query, wanted: range) -> Slice:
        """Return as much of the `wanted` bytes as fits a packet. The first tells the age."""
        length, age_s = len(query.message), int(time.time() - query.captured_at)
        dated = not query.asked_for and age_s >= _LEAST_AGE_S
        head = Slice(query.number or 0, wanted.start, b"", self._listen, picture=query.is_picture)
        end = min(wanted.stop, length, wanted.start + self._room(head))
        # So does the last, if the first could not be asked for again.
        if dated and (not wanted.start or (end == length and not self._listen)):
            head = replace(head, age_s=age_s)
            end = min(end, wanted.start + self._room(head))
        return replace(head, data=query.message[wanted.start : end], ends=end == length)

    def _room(self, head: Slice) -> int:
        return self._allowance.packet_bytes - len(head.packed())

    def _await_turn(self, query: Query, size: int, patience_s: float) -> bool:
        if not self._allowance.limited:
            return True
        now = time.time()
        free_at = self._allowance.free_at(size, self._outbox.spent(now))
        # `run` has no patience: it takes photos meanwhile, and asks again after each.
        sits_through = free_at - now <= patience_s or not patience_s
        if sits_through and free_at - now >= _LEAST_TOLD_S and free_at != self._told_of:
            self._told_of = free_at
            self._on_wait(replace(_outcome(query, None), status="queued"), free_at - now)
        if free_at - now > patience_s:
            self.held_until = free_at
            return False
        time.sleep(max(free_at - now, 0))
        self._outbox.spend(max(free_at, now), self._allowance.airtime_s(size))
        return True

    def _carry(self, frame: bytes) -> bytes | None:
        for _ in range(_MOST_BUSY_PAUSES * (not self._allowance.limited)):
            try:
                return self._carrier(frame)
            except BusyError:
                time.sleep(_BUSY_PAUSE_S)
        return self._carrier(frame)

    def _read(self, packet: bytes | None) -> Reply | None:
        """Read a downlink, and queue any picture that it asks for."""
        if packet and self._listen:
            with suppress(MessageError):  # The network may carry other programs' downlinks too.
                reply = Reply.read(packet)
                if reply.wanted:
                    self._queue_picture(*reply.wanted)
                return reply
        return None

    def _count_downlink(self, query: Query, reply: Reply, size: int) -> None:
        query.downlinks, query.answered = query.downlinks + 1, reply.answers
        query.downlink_airtime_s += self._allowance.downlink_airtime_s(size)

    def _queue_picture(self, number: int, max_bytes: int) -> None:
        """Queue the picture of an earlier query; an empty one if that has been forgotten."""
        earlier = self._outbox.numbered(number, asked_for=True)
        if earlier and not earlier.done:
            return
        of, jpeg = self._outbox.numbered(number), b""
        if of:
            jpeg = photos.to_jpeg_within(
                photos.load(of.jpeg), max(max_bytes, photos.LEAST_JPEG_BYTES)
            )
        self._outbox.put(Query("", 0, b"", False, None, jpeg, True, asked_for=True, number=number))


def _is_about(reply: Reply, query: Query) -> bool:
    of_picture = reply.verb in (Verb.MORE_PICTURE, Verb.HAS_PICTURE)
    same = (reply.number, of_picture) == (query.number, bool(query.asked_for))
    return same and reply.verb is not Verb.NOTHING


def _outcome(query: Query, reply: Reply | None) -> Outcome:
    cost = query.packets, query.bytes, query.airtime_s, query.downlinks, query.downlink_airtime_s
    if reply and reply.answers:
        return Outcome(query.name, "answered", reply.label, reply.confidence, *cost)
    return Outcome(query.name, "sent", None, None, *cost)
