"""Reading the photos of an offloading study, and what its task finds in each with no link."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from airglance.core.carried import Carried
from airglance.core.errors import PhotoError
from airglance.core.photos import Pixels
from airglance.core.work import Progress, cores, counted, spread
from airglance.offload.contract import MAX_SIDE_PX, Task
from airglance.offload.findings import Findings
from airglance.study.offloading import labels
from airglance.study.offloading.lanes import Subject
from airglance.study.offloading.scores import Tally

log = logging.getLogger("airglance")

_STRIP_PHOTOS, _MOST_THREADS = 3, 4


class Subjects:
    """Where no photo has the task's kind of label, its answer on the clean one is the truth."""

    def __init__(self, found: list[labels.Labelled], task: Task, repeats: int) -> None:
        self.found, self._task, self._repeats = found, task, repeats
        self.labelled = any(photo.mask or photo.boxes for photo in found)
        self.clean = Tally()
        self.skipped: list[str] = []
        self._told = 0

    @property
    def total(self) -> int:
        """How many photos are to be sent, repeats counted."""
        return len(self.found) * self._repeats

    def sift(self, progress: Progress) -> None:
        """Leave out beforehand those that cannot be read, so that the others can be counted."""
        shapes = spread(_shape, (Carried(photo.path) for photo in self.found), _threads())
        read = zip(
            self.found, counted(shapes, "photos read", len(self.found), progress), strict=True
        )
        self.found = [photo for photo, shape in read if self._truth(photo, shape)]

    def __iter__(self) -> Iterator[Subject]:
        """Yield all the photos, and then all again for each repeat."""
        read: list[labels.Labelled] = []
        for photo, subject in self._once(self.found, 0):
            read.append(photo)
            yield subject
        for repeat in range(1, self._repeats):
            yield from (subject for _, subject in self._once(read, repeat))

    def _once(
        self, found: list[labels.Labelled], repeat: int
    ) -> Iterator[tuple[labels.Labelled, Subject]]:
        number = repeat * len(found)
        shown = range(0, len(found), -(-len(found) // _STRIP_PHOTOS) or 1)
        carried = (Carried(photo.path) for photo in found)
        seen = spread(partial(_seen, self._task), carried, _threads())
        for photo, (pixels, clean) in zip(found, seen, strict=True):
            if isinstance(pixels, PhotoError):
                self._truth(photo, pixels)
            elif truth := self._truth(photo, pixels.shape):
                if not number:
                    labels.check(found, max(map(_highest_class, found)), clean.classes)
                truth = truth if self.labelled else clean.as_truth()
                if not repeat:
                    self.clean.add(clean, truth)
                self._tell()
                strip = clean if number in shown else None
                yield photo, Subject(photo.name, pixels, truth, number, strip, repeat)
                number += 1
        if number:
            self._tell()

    def _truth(
        self, photo: labels.Labelled, shape: tuple[int, ...] | PhotoError
    ) -> Findings | None:
        """Return the photo's labels, or note why it is skipped."""
        try:
            if isinstance(shape, PhotoError):
                raise shape
            return photo.truth_for(shape)
        except PhotoError as error:
            self.skipped.append(str(error))
        return None

    def _tell(self) -> None:
        for reason in self.skipped[self._told :]:
            log.warning("skipped %s", reason)
        self._told = len(self.skipped)


def _threads() -> int:
    return min(cores(), _MOST_THREADS)


def _shape(photo: Carried) -> tuple[int, ...] | PhotoError:
    try:
        return photo.load(side_px=MAX_SIDE_PX).shape
    except PhotoError as error:
        return error


def _seen(task: Task, photo: Carried) -> tuple[Pixels | PhotoError, Findings]:
    try:
        pixels = photo.load(side_px=MAX_SIDE_PX)
    except PhotoError as error:
        return error, Findings(())
    return pixels, task.find(pixels)


def _highest_class(photo: labels.Labelled) -> int:
    with suppress(PhotoError):
        return labels.highest_class(photo.mask_values())
    return 0
