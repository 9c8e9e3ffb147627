"""A scheme's steps in a study. They touch no cache, so that a cluster's workers can take them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
from threadpoolctl import threadpool_limits

from airglance.core import photos
from airglance.core.carried import Carried
from airglance.core.errors import MessageError
from airglance.core.files import Array, Arrays, pack, unpack
from airglance.core.work import Progress, Shared, silent
from airglance.features.runtime import accelerated
from airglance.index.intake import PICTURE_QUALITY, PICTURE_SIDE_PX
from airglance.index.kits import Recipe
from airglance.index.rehearsal import rehearse
from airglance.schemes.contract import (
    Encoder,
    Matcher,
    Record,
    SymbolEncoder,
    SymbolMatcher,
    TwoSteps,
)
from airglance.study.data.dataset import Shot


def describe(
    recipe: Recipe, device: str, job: tuple[Carried, list[Carried], np.random.Generator]
) -> bytes:
    """Describe a photo as an index would keep it, given a few others."""
    photo, others, rng = job
    kept = photos.load(photos.to_jpeg(photo.load(), PICTURE_SIDE_PX, PICTURE_QUALITY))
    with accelerated(device):
        return pack(recipe.scheme.describe(kept, [other.load() for other in others], rng))


class Fitting(NamedTuple):
    """The fit of a scheme's model; or the three of its `rehearsal`, which gives the strangers."""

    descriptions: list[Arrays]
    labels: Array
    seed: int
    rehearsal: bool

    def run(self, recipe: Recipe, progress: Progress = silent) -> bytes:
        """Return the arrays, packed."""
        (described, labels, *_), rng = self, np.random.default_rng(self.seed)
        # BLAS rounds by its number of threads, and a worker's has one.
        with threadpool_limits(1):
            if not self.rehearsal:
                count = int(labels.max()) + 1
                return pack(recipe.scheme.fit(described, labels.tolist(), count, rng))
            places = np.arange(len(labels))
            return pack(vars(rehearse(recipe.scheme, described, labels, places, rng, progress)))


def fit(recipes: Sequence[Recipe], job: tuple[int, Fitting]) -> bytes:
    """Run a fitting for the recipe of this number."""
    return job[1].run(recipes[job[0]])


@dataclass(eq=False)
class Fitted(Shared):
    """Both ends of a fitted scheme. A photo is given as its packed arrays, a vector as it is."""

    recipe: Recipe
    model: Arrays
    encoder_kind: type[Encoder] | None
    """None for a set of vectors, whose messages the matcher writes."""

    @cached_property
    def matcher(self) -> Matcher:
        """The server's side."""
        return self.recipe.scheme.matcher(self.model)

    @cached_property
    def encoder(self) -> Encoder:
        """The camera's side."""
        assert self.encoder_kind
        return self.encoder_kind(self.model, self.recipe.scheme.backbone)

    def enrol(self, given: bytes | Array) -> Record:
        """Return the record of a gallery photo's description."""
        return self.matcher.enrol(arrays_of(self.recipe, given))

    def measure(self, shot: Shot) -> bytes:
        """Take the camera's slow step."""
        return pack(cast(TwoSteps, self.encoder).measure(shot.load(), framed=bool(shot.box)))

    def message(self, job: tuple[Shot | bytes | Array, int]) -> bytes:
        """Return what the camera sends of a query, or of what it measured, within so many bytes."""
        (given, max_bytes), name = job, self.recipe.name
        if not max_bytes:
            return b""
        if isinstance(given, Shot):
            message = self.encoder.encode(given.load(), max_bytes, framed=bool(given.box))
        elif isinstance(given, bytes):
            message = cast(TwoSteps, self.encoder).write(unpack(given), max_bytes)
        else:
            message = self.matcher.probe(arrays_of(self.recipe, given), max_bytes)
        if not isinstance(message, bytes):
            raise MessageError(f"{name} wrote {type(message).__name__}, and not bytes")
        if len(message) > max_bytes:
            raise MessageError(f"{name} wrote {len(message)} B on a budget of {max_bytes}")
        return message

    def symbols(self, count: int, given: bytes | Array) -> Array:
        """Return the channel symbols that the camera sends of what it measured."""
        arrays = arrays_of(self.recipe, given)
        if isinstance(given, bytes):
            symbols = cast(SymbolEncoder, self.encoder).write_symbols(arrays, count)
        else:
            symbols = cast(SymbolMatcher, self.matcher).probe_symbols(arrays, count)
        if len(symbols) > count:
            raise MessageError(
                f"{self.recipe.name} wrote {len(symbols)} symbols on a budget of {count}"
            )
        return symbols


def arrays_of(recipe: Recipe, given: bytes | Array) -> Arrays:
    """Unpack a photo's arrays, or describe a vector."""
    if isinstance(given, bytes):
        return unpack(given)
    return dict(getattr(recipe.scheme, "describe_vector")(given))  # noqa: B009
