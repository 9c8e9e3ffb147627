"""What a scheme is. It is fitted once, and yields an encoder and a matcher.

A scheme's state is plain named arrays, so the index and the kit store any scheme alike.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self, TypeAlias, cast, runtime_checkable

import numpy as np
from numpy.random import Generator

from airglance.core.files import Array, Arrays
from airglance.core.messages import Reception
from airglance.core.photos import Pixels
from airglance.core.symbols import NoisySymbols

Heard: TypeAlias = Reception | NoisySymbols
"""What arrived of a message, in either form."""


@dataclass(frozen=True)
class Record:
    """What a matcher keeps of one gallery photo."""

    vector: Array
    """Held in memory for every photo."""
    detail: Arrays
    """Read only when a search asks for it."""


@dataclass(frozen=True)
class Gallery:
    """The enrolled photos, one row each, in order of label."""

    vectors: Array
    starts: Array
    """The first row of each label, and then the number of rows."""
    detail: Callable[[int], Arrays]
    labelled: bool = True
    """False where the labels are kept from the scheme, so that each photo stands as its own."""
    among: int = 0
    """If these are only the likeliest labels of a larger gallery, how many labels that has."""

    @classmethod
    def of(cls, records: Sequence[Record], labels: Array) -> Self:
        """Hold records in memory, given in the order of their `labels`."""
        vectors = np.stack([record.vector for record in records], dtype=np.float32)
        starts = np.append(np.unique(labels, return_index=True)[1], len(labels))
        return cls(vectors, starts, lambda row: records[row].detail)


@dataclass(frozen=True)
class Ranking:
    """The best labels for one reception, best first."""

    rows: Array
    """Each label's best photo."""
    scores: Array
    evidence: float
    """How strongly the first label stands out, as log odds that the index then calibrates."""
    size: float
    """How many bytes' worth of the reception was used; of symbols, the root of their `energy`."""


class Encoder(Protocol):
    """All that a camera needs. Its module imports nothing but the camera's libraries."""

    def __init__(self, model: Arrays, backbone: bytes) -> None: ...

    def encode(self, picture: Pixels, max_bytes: int, *, framed: bool) -> bytes:
        """Return at most `max_bytes`, or none if nothing fits.

        `framed` says that the picture is the subject alone.
        """


@runtime_checkable
class TwoSteps(Protocol):
    """An encoder whose slow step does not depend on the budget, so that a study can keep it."""

    measures: str
    """Encoders with the same text here measure alike."""

    def measure(self, picture: Pixels, *, framed: bool) -> Arrays:
        """Take the slow step."""

    def write(self, measured: Arrays, max_bytes: int) -> bytes:
        """Return at most `max_bytes`."""

    def encode(self, picture: Pixels, max_bytes: int, *, framed: bool) -> bytes:
        """Take both steps."""
        return self.write(self.measure(picture, framed=framed), max_bytes)


class Searcher(Protocol):
    """A matcher, set up on one state of the gallery."""

    def rank(self, reception: Reception, count: int, hidden: int | None = None) -> Ranking:
        """Rank the best `count` labels, as though label number `hidden` were not enrolled."""


@runtime_checkable
class Explainer(Protocol):
    """A `Searcher` that can show which keypoints it matched."""

    def pairs(self, reception: Reception, row: int) -> list[Array]:
        """Return, for each subject, keypoints x (its place, its twin's in this photo or NaN).

        A place is x and y from the centre, in mean sides.
        """


class Matcher(Protocol):
    """The server's side of a fitted scheme."""

    def enrol(self, description: Arrays) -> Record:
        """Turn a photo's description into its record. This never changes the encoder."""

    def probe(self, description: Arrays, max_bytes: int) -> bytes:
        """Return the photo as a message. With its label hidden, it shows how strangers score."""

    def searcher(self, gallery: Gallery) -> Searcher:
        """Prepare to search `gallery`."""


@dataclass(frozen=True)
class Aim:
    """What a search looks for in the records' vectors."""

    directions: Array
    """One row; or two, where the direction may be any blend of them."""
    weights: Array
    labels: int
    """How many of the best labels the searcher needs."""
    margin: float
    """How many times as many must be scored, to be sure of them."""

    def scores(self, vectors: Array) -> Array:
        """Return each one's product with its best direction, over its length under the weights."""
        lengths = np.sqrt(vectors**2 @ self.weights + 1e-9)
        products = self.directions @ vectors.T
        return np.asarray((products[0] if len(products) == 1 else np.hypot(*products)) / lengths)


@runtime_checkable
class Aimer(Protocol):
    """A `Matcher` whose searcher, in a large gallery, is given only the likeliest labels."""

    def aims(self, heard: Heard) -> list[Aim]:
        """Say what is looked for: one aim for each thing that the message may be of."""


@runtime_checkable
class SymbolEncoder(Protocol):
    """The encoder of a scheme that sends channel symbols. It may have `measures`, as above."""

    def measure(self, picture: Pixels, *, framed: bool) -> Arrays:
        """Take the slow step."""

    def write_symbols(self, measured: Arrays, count: int) -> Array:
        """Return at most `count` complex symbols of unit mean power, or none if nothing fits."""


class SymbolSearcher(Protocol):
    """A `Searcher` for symbols."""

    def rank(self, reception: NoisySymbols, count: int, hidden: int | None = None) -> Ranking:
        """Rank the best `count` labels, as though label number `hidden` were not enrolled."""


class SymbolMatcher(Protocol):
    """The matcher of a scheme that sends channel symbols."""

    def probe_symbols(self, description: Arrays, count: int) -> Array:
        """Return the photo as a message."""

    def symbol_searcher(self, gallery: Gallery) -> SymbolSearcher:
        """Prepare to search `gallery`."""


class Scheme(Protocol):
    """A scheme with its settings. Its methods, and its matcher's, run on several threads.

    A study also makes use of these, where a scheme has them: `measures`, a text that is the same
    for schemes that describe alike; `describe_vector(vector)`, for data sets of feature arrays;
    `holds_gallery`, true if the kit must be fitted on the gallery; and the matcher's
    `facts(message)`, numbers by name that are averaged into the results.

    Before an index fits a scheme that has `check()`, it calls that, which may refuse.

    A scheme that sends channel symbols has `symbols`, their usual number. Its encoder is then a
    `SymbolEncoder` and its matcher a `SymbolMatcher`. If it sends no bytes, it has no `sizes`, and
    if it cannot send fewer than some number, that is its `least_symbols`.
    """

    progressive: bool
    """Whether any prefix of a message is a message. If not, `rank` refuses a cut one."""
    sizes: tuple[int, ...]
    """Message sizes to calibrate at, rising. A study sets them, unless there is only one."""

    def __init__(self, options: str, backbone: Callable[[], bytes]) -> None:
        """Take `key=value,...`, and a way to get the backbone's graph if one is needed."""

    @property
    def options(self) -> str:
        """Every setting, spelt out."""

    @property
    def backbone(self) -> bytes:
        """The graph that goes into the kit; empty where there is none."""

    def describe(self, picture: Pixels, others: Sequence[Pixels], rng: Generator) -> Arrays:
        """Measure a gallery photo, given a few `others`. This is the slow step, and is saved."""

    def fit(
        self, descriptions: Sequence[Arrays], labels: Sequence[int], count: int, rng: Generator
    ) -> Arrays:
        """Return the model. It goes to cameras, so it holds no photo, vector or label.

        The gallery has `count` labels. A rehearsal gives only some, and wants a model of the
        kind that all would give.
        """

    def matcher(self, model: Arrays) -> Matcher:
        """Return the matcher of a fitted model."""


def is_empty(heard: Heard) -> bool:
    """Say whether nothing arrived."""
    return not (heard.intact_bytes if isinstance(heard, Reception) else heard.symbols.any())


def symbols_of(scheme: Scheme) -> int:
    """Return the usual number of symbols in a message; 0 if the scheme sends only bytes."""
    return int(getattr(scheme, "symbols", 0))


class Searchers:
    """Searches a gallery for messages of either form. Each form is set up when it first comes."""

    def __init__(self, matcher: Matcher, gallery: Gallery) -> None:
        self._matcher, self._gallery = matcher, gallery

    def rank(self, heard: Heard, count: int, hidden: int | None = None) -> Ranking:
        """Rank the best `count` labels, as though label number `hidden` were not enrolled."""
        if isinstance(heard, Reception):
            return self._of_bytes.rank(heard, count, hidden)
        return self._of_symbols.rank(heard, count, hidden)

    def pairs(self, reception: Reception, row: int) -> list[Array]:
        """Pair keypoints, if the scheme can."""
        searcher = self._of_bytes
        return searcher.pairs(reception, row) if isinstance(searcher, Explainer) else []

    @cached_property
    def _of_bytes(self) -> Searcher:
        return self._matcher.searcher(self._gallery)

    @cached_property
    def _of_symbols(self) -> SymbolSearcher:
        return cast(SymbolMatcher, self._matcher).symbol_searcher(self._gallery)
