"""How right a task's findings are over a set of photos: IoU of masks, and COCO's mAP of boxes."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any, Self

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from airglance.core.files import Array
from airglance.offload.classes import VOID
from airglance.offload.findings import Box, Findings

METRICS = ("iou", "map50", "map")


class Tally:
    """Findings so far, beside what they should have been."""

    def __init__(self) -> None:
        self._overlaps = np.zeros((2, VOID + 1), np.int64)
        self._boxes: list[tuple[Sequence[Box], Sequence[Box]]] = []

    @classmethod
    def of(cls, overlaps: list[list[int]], boxes: list[list[list[list[Any]]]]) -> Self:
        """Read what `tolist` gave."""
        tally = cls()
        tally._overlaps += overlaps
        tally._boxes = [
            ([Box(*b) for b in found], [Box(*b) for b in true]) for found, true in boxes
        ]
        return tally

    def tolist(self) -> list[Any]:
        """Return what JSON can hold."""
        return [self._overlaps.tolist(), self._boxes]

    def join(self, other: "Tally") -> None:
        """Count the other's photos too."""
        self._overlaps += other._overlaps
        self._boxes += other._boxes

    def add(self, found: Findings, truth: Findings) -> float | None:
        """Count one photo. Return its own IoU, if it has masks."""
        if found.boxes is not None and truth.boxes is not None:
            self._boxes.append((found.boxes, truth.boxes))
        if found.mask is None or truth.mask is None:
            return None
        known = truth.mask != VOID
        given, wanted = found.mask[known], truth.mask[known]
        both, *each = (_counts(values) for values in (given[given == wanted], given, wanted))
        own = np.stack([both, each[0] + each[1] - both])
        self._overlaps += own
        return _mean_iou(own)

    def scores(self) -> dict[str, float | None]:
        """Return each of `METRICS`; None where nothing was there to find."""
        return dict(zip(METRICS, (_mean_iou(self._overlaps), *self._precisions()), strict=True))

    def _precisions(self) -> tuple[float | None, float | None]:
        labels = sorted({box.label for _, truths in self._boxes for box in truths})
        if not labels:
            return None, None
        sets = (self._coco([pair[side] for pair in self._boxes], labels) for side in (1, 0))
        with redirect_stdout(io.StringIO()):
            judge = COCOeval(*sets, "bbox")
            judge.evaluate()
            judge.accumulate()
            judge.summarize()
        return (
            (float(judge.stats[1]), float(judge.stats[0])) if judge.stats[0] >= 0 else (None, None)
        )

    @staticmethod
    def _coco(photos: list[Sequence[Box]], labels: list[str]) -> Any:
        numbers = {label: number for number, label in enumerate(labels)}
        placed = [
            (n, box) for n, boxes in enumerate(photos) for box in boxes if box.label in numbers
        ]
        notes = []
        for serial, (photo, box) in enumerate(placed, 1):
            width, height = box.right - box.left, box.bottom - box.top
            notes.append(
                {"id": serial, "image_id": photo, "category_id": numbers[box.label]}
                | {"bbox": [box.left, box.top, width, height], "area": width * height}
                | {"score": box.score, "iscrowd": int(box.crowd)}
            )
        coco = COCO()
        coco.dataset = {
            "images": [{"id": number} for number in range(len(photos))],
            "categories": [{"id": number} for number in numbers.values()],
            "annotations": notes,
        }
        coco.createIndex()
        return coco


def _counts(values: Array) -> Array:
    return np.bincount(values, minlength=VOID + 1)


def _mean_iou(overlaps: Array) -> float | None:
    both, either = overlaps[:, overlaps[1] > 0]
    return float((both / either).mean()) if len(either) else None
