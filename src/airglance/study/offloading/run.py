"""`offload`: take photos across a link, restore them, run the task, and write a report."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from airglance.core import photos
from airglance.core.errors import PhotoError, SettingsError
from airglance.core.files import PathLike
from airglance.core.work import Progress, cores, counted, in_parallel, silent
from airglance.offload.contract import MAX_SIDE_PX
from airglance.offload.findings import Findings
from airglance.study.asking import Row
from airglance.study.offloading import labels, pictures, report
from airglance.study.offloading.lanes import BESIDE, Lane, Outcome, Subject
from airglance.study.offloading.outputs import PICTURES, staged
from airglance.study.offloading.plan import Offloading
from airglance.study.offloading.scores import Tally

log = logging.getLogger("airglance")

_ALIKE = 0.95
_STRIP_PHOTOS = 3
# Lanes run side by side as far as they hold no more than this between them.
_PIXELS_AT_ONCE = 8_000_000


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
    """Run a photo or a folder into the folder `output`. `settings` are those of `Offloading`."""
    plan, folder = Offloading(photos=Path(given), **settings), Path(output)
    found = labels.find(given, plan.opened_task.finds)
    if any(photo.path.resolve().is_relative_to((folder / PICTURES).resolve()) for photo in found):
        raise SettingsError(f"the photos lie in {folder / PICTURES}: choose another output")
    lanes, spelt = [Lane(way, plan) for way in plan.ways], report.spelt(plan)
    with staged(folder, spelt, overwrite=overwrite) as scratch:
        run = _Run(plan, lanes, folder, scratch)
        readable = list(run.readable(counted(found, "photos read", len(found), progress)))
        if not readable:
            others = f"; nor can any other in {given} be used" * (len(found) > 1)
            raise PhotoError(run.skipped[0] + others)
        for reason in run.skipped:
            log.warning("skipped %s", reason)
        for subject in counted(run.subjects(readable), "photos sent", len(readable), progress):
            for row in run.take(subject):
                on_photo(row)
        columns = [column for lane in lanes for column in lane.columns]
        rows = [column.summary() for column in columns]
        clean = {"against": "labels" if run.labelled else "the clean photo", **run.clean.scores()}
        report.write(scratch, spelt, columns, rows, clean, run.strip)
    symbols = [row["symbols"] for row in rows]
    if plan.symbols_a_pixel and min(symbols) < _ALIKE * max(symbols):
        log.warning("the senders' numbers of symbols differ: set --symbols-a-pixel to your coder's")
    return Offloaded(rows, clean, run.skipped, folder / "report.html")


class _Run:
    def __init__(self, plan: Offloading, lanes: list[Lane], folder: Path, scratch: Path) -> None:
        self._plan, self._lanes, self._folder, self._scratch = plan, lanes, folder, scratch
        columns = [column for lane in lanes for column in lane.columns]
        names = pictures.folder_names([column.names for column in columns])
        self._homes = {c: Path(PICTURES, n) for c, n in zip(columns, names, strict=True)}
        self.skipped: list[str] = []
        self.clean, self.labelled = Tally(), False
        self._highest_class = 0
        self.strip: list[report.Frame] = []
        self._shown: Findings | None = None

    def readable(self, found: Iterator[labels.Labelled]) -> Iterator[labels.Labelled]:
        """Airtime is shared among the photos that will be sent, so those are counted first."""

        def fault(photo: labels.Labelled) -> tuple[labels.Labelled, int, str]:
            try:
                mask = photo.mask_for(photos.load(photo.path, side_px=MAX_SIDE_PX).shape)
            except PhotoError as error:
                return photo, 0, str(error)
            return photo, labels.highest_class(mask), ""

        for photo, highest, reason in in_parallel(fault, found, min(cores(), 4)):
            self._highest_class = max(self._highest_class, highest)
            if reason:
                self.skipped.append(reason)
            else:
                yield photo

    def subjects(self, found: list[labels.Labelled]) -> Iterator[Subject]:
        """Where no photo has the task's kind of label, its answer on the clean one is the truth."""
        self.labelled = any(photo.mask or photo.boxes for photo in found)
        shown = range(0, len(found), -(-len(found) // _STRIP_PHOTOS))
        for number, photo in enumerate(found):
            pixels = photos.load(photo.path, side_px=MAX_SIDE_PX)
            clean = self._plan.opened_task.find(pixels)
            if not number:
                labels.check(found, self._highest_class, clean.classes)
            truth = photo.truth_for(pixels.shape) if self.labelled else clean.as_truth()
            self.clean.add(clean, truth)
            self._shown = clean if number in shown else None
            yield Subject(photo.name, pixels, truth, number, len(found) - 1 - number)

    def take(self, subject: Subject) -> Iterator[Row]:
        """Yield the photo's rows. Raw pixels at equal airtime are within the default sender's."""

        def through(lane: Lane) -> tuple[list[Row], list[report.Frame]]:
            rows, frames = [], []
            for outcome in lane.take(subject):
                self._save(subject, outcome)
                rows += [outcome.row] * (outcome.row["sender"] != BESIDE)
                frames += [report.Frame.of(subject, self._shown, outcome)] if self._shown else []
            return rows, frames

        threads = min(max(3 * _PIXELS_AT_ONCE // subject.pixels.size, 1), cores())
        for rows, frames in in_parallel(through, self._lanes, threads):
            self.strip += frames
            yield from rows

    def _save(self, subject: Subject, outcome: Outcome) -> None:
        if self._plan.pictures:
            stem = self._homes[outcome.column] / subject.name
            pictures.save(self._scratch / stem, outcome.restored, outcome.found)
            outcome.row["picture"] = f"{self._folder / stem}.png"
