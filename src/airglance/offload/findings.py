"""What a task finds in a picture."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self, TypeAlias

import cv2
import numpy as np

from airglance.core.files import Array

Kind: TypeAlias = Literal["masks", "boxes"] | None

LEAST_SCORE = 0.001
SURE_SCORE = 0.5
"""A box of this score is drawn, and stands for a label where there is none."""


class Box(NamedTuple):
    """One object, with its edges in pixels."""

    label: str
    score: float
    left: float
    top: float
    right: float
    bottom: float
    crowd: bool = False
    """Whether a label stands for many objects, as in COCO."""

    def scaled(self, across: float, down: float) -> Self:
        """Return the box in a picture whose sides are so many times longer."""
        return self._replace(
            left=self.left * across,
            top=self.top * down,
            right=self.right * across,
            bottom=self.bottom * down,
        )


@dataclass(frozen=True)
class Findings:
    """A segmenter gives a `mask` of indices into `classes`, and a detector gives `boxes`."""

    classes: tuple[str, ...]
    mask: Array | None = None
    boxes: tuple[Box, ...] | None = None
    """Best first, down to the low scores that mAP needs."""

    @property
    def sure_boxes(self) -> tuple[Box, ...]:
        """The boxes of `SURE_SCORE` or more."""
        return tuple(box for box in self.boxes or () if box.score >= SURE_SCORE)

    def as_truth(self) -> "Findings":
        """Return what stands for labels where there are none."""
        return replace(self, boxes=self.boxes and self.sure_boxes)

    @property
    def labels(self) -> list[str]:
        """What was found: a mask's classes but the first, largest first; or the sure boxes'."""
        if self.mask is None:
            return [box.label for box in self.sure_boxes]
        areas = np.bincount(self.mask.ravel())
        return [self.classes[number] for number in np.argsort(-areas) if number and areas[number]]


def mask_at(mask: Array, width: int, height: int) -> Array:
    """Return a mask at another size."""
    return cv2.resize(mask.astype(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
