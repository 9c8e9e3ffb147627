"""A data set: photos or vectors to fit on, to enrol and to ask about, and what counts as right."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from airglance.core.carried import Carried
from airglance.core.errors import GalleryError
from airglance.core.files import Array
from airglance.core.photos import Pixels


class Shot(NamedTuple):
    """An item's photo and box, as a cluster's worker can load them."""

    photo: Carried
    box: tuple[float, ...] | None

    def load(self) -> Pixels:
        """Return what is within the box."""
        return self.photo.load(self.box)


@dataclass(frozen=True, eq=False)
class Item:
    """A photo's file, or its feature vector."""

    source: Path | Array
    label: str
    camera: str | None = None
    box: tuple[float, ...] | None = None
    right: frozenset[str] | None = None
    """For a query with its own lists: the stems of the right photos, and of those to ignore."""
    junk: frozenset[str] = frozenset()

    @property
    def shot(self) -> Shot:
        """Its photo."""
        return Shot(Carried(self.source), self.box)


@dataclass(frozen=True)
class DataSet:
    """The gallery is kept in order of label. With no `train`, schemes are fitted on the gallery."""

    name: str
    gallery: Sequence[Item]
    queries: Sequence[Item]
    train: Sequence[Item] = ()
    cross_camera: bool = False
    """Whether a query's own camera's photos of its label are ignored."""
    trapezoids: bool = False
    """Whether average precision is Oxford's area under the curve, and not the usual mean."""
    copies: frozenset[Item] = frozenset()
    """Gallery photos that are also queries, which nothing may be fitted on."""
    made_by: str = ""
    """The SHA-256 of the backbone that its vectors came from, where that is known."""
    was_split: bool = False
    """Whether the user gave one lot of photos, which was split at random."""
    notes: tuple[str, ...] = field(default=(), compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "gallery", sorted(self.gallery, key=lambda item: item.label))

    @cached_property
    def labels(self) -> Array:
        """Each gallery row's label."""
        return np.array([item.label for item in self.gallery])

    @cached_property
    def _cameras(self) -> Array:
        return np.array([item.camera or "" for item in self.gallery])

    @cached_property
    def _stems(self) -> Array:
        return np.array([getattr(item.source, "stem", "") for item in self.gallery])

    @property
    def has_vectors(self) -> bool:
        """Whether it holds features in place of photos."""
        return not isinstance(self.gallery[0].source, Path)

    @cached_property
    def ignores_photos(self) -> bool:
        """Whether the protocol leaves photos out of a ranking, so that ranks must be of photos."""
        return self.cross_camera or any(query.right is not None for query in self.queries)

    def truth(self, query: Item) -> tuple[Array, Array]:
        """Mark the gallery rows that are right for a query, and those to ignore."""
        if query.right is not None:
            return np.isin(self._stems, list(query.right)), np.isin(self._stems, list(query.junk))
        right, junk = np.zeros((2, len(self.gallery)), bool)
        same = slice(*(self.labels.searchsorted(query.label, side) for side in ("left", "right")))
        if self.cross_camera and query.camera:
            junk[same] = self._cameras[same] == query.camera
        right[same] = ~junk[same]
        return right, junk

    def answerable(self) -> "DataSet":
        """Leave out the queries that have no right answer, and say so."""
        kept = [query for query in self.queries if self.gallery and self.truth(query)[0].any()]
        if not kept:
            hint = " from another camera" if self.cross_camera else ""
            raise GalleryError(
                f"no query of {self.name} has a photo of its label{hint} in the gallery"
            )
        note = f"{len(self.queries) - len(kept)} queries have no right answer, and are left out."
        return replace(self, queries=kept, notes=self.notes + (note,) * (kept != self.queries))

    def unseen_halves(self) -> list["DataSet"]:
        """Return two sets, each fitted on half of the labels and asked about the others."""

        def half(items: Sequence[Item], which: int) -> list[Item]:
            return [item for item in items if (zlib.crc32(item.label.encode()) >> 3) % 2 == which]

        fair = [item for item in self.gallery if item not in self.copies]
        if not half(fair, 0) or not half(fair, 1):
            raise GalleryError(f"{self.name} has too few labels to fit on half of them")
        halves = [
            replace(self, train=half(fair, 1 - n), queries=half(self.queries, n)) for n in (0, 1)
        ]
        return [fold for fold in halves if fold.queries]
