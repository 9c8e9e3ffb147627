"""The server's half of an exchange: an uplink is stored, searched and replied to in one step."""

import json
import logging
import time
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace

from airglance.core.errors import MessageError, SettingsError, StorageError
from airglance.core.photos import LEAST_JPEG_BYTES, is_jpeg
from airglance.links.duty import DAY_S
from airglance.links.exchange import MAX_PICTURE_BYTES, Reply, Slice, Verb
from airglance.server.answers import Ahead, Answers
from airglance.server.bare import is_bare
from airglance.server.journal import Journal
from airglance.server.limits import PHOTO_FRAMES, Rates
from airglance.server.live import LiveIndex
from airglance.server.metrics import Metrics
from airglance.server.networks.contract import Network, Uplink
from airglance.server.parcels import Parcel, Piece, gaps, keep, parcel_for
from airglance.server.post import Post
from airglance.server.records import DeviceRow, Sighting, SightingRow
from airglance.server.repeats import is_repeat

_REPLY_LASTS_S = 120
# A queued answer may reach the camera only after its next packet, so that one earns no repeat.
_PACKETS_TO_A_REPEAT = 3
# A clock that says an earlier time than this was never set.
_YEAR_2020 = 1_577_836_800
# No kit's message is this long, and hardly any JPEG is shorter.
_LIKELY_PICTURE_BYTES = 500
_NO_KIT_ON_PORT = (
    "no kit of this index is on port {}, so the camera may hold an old one: give it today's kit, "
    "or if its port is fixed, set the device's `kit`"
)

log = logging.getLogger("airglance")


@dataclass
class Arrival:
    """A packet on its way into the journal."""

    network: Network
    uplink: Uplink
    piece: Piece | None = None
    fault: str | None = None
    """Why it is no frame, unless it is one or is empty."""
    ahead: Ahead | None = None
    reply: Future[bytes | None] = field(default_factory=Future)


class Station:
    """Threads may share it. Nothing is replied to before it is on the disk."""

    def __init__(
        self,
        live: LiveIndex,
        journal: Journal,
        answers: Answers,
        post: Post,
        rates: Rates,
        metrics: Metrics,
    ) -> None:
        self._live, self._journal, self._answers = live, journal, answers
        self._post, self._rates, self._metrics = post, rates, metrics
        self._ports_warned_of: set[int | None] = set()

    def receive(self, network: Network, uplink: Uplink) -> bytes | None:
        """Take one packet. Return the reply if it is not queued with the network."""
        self.store([arrival := self.admit(network, uplink)])
        return arrival.reply.result()

    def admit(self, network: Network, uplink: Uplink) -> Arrival:
        """Read a packet, and count it against its device's rate. It waits for no file."""
        arrival = Arrival(network, uplink)
        try:
            arrival.piece = Piece.read(uplink.frame) if uplink.frame else None
        except MessageError as error:
            arrival.fault = str(error)
        if not network.paced:
            part = arrival.piece and arrival.piece.slice
            heavy = part and part.ends and (part.picture or is_jpeg(part.data))
            self._rates.charge(uplink.device, PHOTO_FRAMES if heavy else 1)
        return arrival

    def store(self, arrivals: Sequence[Arrival]) -> None:
        """Take packets in one transaction, and only then give each its `reply` or its error."""
        taken: list[tuple[Arrival, bytes | None]] = []
        arrivals = [one for one in arrivals if one.reply.set_running_or_notify_cancel()]
        try:
            with self._journal.transaction():
                for arrival in arrivals:
                    try:
                        with self._journal.savepoint():
                            payload = self._store(arrival)
                        taken.append((arrival, payload))
                    except StorageError:
                        raise  # SQLite may have undone the others too.
                    except Exception as error:
                        arrival.reply.set_exception(error)
        except Exception as error:
            for arrival in arrivals:
                if not arrival.reply.done():
                    arrival.reply.set_exception(error)
        else:
            for arrival, payload in taken:
                arrival.reply.set_result(None if arrival.uplink.address else payload)

    def ask_for_picture(
        self, sighting: int, max_bytes: int, networks: dict[str, Network]
    ) -> Sighting:
        """Have a sighting's camera send a JPEG of it, as soon as it next listens."""
        if not LEAST_JPEG_BYTES <= max_bytes <= MAX_PICTURE_BYTES:
            raise SettingsError(f"a picture is {LEAST_JPEG_BYTES} to {MAX_PICTURE_BYTES} bytes")
        with self._journal.transaction():
            row = self._journal.sighting(sighting)
            device = self._journal.device(row.device)
            if row.picture in ("coming", "here"):
                return row.shown()
            if not (row.picture_bytes and device.listens):
                raise MessageError(f"{row.device} does not listen, so it cannot be asked")
            if self._journal.latest(row.device, row.number) != row:
                raise MessageError(f"{row.device} has sent too much since to have that picture")
            row.picture, row.picture_bytes = "asked", max_bytes
            self._answers.save(row)
            if device.address and (network := networks.get(device.network or "")):
                uplink = Uplink(device.name, b"", address=device.address)
                self._say(network, uplink, device, Reply(Verb.NOTHING, 0), time.time(), DAY_S)
                self._journal.save("devices", device)
        return row.shown()

    def _store(self, arrival: Arrival) -> bytes | None:
        network, uplink, piece = arrival.network, arrival.uplink, arrival.piece
        now, journal = time.time(), self._journal
        if uplink.kit and not network.paced:
            self._live.index.kit(uplink.kit)  # If it is refused, the camera keeps its query.
        device, session = journal.device(uplink.device), f"{network.name} {uplink.session}"
        parcel = piece and parcel_for(journal, device.name, session, piece, now)
        joins = bool(parcel and parcel.id)
        if is_repeat(journal, network, uplink, piece, joins=joins, now=now):
            self._metrics.uplinks.labels(network.name, "repeated").inc()
            return None
        kit = uplink.kit or self._live.kit_on(uplink.port) or device.kit
        in_doubt = uplink.frame and not (network.direct or joins)
        if in_doubt and is_bare(self._live, journal, device.name, uplink.frame, piece, kit):
            piece, arrival.ahead = Piece.bare(uplink.frame, uplink.counter), None
            parcel = parcel_for(journal, device.name, session, piece, now)
        if arrival.fault and not piece:
            self._metrics.uplinks.labels(network.name, "malformed").inc()
            raise MessageError(f"{arrival.fault}; a bare message needs a frame around it")
        device.network, device.address, device.heard_at = network.name, uplink.address, now
        device.packets, device.bytes = device.packets + 1, device.bytes + len(uplink.frame)
        if piece and parcel:
            payload = self._take(arrival, device, piece, parcel, kit, now)
        else:
            payload = self._say(network, uplink, device, Reply(Verb.NOTHING, 0), now)
        journal.save("devices", device)
        self._metrics.uplinks.labels(network.name, "taken").inc()
        self._metrics.uplink_bytes.labels(network.name).inc(len(uplink.frame))
        return payload

    def _take(
        self,
        arrival: Arrival,
        device: DeviceRow,
        piece: Piece,
        parcel: Parcel,
        kit: str | None,
        now: float,
    ) -> bytes | None:
        network, uplink, part = arrival.network, arrival.uplink, piece.slice
        at = uplink.at if uplink.at and uplink.at > _YEAR_2020 else now
        row = self._sighting_of(parcel, piece, network, min(at, now))
        news = parcel.take(part)
        if row.problem == _NO_KIT_ON_PORT.format(uplink.port):
            row.problem = None  # It is only a hint, and must hold back no reply.
        parcel.heard_at = row.heard_at = now
        if not parcel.asked_for:
            row.captured_at = min(row.captured_at, at - part.age_s)
            row.packets, row.bytes = row.packets + 1, row.bytes + len(uplink.frame)
            row.given_kit = row.given_kit or kit
        if part.picture or (piece.plain and is_jpeg(parcel.data)):
            if row.picture != "here":
                self._read_picture(row, parcel)
        elif news:
            self._read_message(row, parcel, piece, arrival.ahead)
        payload, reply = None, _reply_to(row, parcel, part, network, plain=bool(piece.plain))
        if parcel.asked_for:
            self._journal.revise(row)  # Whether a picture is still wanted is read from there.
        if part.listens and (reply or network.direct):
            reply = reply or Reply(Verb.NOTHING, 0)
            if payload := self._say(network, uplink, device, reply, now):
                row.downlinks += 1
                row.told_at_packet = row.packets if reply.answers else row.told_at_packet
        self._hint_at_an_old_kit(row, uplink.port)
        self._answers.save(row)
        parcel.sighting = row.id
        keep(self._journal, parcel)
        return payload

    def _hint_at_an_old_kit(self, row: SightingRow, port: int | None) -> None:
        """A camera may use any fixed port, so only a message that names nothing casts doubt."""
        unexplained = row.matches != "[]" and not (row.label or row.problem or row.given_kit)
        if unexplained and self._live.lacks_kit_on(port):
            row.problem = _NO_KIT_ON_PORT.format(port)
            if port not in self._ports_warned_of:
                self._ports_warned_of.add(port)
                log.warning("%s: %s", row.device, row.problem)

    def _sighting_of(
        self, parcel: Parcel, piece: Piece, network: Network, at: float
    ) -> SightingRow:
        """Return the sighting that a parcel is of, or is the picture of, or else a new one."""
        if parcel.sighting is not None:
            return self._journal.sighting(parcel.sighting)
        part, earlier = piece.slice, self._journal.latest(parcel.device, piece.slice.number)
        if earlier and earlier.picture != "none":
            if part.picture and earlier.picture_bytes:
                parcel.asked_for = True
                return earlier
            if earlier.picture == "asked":
                # The camera's count has come round: under that number it now has another photo.
                earlier.picture = "gone"
                self._answers.save(earlier)
        row = SightingRow(parcel.device, network.name, part.number, at, at, parcel.heard_at)
        if part.listens and not (piece.plain or part.picture):
            row.picture_bytes = LEAST_JPEG_BYTES
        return row

    def _read_picture(self, row: SightingRow, parcel: Parcel) -> None:
        row.picture = "coming" if not parcel.complete else "here" if parcel.data else "gone"
        if not parcel.asked_for:
            row.message, row.held, row.ended, row.label, row.state = b"", b"", False, None, "open"
            if parcel.complete:
                self._answers.read_picture(row, parcel.data)
        if row.picture == "here":
            self._journal.revise(row)
            self._journal.run("REPLACE INTO pictures VALUES (?, ?)", row.id, parcel.data)

    def _read_message(
        self, row: SightingRow, parcel: Parcel, piece: Piece, ahead: Ahead | None
    ) -> None:
        row.message, row.held, row.ended = parcel.data, parcel.held, parcel.length is not None
        # Until its first part comes, a long message in plain frames may be a picture's middle.
        short = row.ended and len(row.message) < _LIKELY_PICTURE_BYTES
        if piece.plain and not (row.held.startswith(b"\1") or short):
            row.ended = False
            return
        only = parcel.complete and parcel.sighting is None
        stops = piece.slice.listens and not piece.plain
        self._answers.refine(row, only=only, last=parcel.complete, stops=stops, ahead=ahead)

    def _say(
        self,
        network: Network,
        uplink: Uplink,
        device: DeviceRow,
        reply: Reply,
        now: float,
        lasts_s: float = _REPLY_LASTS_S,
    ) -> bytes | None:
        """Count a reply and queue it, if the device can have it. Return what is sent."""
        reply = replace(reply, wanted=self._journal.wanted(device.name))
        room = min(uplink.reply_bytes or network.reply_bytes, network.reply_bytes)
        payload = reply.packed(room)
        if not device.listens or not (network.direct or uplink.address) or len(payload) > room:
            return None
        if reply.verb is Verb.NOTHING and not (reply.wanted or network.direct):
            return None
        if not self._journal.take_downlink(device.name, network.downlinks_a_day, now):
            self._metrics.downlinks.labels(network.name, "over_limit").inc()
            return None
        if uplink.address:
            self._post.put(
                network.name, json.dumps([uplink.address, payload.hex()]).encode(), lasts_s
            )
        device.downlinks += 1
        device.downlink_bytes += len(payload)
        self._metrics.downlinks.labels(network.name, "sent").inc()
        self._metrics.downlink_bytes.labels(network.name).inc(len(payload))
        return payload


def _reply_to(
    row: SightingRow, parcel: Parcel, part: Slice, network: Network, *, plain: bool
) -> Reply | None:
    """Choose what to tell the camera. None where silence will do, and costs less."""
    if parcel.asked_for and parcel.complete:
        return Reply(Verb.HAS_PICTURE, row.number) if network.direct else None
    if row.state == "final" and not parcel.asked_for:
        told = row.told_at_packet and row.packets - row.told_at_packet < _PACKETS_TO_A_REPEAT
        if row.problem or (told and not network.direct):
            return None
        verb = Verb.NAMED if row.label else Verb.NO_MATCH
        return Reply(verb, row.number, row.label, row.confidence)
    gap = next(iter(gaps(parcel.held)), range(0))
    if not network.direct:
        # A picture is of use only whole, so what it lost is asked for once the rest is here.
        repair = gap and (not part.picture or parcel.length is not None)
        if plain or not (repair or (network.downlinks_a_day is None and not part.picture)):
            return None
    return Reply(Verb.MORE_PICTURE if parcel.asked_for else Verb.MORE, row.number, gap=gap)
