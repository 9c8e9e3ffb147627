"""One way of sending, photo after photo: its airtime so far, and each restorer's scores."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, NamedTuple

from numpy.random import default_rng

from airglance.core.photos import Pixels
from airglance.features.frames import resized
from airglance.links.nr.uplink import Uplink
from airglance.offload.contract import Allowance, Received, Restorer
from airglance.offload.findings import Findings
from airglance.offload.restorers.networks import Soft
from airglance.offload.senders.patches import Patches
from airglance.offload.senders.raw import Raw
from airglance.study.asking import Row
from airglance.study.offloading import likeness
from airglance.study.offloading.plan import Offloading, Way, state_of
from airglance.study.offloading.scores import Tally

BESIDE = "raw at equal airtime"
# However much one photo overruns, each later one keeps this share of the mean airtime.
_KEPT = 0.7
_MEANS = ("mse", "ssim", "ms_ssim", "lost", "slots", "bytes", "symbols", "airtime_s", "elapsed_s")


class Subject(NamedTuple):
    """A photo, with what the task should find in it."""

    name: str
    pixels: Pixels
    truth: Findings
    number: int
    later: int
    """How many photos come after it."""


class Outcome(NamedTuple):
    """One photo, sent one way and restored by one restorer."""

    column: "Column"
    row: Row
    received: Pixels
    restored: Pixels
    found: Findings


@dataclass(eq=False)
class Column:
    """One restorer's results on one lane."""

    names: Row
    restorer: Restorer
    sweeps: tuple[str, ...]
    rows: list[Row] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)

    def summary(self) -> Row:
        """Return the means over the photos, with PSNR from their pooled error."""
        means = {name: _mean(self.rows, name) for name in (*_MEANS, "restore_ms")}
        pooled = {"photos": len(self.rows), "psnr_db": likeness.psnr_db(means["mse"] or 0)}
        worst = {"longest_s": max(row["elapsed_s"] for row in self.rows)}
        return self.names | pooled | self.tally.scores() | means | worst


class Lane:
    """The default sender's lane also sends raw pixels, in the airtime that each photo took."""

    def __init__(self, way: Way, plan: Offloading) -> None:
        self._plan, self._camera, self._spent = plan, way.sender.over(way.link), 0
        self.columns = [self._column(way, way.sender.spec, each) for each in way.restorers]
        once = way.link.changed(harq=1) if isinstance(way.link, Uplink) else way.link
        self._raw = Raw().over(once) if isinstance(way.sender, Patches) else None
        if self._raw:
            self.columns.append(self._column(way, BESIDE, Soft()))

    def take(self, subject: Subject) -> Iterator[Outcome]:
        """Send one photo. Every lane has the same luck on it."""
        luck, allowance = [self._plan.seed, subject.number], self._allowance(subject)
        received = self._camera.send(subject.pixels, allowance, default_rng(luck))
        self._spent += received.cost.packets
        beside = {}
        if self._raw:
            equal = Allowance(received.cost.packets, deadline_s=allowance.deadline_s)
            raw = self._raw.send(subject.pixels, equal, default_rng(luck))
            outcome = self._judge(self.columns[-1], subject, raw)
            beside = {"raw": {k: v for k, v in outcome.row.items() if k in _BESIDE_FIELDS}}
        for column in self.columns[: len(self.columns) - bool(self._raw)]:
            own = self._judge(column, subject, received)
            own.row.update(beside)
            yield own
        if self._raw:
            yield outcome

    def _allowance(self, subject: Subject) -> Allowance:
        """The photos together never take more than `slots` each."""
        plan, later = self._plan, subject.later
        deadline_s = plan.deadline_ms and plan.deadline_ms / 1000
        if plan.slots is None:
            return Allowance(deadline_s=deadline_s, symbols_a_pixel=plan.symbols_a_pixel)
        left = plan.slots * (subject.number + 1 + later) - self._spent
        most = math.floor(left - max(_KEPT * plan.slots, 1) * later + 1e-9)
        return Allowance(left / (1 + later), most, later, deadline_s)

    def _column(self, way: Way, sender: str, restorer: Restorer) -> Column:
        names = {"link": way.link.name, **state_of(way.link)}
        return Column(names | {"sender": sender, "restorer": restorer.spec}, restorer, way.sweeps)

    def _judge(self, column: Column, subject: Subject, received: Received) -> Outcome:
        photo, cost, started = subject.pixels, received.cost, time.perf_counter()
        restored = column.restorer.restore(received)
        restore_ms = 1000 * (time.perf_counter() - started)
        restored = resized(restored, *photo.shape[1::-1])
        found, error = self._plan.opened_task.find(restored), likeness.mse(photo, restored)
        row = {
            "photo": subject.name,
            **column.names,
            "mse": error,
            "psnr_db": likeness.psnr_db(error),
            "ssim": likeness.ssim(photo, restored),
            "ms_ssim": likeness.ms_ssim(photo, restored),
            "iou": column.tally.add(found, subject.truth),
            "found": found.labels,
            "lost": received.lost,
            "slots": cost.packets,
            "bytes": cost.bytes,
            "symbols": cost.symbols,
            "airtime_s": cost.airtime_s,
            "elapsed_s": received.elapsed_s,
            "mcs": received.mcs,
            "restore_ms": restore_ms,
        }
        column.rows.append(row)
        return Outcome(column, row, received.pixels, restored, found)


_BESIDE_FIELDS = ("mse", "psnr_db", "ssim", "ms_ssim", "iou", "found", "slots")


def _mean(rows: list[Row], name: str) -> Any:
    values = [row[name] for row in rows if row[name] is not None]
    return fmean(values) if values else None
