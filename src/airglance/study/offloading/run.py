"""`offload`: take photos across a link, restore them, run the task, and write a report."""

import hashlib
import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from airglance.core.errors import PhotoError, SettingsError
from airglance.core.files import PathLike
from airglance.core.photos import Pixels
from airglance.core.settings import Settings
from airglance.core.work import Progress, silent, spread
from airglance.offload.contract import Received
from airglance.study.asking import Row
from airglance.study.cache import Cache, Key, hash_of, sources_of
from airglance.study.offloading import labels, pictures, report
from airglance.study.offloading.lanes import Lanes, Ledger, Leg, Passage, Subject
from airglance.study.offloading.outcomes import Column, unpacked
from airglance.study.offloading.outputs import PICTURES, claim, staged, unfinished
from airglance.study.offloading.plan import BESIDE, Offloading
from airglance.study.offloading.subjects import Subjects

log = logging.getLogger("airglance")

_ALIKE = 0.95
# Photos are under way side by side as far as they hold no more than this between them.
_PIXELS_AT_ONCE = 8_000_000
_LEG_PHOTOS = 8
_RESUMED = "carrying on from where the last run stopped"
_AFRESH = "starting afresh: the photos, models or code may differ from the stopped run's"
_BESIDE_FIELDS = (
    "mse",
    "psnr_db",
    "ssim",
    "ms_ssim",
    "iou",
    "found",
    "slots",
    "mcs",
    "modulation",
    "code_rate",
)


@dataclass(frozen=True)
class Offloaded:
    """What a study found."""

    rows: list[Row]
    """One for each state of the link, sender and restorer."""
    clean: Row
    """The task's scores with no link, and whether they are against `labels` or by agreement."""
    skipped: list[str]
    """Why each photo that could not be read was left out."""
    path: Path


def offload(
    given: PathLike,
    output: PathLike,
    *,
    overwrite: bool = False,
    progress: Progress = silent,
    on_photo: Callable[[Row], None] = lambda row: None,
    **settings: Any,
) -> Offloaded:
    """Run a photo or a folder into the folder `output`. `settings` are those of `Offloading`.

    If this is stopped, the same call carries on.
    """
    plan, folder = Offloading(photos=Path(given), **settings), Path(output)
    lanes, spelt = Lanes(plan), report.spelt(plan)
    found = labels.find(given, lanes.task.finds)
    if any(photo.path.resolve().is_relative_to((folder / PICTURES).resolve()) for photo in found):
        raise SettingsError(f"the photos lie in {folder / PICTURES}: choose another output")
    with (
        staged(folder, spelt, overwrite=overwrite) as scratch,
        unfinished(folder, spelt, overwrite=overwrite) as store,
    ):
        subjects = Subjects(found, lanes.task, plan.repeats)
        if plan.slots:
            subjects.sift(progress)
        run = _Run(lanes, subjects, folder, scratch)
        for row in run.rows(store, hash_of(spelt, _sources(lanes)), progress):
            on_photo(row)
            claim(store, spelt)
        columns = [column for own in run.columns for column in own]
        if not columns[0].rows:
            others = f"; nor can any other in {given} be used" * (len(found) > 1)
            raise PhotoError(subjects.skipped[0] + others)
        rows = [column.summary() for column in columns]
        against = "labels" if subjects.labelled else "the clean photo"
        clean = {"against": against, **subjects.clean.scores()}
        report.write(scratch, spelt, columns, rows, clean, run.strip)
    symbols = [row["symbols"] for row in rows]
    if plan.symbols_a_pixel and min(symbols) < _ALIKE * max(symbols):
        log.warning("the senders' numbers of symbols differ: set --symbols-a-pixel to your coder's")
    return Offloaded(rows, clean, subjects.skipped, folder / "report.html")


class _Run:
    def __init__(self, lanes: Lanes, subjects: Subjects, folder: Path, scratch: Path) -> None:
        self._lanes, self._subjects, self._folder, self._scratch = lanes, subjects, folder, scratch
        self.columns = [[Column(n, lane.way.sweeps) for n in lane.names] for lane in lanes.lanes]
        columns = [column for own in self.columns for column in own]
        names = pictures.folder_names([column.names for column in columns])
        self._homes = {c: Path(PICTURES, n) for c, n in zip(columns, names, strict=True)}
        self.strip: list[report.Frame] = []

    def rows(self, store: Cache, job: str, progress: Progress) -> Iterator[Row]:
        """Yield each photo's rows. Raw pixels at equal airtime are within the default sender's."""
        waiting: deque[tuple[int, int, list[str]]] = deque()
        total = self._subjects.total
        so_far = hashlib.sha256(f"{job} {total}".encode())

        def jobs() -> Iterator[tuple[Key, Passage]]:
            for passage in self._passages():
                lane, (name, pixels, truth, number, shown, _), _ = passage
                if not lane:  # An outcome may depend on every photo so far.
                    so_far.update(repr((name, pixels.shape, truth.boxes)).encode())
                    for array in (pixels, truth.mask):
                        so_far.update(b"" if array is None else array.tobytes())
                if not (lane or number or store.is_empty()):
                    log.warning(_RESUMED if store.has((so_far.hexdigest(), lane)) else _AFRESH)
                waiting.append((lane, number, shown.labels if shown else []))
                yield (so_far.hexdigest(), lane), passage

        progress("photos sent", 0, total)
        for data in store.each(self._lanes.take, jobs(), lambda p: _share([p.subject.pixels])):
            lane, number, found = waiting.popleft()
            yield from self._kept(self.columns[lane], data, found)
            if lane == len(self.columns) - 1:
                progress("photos sent", number + 1, total)

    def _passages(self) -> Iterator[Passage]:
        """Yield each photo in each lane. One that depends on those before is sent first."""
        lanes, airtime = self._lanes.lanes, self._lanes.airtime
        ledgers = {
            number: Ledger(lane.camera)
            for number, lane in enumerate(lanes)
            if airtime.slots or lane.way.may_remember
        }
        for group in _groups(self._subjects, len(ledgers)):
            photos, count = [(s.number, s.pixels) for s in group], self._subjects.total
            legs = [Leg(ledger, photos, count) for ledger in ledgers.values()]
            sent = spread(airtime.send, legs, share=lambda leg: _share(p for _, p in leg.photos))
            arrived: dict[int, list[Received]] = {}
            for subject in group:
                for lane in range(len(lanes)):
                    if lane in ledgers and lane not in arrived:
                        ledgers[lane], arrived[lane] = next(sent)
                    yield Passage(lane, subject, arrived[lane].pop(0) if lane in arrived else None)
            next(sent, None)

    def _kept(self, columns: list[Column], data: bytes, found: list[str]) -> list[Row]:
        outcomes = unpacked(data)
        for column, (row, tally, files, strip) in zip(columns, outcomes, strict=True):
            if outcomes[-1].row["sender"] == BESIDE != row["sender"]:
                row["raw"] = {k: v for k, v in outcomes[-1].row.items() if k in _BESIDE_FIELDS}
            stem = self._homes[column] / row["photo"]
            for ending, file in files.items():
                (self._scratch / stem).parent.mkdir(parents=True, exist_ok=True)
                Path(f"{self._scratch / stem}{ending}").write_bytes(file)
                row["picture"] = f"{self._folder / stem}.png"
            column.rows.append(row)
            column.tallies.append(tally)
            self.strip += [report.Frame(row, found, *strip)] if strip else []
        return [outcome.row for outcome in outcomes if outcome.row["sender"] != BESIDE]


def _share(photos: Iterable[Pixels]) -> float:
    return float(sum(pixels.size for pixels in photos) / 3 / _PIXELS_AT_ONCE)


def _groups(subjects: Iterable[Subject], lanes: int) -> Iterator[list[Subject]]:
    """Group photos that so many lanes send in one go, as far as all that arrives can be held."""
    group: list[Subject] = []
    for subject in subjects:
        if group and lanes * _share(s.pixels for s in (*group, subject)) > 1:
            yield group
            group = []
        group.append(subject)
        if not lanes or len(group) == _LEG_PHOTOS or lanes * _share([subject.pixels]) > 1 / 2:
            yield group
            group = []
    if group:
        yield group


def _sources(lanes: Lanes) -> list[object]:
    parts: list[Settings] = [lanes.task]
    for lane in lanes.lanes:
        parts += [lane.way.link, lane.way.sender, *lane.restorers]
    return [sources_of(part) for part in {id(part): part for part in parts}.values()]
