"""One scheme on one data set: which of its steps the cache holds, and spreading the others."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import cast

import numpy as np

from airglance.core import devices
from airglance.core.carried import Carried
from airglance.core.files import Array, Arrays, unpack
from airglance.core.kit import kit_file
from airglance.core.work import Progress, counted, spread
from airglance.index import calibration
from airglance.index.calibration import Judge
from airglance.index.kits import MOST_FITTED_PHOTOS, Recipe
from airglance.index.probes import columns
from airglance.index.strangers import Crowding, Strangers
from airglance.schemes import registry
from airglance.schemes.contract import Record, SymbolEncoder, TwoSteps
from airglance.study.bench import Bench
from airglance.study.cache import Cache, Key, code_digest, hash_of
from airglance.study.data.dataset import DataSet, Item
from airglance.study.fitted import Fitted, Fitting, arrays_of, describe
from airglance.study.plan import Study

_MOST_FITTED_VECTORS = 20_000
_TIMED_QUERIES = 5


class Contender:
    """Everything slow is made on first use, and kept in the cache."""

    def __init__(
        self, recipe: Recipe, data: DataSet, store: Cache, study: Study, progress: Progress
    ) -> None:
        self.recipe, self._scheme, self._data = recipe, recipe.scheme, data
        self._store, self._seed, self._progress = store, study.seed, progress
        on_board = getattr(self._scheme, "holds_gallery", False)
        self._judged = study.false_matches and not on_board
        train = data.gallery if on_board else data.train or data.gallery
        most = _MOST_FITTED_VECTORS if data.has_vectors else MOST_FITTED_PHOTOS
        self._train = sorted(train, key=store.digest)[: None if on_board else most]
        fitted = [(store.digest(item), item.label) for item in self._train]
        code = code_digest(type(self._scheme))
        self.key = hash_of(recipe.key, columns(self._scheme).tolist(), code, self._seed, fitted)
        self.queries = data.queries

    @cached_property
    def bench(self) -> Bench:
        """The scheme fitted, enrolled and, if false matches are measured, calibrated."""
        fitted, gallery = self._fitted, self._data.gallery
        records = list(counted(self._enrolled(gallery), "Enrolling", len(gallery), self._progress))
        judge = self._calibrated(len(records[0].vector)) if self._judged else None
        return Bench(fitted, replace(self._data, train=(), copies=frozenset()), records, judge)

    def fittings(self) -> Iterator[tuple[Key, Fitting]]:
        """Yield the fits that the cache lacks."""
        for rehearsal in (False, True)[: 1 + self._judged]:
            if not self._store.has(key := ("fit", self.key, rehearsal)):
                yield key, Fitting(*self._examples, self._seed, rehearsal)

    def messages(self, budgets: Sequence[int]) -> list[bytes]:
        """Return what the camera sends of each query, within that query's budget."""
        if self._scheme.progressive and max(budgets) <= self._scheme.sizes[-1]:
            return [whole[:size] for whole, size in zip(self._longest, budgets, strict=True)]
        return self._written(budgets)

    def symbols(self, count: int) -> list[Array]:
        """Return the channel symbols that the camera sends of each query."""
        written = spread(partial(self._fitted.symbols, count), self._measured())
        return list(counted(written, "Encoding", len(self.queries), self._progress))

    @cached_property
    def kit_bytes(self) -> int:
        """The size of the kit's file."""
        return len(kit_file(self.recipe.name, self._fitted.model, self._scheme.backbone))

    def encode_ms(self, max_bytes: int, symbols: int | None) -> float | None:
        """Time the camera on a few queries, from pixels to a message, with nothing cached."""
        if self._data.has_vectors:
            return None
        times, encoder = [], self._fitted.encoder
        for query in self.queries[:_TIMED_QUERIES]:
            picture, start = query.shot.load(), time.perf_counter()
            if symbols and isinstance(encoder, SymbolEncoder):
                encoder.write_symbols(encoder.measure(picture, framed=bool(query.box)), symbols)
            else:
                encoder.encode(picture, max_bytes, framed=bool(query.box))
            times.append(time.perf_counter() - start)
        return 1000 * float(np.median(times))

    @cached_property
    def _longest(self) -> list[bytes]:
        return self._written([self._scheme.sizes[-1]] * len(self.queries))

    def _written(self, budgets: Sequence[int]) -> list[bytes]:
        fitted, queries = self._fitted, self.queries
        in_steps = self._data.has_vectors or isinstance(fitted.encoder, TwoSteps)
        given = self._measured() if in_steps else (query.shot for query in queries)
        jobs = zip(given, budgets, strict=True)
        if self._data.has_vectors:
            messages = spread(fitted.message, jobs)
        else:
            digests = map(self._store.digest, queries)
            keys = (("message", self.key, *pair) for pair in zip(digests, budgets, strict=True))
            messages = self._store.each(fitted.message, zip(keys, jobs, strict=True))
        return list(counted(messages, "Encoding", len(queries), self._progress))

    def _measured(self) -> Iterator[bytes | Array]:
        if self._data.has_vectors:
            return (cast(Array, query.source) for query in self.queries)
        encoder = cast(TwoSteps, self._fitted.encoder)
        kind = getattr(encoder, "measures", self.key), code_digest(type(encoder).measure)
        jobs = ((("measured", kind, self._store.digest(q)), q.shot) for q in self.queries)
        return self._store.each(self._fitted.measure, jobs)

    def _described(self, items: Sequence[Item]) -> Iterator[bytes | Array]:
        if self._data.has_vectors:
            return (cast(Array, item.source) for item in items)
        pool, code = self._data.train or self._data.gallery, type(self._scheme).describe
        kind = getattr(self._scheme, "measures", self.recipe.key), code_digest(code), self._seed

        def job(item: Item) -> tuple[Key, tuple[Carried, list[Carried], np.random.Generator]]:
            digest = self._store.digest(item)
            rng = np.random.default_rng([self._seed, int(digest[:16], 16)])
            drawn = (pool[n] for n in rng.integers(len(pool), size=2))
            others = [Carried(other.source) for other in drawn if other.label != item.label]
            return ("described", kind, digest), (Carried(item.source), others, rng)

        work = partial(describe, self.recipe, devices.chosen.get())
        return self._store.each(work, map(job, items))

    def _enrolled(self, items: Sequence[Item]) -> Iterator[Record]:
        return spread(self._fitted.enrol, self._described(items))

    @cached_property
    def _examples(self) -> tuple[list[Arrays], Array]:
        train = self._train
        described = counted(self._described(train), "Describing", len(train), self._progress)
        labels = np.unique([item.label for item in train], return_inverse=True)[1]
        return [arrays_of(self.recipe, given) for given in described], labels

    def _fit(self, *, rehearsal: bool) -> Arrays:
        def fit() -> bytes:
            return Fitting(*self._examples, self._seed, rehearsal).run(self.recipe, self._progress)

        return unpack(self._store.data(("fit", self.key, rehearsal), fit))

    @cached_property
    def _fitted(self) -> Fitted:
        fitted = Fitted(self.recipe, self._fit(rehearsal=False), None)
        if not self._data.has_vectors:
            fitted.encoder = registry.encoder(self.recipe.name, fitted.model, self._scheme.backbone)
            fitted.encoder_kind = type(fitted.encoder)
        return fitted

    def _calibrated(self, width: int) -> Judge:
        """Set the bar as an index does, from the fitted photos alone."""
        strangers = Strangers(**self._fit(rehearsal=True))
        like = [self._train[place] for place in strangers.photos]
        vectors = np.reshape([r.vector for r in self._enrolled(like)], (len(like), width))
        crowding = Crowding(strangers, vectors, np.array([item.label for item in like]))
        sizes, share = columns(self._scheme), calibration.STRANGER_SHARE
        return Judge(calibration.fit(sizes, strangers, crowding, np.zeros(0), share), crowding)
