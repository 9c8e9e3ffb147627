"""One scheme, fitted to one data set: its camera, its gallery, and how a reception fares."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from airglance.core import photos
from airglance.core.errors import MessageError
from airglance.core.files import Array, Arrays
from airglance.core.kit import kit_file
from airglance.core.symbols import NoisySymbols
from airglance.core.work import Progress, counted, in_parallel
from airglance.index import calibration
from airglance.index.calibration import Judge
from airglance.index.intake import PICTURE_QUALITY, PICTURE_SIDE_PX
from airglance.index.kits import MOST_FITTED_PHOTOS, Recipe
from airglance.index.probes import columns
from airglance.index.rehearsal import rehearse
from airglance.index.strangers import Crowding, Strangers
from airglance.schemes import registry
from airglance.schemes.contract import (
    Encoder,
    Gallery,
    Heard,
    Matcher,
    Ranking,
    Searchers,
    SymbolEncoder,
    SymbolMatcher,
    TwoSteps,
    is_empty,
)
from airglance.study.cache import Cache, code_digest, hash_of
from airglance.study.data.dataset import DataSet, Item
from airglance.study.metrics import average_precision

_MOST_FITTED_VECTORS = 20_000
_TIMED_QUERIES = 5


class Outcome(NamedTuple):
    """How one query fared. The last two are NaN where they are not measured."""

    best_row: int = -1
    top1: float = 0
    top5: float = 0
    map: float = 0
    p_at_k: float = 0
    named_rightly: float = np.nan
    false_matches: float = np.nan


class Contender:
    """Everything slow is made on first use, and kept in the cache."""

    def __init__(
        self, recipe: Recipe, data: DataSet, store: Cache, seed: int, progress: Progress
    ) -> None:
        self._recipe, self._scheme, self._data = recipe, recipe.scheme, data
        self._store, self._seed, self._progress = store, seed, progress
        self._code = code_digest(type(self._scheme))
        self._on_board = getattr(self._scheme, "holds_gallery", False)
        train = data.gallery if self._on_board else data.train or data.gallery
        most = _MOST_FITTED_VECTORS if data.has_vectors else MOST_FITTED_PHOTOS
        self._train = sorted(train, key=store.digest)[: None if self._on_board else most]
        fitted = [(store.digest(item), item.label) for item in self._train]
        self.key = hash_of(recipe.key, columns(self._scheme).tolist(), self._code, seed, fitted)
        self.queries = data.queries
        self._longest = lru_cache(None)(lambda query: self._encode(query, self._scheme.sizes[-1]))
        self._judge: Judge | None = None

    def prepare(self, *, judged: bool) -> None:
        """Fit, enrol and, if false matches are to be `judged`, calibrate."""
        _ = self._by_photo, self._by_label, self._data.has_vectors or self._encoder
        if judged and not self._on_board:
            self._judge = self._judge or self._calibrated()

    def message(self, query: Item, max_bytes: int) -> bytes:
        """Return what the camera sends of a query."""
        if self._scheme.progressive and max_bytes <= self._scheme.sizes[-1]:
            return self._longest(query)[:max_bytes]
        return self._encode(query, max_bytes)

    def symbols(self, query: Item, count: int) -> Array:
        """Return the channel symbols that the camera sends of a query."""
        if self._data.has_vectors:
            symbols = cast(SymbolMatcher, self._matcher).probe_symbols(self._describe(query), count)
        else:
            symbols = cast(SymbolEncoder, self._encoder).write_symbols(self._measured(query), count)
        if len(symbols) > count:
            raise MessageError(
                f"{self._recipe.name} wrote {len(symbols)} symbols on a budget of {count}"
            )
        return symbols

    def outcome(self, query: Item, reception: Heard, k: int) -> Outcome:
        """Search what arrived. Nothing, or a message that the scheme refuses, is a miss."""
        with suppress(MessageError):
            if not is_empty(reception):
                return self._searched(query, reception, k)
        return Outcome() if self._judge is None else Outcome(named_rightly=0, false_matches=0)

    def facts(self, message: bytes) -> dict[str, float]:
        """Return what the scheme itself has to say of a message."""
        return dict(getattr(self._matcher, "facts", lambda _: {})(message)) if message else {}

    @cached_property
    def kit_bytes(self) -> int:
        """The size of the kit's file."""
        return len(kit_file(self._recipe.name, self._model, self._scheme.backbone))

    def encode_ms(self, max_bytes: int, symbols: int | None) -> float | None:
        """Time the camera on a few queries, from pixels to a message, with nothing cached."""
        if self._data.has_vectors:
            return None
        times, encoder = [], self._encoder
        for query in self._data.queries[:_TIMED_QUERIES]:
            picture, start = photos.load(query.source, query.box), time.perf_counter()
            if symbols and isinstance(encoder, SymbolEncoder):
                encoder.write_symbols(encoder.measure(picture, framed=bool(query.box)), symbols)
            else:
                encoder.encode(picture, max_bytes, framed=bool(query.box))
            times.append(time.perf_counter() - start)
        return 1000 * float(np.median(times))

    def _searched(self, query: Item, reception: Heard, k: int) -> Outcome:
        data, (right, junk) = self._data, self._data.truth(query)
        rows = self._by_photo.rank(reception, len(right)).rows
        rows = rows[~junk[rows]]
        precision = average_precision(right[rows], trapezoids=data.trapezoids)
        by_photo = precision, right[rows[:k]].sum() / k
        named = mistaken = np.nan
        if not data.ignores_photos:
            ranking = self._by_label.rank(reception, 5)
            rows = ranking.rows
            named = self._names(ranking, reception) * right[rows[0]]
        if self._judge is not None and len(self._label_numbers) > 1:
            stranger = self._by_label.rank(reception, 1, self._label_numbers[query.label])
            mistaken = self._names(stranger, reception)
        return Outcome(rows[0], right[rows[0]], max(right[rows[:5]]), *by_photo, named, mistaken)

    def _names(self, ranking: Ranking, heard: Heard) -> float:
        if self._judge is None:
            return np.nan
        vector, rate = self._gallery.vectors[ranking.rows[0]], calibration.FALSE_MATCH_RATE
        of_symbols = isinstance(heard, NoisySymbols)
        return self._judge.verdict(ranking, vector, rate, of_symbols=of_symbols)[0]

    def _encode(self, query: Item, max_bytes: int) -> bytes:
        if self._data.has_vectors:
            message = self._matcher.probe(self._describe(query), max_bytes)
        else:
            key = ("message", self.key, self._store.digest(query), max_bytes)
            message = self._store.data(key, partial(self._shoot, query, max_bytes))
        if not isinstance(message, bytes):
            raise MessageError(f"{self._recipe.name} wrote {type(message).__name__}, and not bytes")
        if len(message) > max_bytes:
            raise MessageError(
                f"{self._recipe.name} wrote {len(message)} B on a budget of {max_bytes}"
            )
        return message

    def _shoot(self, query: Item, max_bytes: int) -> bytes:
        if isinstance(encoder := self._encoder, TwoSteps):
            return encoder.write(self._measured(query), max_bytes)
        picture = photos.load(query.source, query.box)
        return encoder.encode(picture, max_bytes, framed=bool(query.box))

    def _measured(self, query: Item) -> Arrays:
        encoder = cast(TwoSteps, self._encoder)
        kind, code = getattr(encoder, "measures", self.key), code_digest(type(encoder).measure)
        return self._store.arrays(
            ("measured", kind, code, self._store.digest(query)),
            lambda: encoder.measure(photos.load(query.source, query.box), framed=bool(query.box)),
        )

    def _describe(self, item: Item) -> Arrays:
        if not isinstance(item.source, Path):
            return dict(getattr(self._scheme, "describe_vector")(item.source))  # noqa: B009
        digest = self._store.digest(item)
        rng = np.random.default_rng([self._seed, int(digest[:16], 16)])
        pool = self._data.train or self._data.gallery
        others = [o for n in rng.integers(len(pool), size=2) if (o := pool[n]).label != item.label]

        def describe() -> Arrays:
            kept = photos.to_jpeg(photos.load(item.source), PICTURE_SIDE_PX, PICTURE_QUALITY)
            return self._scheme.describe(
                photos.load(kept), [photos.load(o.source) for o in others], rng
            )

        kind = getattr(self._scheme, "measures", self._recipe.key)
        code = code_digest(type(self._scheme).describe)
        return self._store.arrays(("described", kind, code, self._seed, digest), describe)

    def _each(self, task: str, items: Sequence[Item]) -> list[Arrays]:
        return list(counted(in_parallel(self._describe, items), task, len(items), self._progress))

    @cached_property
    def _fitted(self) -> tuple[list[Arrays], Array]:
        labels = np.unique([item.label for item in self._train], return_inverse=True)[1]
        return self._each("Describing", self._train), labels

    @cached_property
    def _model(self) -> Arrays:
        def fit() -> Arrays:
            (described, labels), rng = self._fitted, np.random.default_rng(self._seed)
            return self._scheme.fit(described, labels.tolist(), int(labels.max()) + 1, rng)

        return self._store.arrays(("model", self.key), fit)

    @cached_property
    def _matcher(self) -> Matcher:
        return self._scheme.matcher(self._model)

    @cached_property
    def _encoder(self) -> Encoder:
        return registry.encoder(self._recipe.name, self._model, self._scheme.backbone)

    @cached_property
    def _gallery(self) -> Gallery:
        matcher, gallery = self._matcher, self._data.gallery
        records = in_parallel(lambda item: matcher.enrol(self._describe(item)), gallery)
        enrolled = list(counted(records, "Enrolling", len(gallery), self._progress))
        return Gallery.of(enrolled, self._data.labels)

    @cached_property
    def _label_numbers(self) -> dict[str, int]:
        return {label: n for n, label in enumerate(dict.fromkeys(self._data.labels.tolist()))}

    @cached_property
    def _by_photo(self) -> Searchers:
        if len(self._label_numbers) == len(self._data.gallery):
            return self._by_label
        starts = np.arange(len(self._data.gallery) + 1)
        return Searchers(self._matcher, replace(self._gallery, starts=starts, labelled=False))

    @cached_property
    def _by_label(self) -> Searchers:
        return Searchers(self._matcher, self._gallery)

    def _calibrated(self) -> Judge:
        """Set the bar as an index does, from the fitted photos alone."""

        def rehearsed() -> Arrays:
            (described, labels), rng = self._fitted, np.random.default_rng(self._seed)
            places = np.arange(len(labels))
            return vars(rehearse(self._scheme, described, labels, places, rng, self._progress))

        strangers = Strangers(**self._store.arrays(("strangers", self.key), rehearsed))
        like = [self._train[place] for place in strangers.photos]
        vectors = [self._matcher.enrol(self._describe(item)).vector for item in like]
        shaped = np.reshape(vectors, (len(like), self._gallery.vectors.shape[1]))
        crowding = Crowding(strangers, shaped, np.array([item.label for item in like]))
        sizes, share = columns(self._scheme), calibration.STRANGER_SHARE
        return Judge(calibration.fit(sizes, strangers, crowding, np.zeros(0), share), crowding)
