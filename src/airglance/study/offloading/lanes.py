"""Taking one photo across one way, restoring and scoring it. A cluster's workers can do this."""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import NamedTuple

from numpy.random import Generator, default_rng

from airglance.core.photos import Pixels
from airglance.core.work import Shared
from airglance.features.frames import resized
from airglance.links.contract import Link
from airglance.links.nr.mcs import MODULATIONS, mcs_table
from airglance.links.nr.uplink import Uplink
from airglance.offload.contract import Allowance, Camera, Received, Restorer, Stopwatch
from airglance.offload.findings import Findings
from airglance.study.asking import Row
from airglance.study.offloading import likeness, pictures
from airglance.study.offloading.outcomes import Outcome, packed
from airglance.study.offloading.plan import BESIDE, Offloading, Way, state_of
from airglance.study.offloading.scores import Tally

# However much one photo overruns, each later one keeps this share of the mean airtime.
_KEPT = 0.7
_ONE_PHOTO = threading.Lock()


class Subject(NamedTuple):
    """A photo, with what the task should find in it."""

    name: str
    pixels: Pixels
    truth: Findings
    number: int
    shown: Findings | None
    """What the task finds in it, if it goes into the report's strip."""
    repeat: int
    """How many times it has been sent before."""


class Passage(NamedTuple):
    """One photo in one lane, with what was `received` of it if it has been sent already."""

    lane: int
    subject: Subject
    received: Received | None


class Ledger(NamedTuple):
    """All that a lane's next photo depends on."""

    camera: Camera
    spent: int = 0
    """Slots so far."""


class Leg(NamedTuple):
    """A few photos to send in turn, each with its number, out of `total`."""

    ledger: Ledger
    photos: Sequence[tuple[int, Pixels]]
    total: int


@dataclass(frozen=True)
class Airtime:
    """What each photo may take, and its luck, which is the same in every lane."""

    slots: float | None
    deadline_s: float | None
    symbols_a_pixel: float | None
    seed: int

    def luck(self, number: int) -> Generator:
        """Return the generator of a photo."""
        return default_rng([self.seed, number])

    def allowance(self, spent: int = 0, number: int = 0, count: int = 1) -> Allowance:
        """The photos together never take more than `slots` each."""
        if self.slots is None:
            return Allowance(deadline_s=self.deadline_s, symbols_a_pixel=self.symbols_a_pixel)
        left, later = self.slots * count - spent, count - 1 - number
        most = math.floor(left - max(_KEPT * self.slots, 1) * later + 1e-9)
        return Allowance(left / (1 + later), most, later, self.deadline_s)

    def send(self, leg: Leg) -> tuple[Ledger, list[Received]]:
        """Return the ledger after the photos, and what arrived of each."""
        (camera, spent), received = leg.ledger, []
        for number, pixels in leg.photos:
            allowance = self.allowance(spent, number, leg.total)
            received.append(camera.send(pixels, allowance, self.luck(number)))
            spent += received[-1].cost.packets
        return Ledger(camera, spent), received


class Lane:
    """A way, with its cameras and the names of its columns of results."""

    def __init__(self, way: Way) -> None:
        self.way, self.camera = way, way.sender.over(way.link)
        senders = [(way.sender.spec, own) for own in way.restorers]
        self.beside = way.beside and way.beside.sender.over(way.beside.link)
        if way.beside:
            senders += [(BESIDE, own) for own in way.beside.restorers]
        self.restorers = [restorer for _, restorer in senders]
        link = {"link": way.link.name, **state_of(way.link)}
        self.names = [link | {"sender": name, "restorer": own.spec} for name, own in senders]


class Lanes(Shared):
    """A study's lanes, with its task."""

    def __init__(self, plan: Offloading) -> None:
        self.lanes, self.task = list(map(Lane, plan.ways)), plan.opened_task
        deadline_s = plan.deadline_ms and plan.deadline_ms / 1000
        self.airtime = Airtime(plan.slots, deadline_s, plan.symbols_a_pixel, plan.seed)
        self._pictures = plan.pictures

    def take(self, passage: Passage) -> bytes:
        """Return the outcome in each of the lane's columns, packed."""
        return packed(list(self._outcomes(self.lanes[passage.lane], *passage[1:])))

    def _outcomes(
        self, lane: Lane, subject: Subject, received: Received | None
    ) -> Iterator[Outcome]:
        airtime, pixels, number = self.airtime, subject.pixels, subject.number
        if received is None:
            with _ONE_PHOTO if lane.way.one_at_a_time else nullcontext():
                received = lane.camera.send(pixels, airtime.allowance(), airtime.luck(number))
        for names, restorer in zip(lane.names, lane.restorers, strict=True):
            arrived, link = received, lane.camera.link
            if lane.beside and names["sender"] == BESIDE:
                equal = Allowance(received.cost.packets, deadline_s=airtime.deadline_s)
                arrived = lane.beside.send(pixels, equal, airtime.luck(number))
                link = lane.beside.link
            yield self._judged(names, link, restorer, subject, arrived)

    def _judged(
        self, names: Row, link: Link, restorer: Restorer, subject: Subject, received: Received
    ) -> Outcome:
        photo, cost = subject.pixels, received.cost
        with (restoring := Stopwatch()).running():
            restored = restorer.restore(received)
        restored, tally = resized(restored, *photo.shape[1::-1]), Tally()
        found, error = self.task.find(restored), likeness.mse(photo, restored)
        row = {
            "photo": subject.name,
            "repeat": subject.repeat,
            **names,
            "mse": error,
            "psnr_db": likeness.psnr_db(error),
            "ssim": likeness.ssim(photo, restored),
            "ms_ssim": likeness.ms_ssim(photo, restored),
            "iou": tally.add(found, subject.truth),
            "found": found.labels,
            "lost": received.lost,
            "slots": cost.packets,
            "bytes": cost.bytes,
            "symbols": cost.symbols,
            "airtime_s": cost.airtime_s,
            "elapsed_s": received.elapsed_s,
            **_coding(link, received),
            "encode_ms": received.encode_s and 1000 * received.encode_s,
            "decode_ms": received.decode_s and 1000 * received.decode_s,
            "restore_ms": 1000 * restoring.seconds,
        }
        stages = (photo, subject.shown), (received.pixels, None), (restored, found)
        strip = [pictures.thumbnail(*stage, like=photo) for stage in stages if subject.shown]
        kept = self._pictures and not subject.repeat
        return Outcome(row, tally, pictures.files(restored, found) if kept else {}, strip)


def _coding(link: Link, received: Received) -> Row:
    """Say how the uplink coded a picture's bytes. Not every modulation and rate has an index."""
    modulation, rate = None, None
    if isinstance(link, Uplink) and received.cost.bytes:
        modulation, rate = link.modulation, link.rate
        if received.mcs is not None:
            order, rate = mcs_table(link.mcs_table)[received.mcs]
            modulation = next(name for name, bits in MODULATIONS.items() if bits == order)
    return {"mcs": received.mcs, "modulation": modulation, "code_rate": rate}
