"""A fitted scheme with its gallery: how what arrives of a query fares."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from airglance.core.errors import MessageError
from airglance.core.symbols import NoisySymbols
from airglance.core.work import Shared
from airglance.index import calibration
from airglance.index.calibration import Judge
from airglance.schemes.contract import Gallery, Heard, Ranking, Record, Searchers, is_empty
from airglance.study.data.dataset import DataSet, Item
from airglance.study.fitted import Fitted
from airglance.study.metrics import average_precision


class Outcome(NamedTuple):
    """How one query fared. The last two are NaN where they are not measured."""

    best_row: int = -1
    top1: float = 0
    top5: float = 0
    map: float = 0
    p_at_k: float = 0
    named_rightly: float = np.nan
    false_matches: float = np.nan


@dataclass(eq=False)
class Bench(Shared):
    """With no `judge`, false matches are not measured."""

    fitted: Fitted
    data: DataSet
    records: list[Record]
    judge: Judge | None

    def outcome(self, query: int, reception: Heard, k: int) -> Outcome:
        """Search what arrived. Nothing, or a message that the scheme refuses, is a miss."""
        with suppress(MessageError):
            if not is_empty(reception):
                return self._searched(self.data.queries[query], reception, k)
        return Outcome() if self.judge is None else Outcome(named_rightly=0, false_matches=0)

    def facts(self, message: bytes) -> dict[str, float]:
        """Return what the scheme itself has to say of a message."""
        return dict(getattr(self.fitted.matcher, "facts", lambda _: {})(message)) if message else {}

    def _searched(self, query: Item, reception: Heard, k: int) -> Outcome:
        data, (right, junk) = self.data, self.data.truth(query)
        rows = self._by_photo.rank(reception, len(right)).rows
        rows = rows[~junk[rows]]
        precision = average_precision(right[rows], trapezoids=data.trapezoids)
        by_photo = precision, right[rows[:k]].sum() / k
        named = mistaken = np.nan
        if not data.ignores_photos:
            ranking = self._by_label.rank(reception, 5)
            rows = ranking.rows
            named = self._names(ranking, reception) * right[rows[0]]
        if self.judge is not None and len(self._label_numbers) > 1:
            stranger = self._by_label.rank(reception, 1, self._label_numbers[query.label])
            mistaken = self._names(stranger, reception)
        return Outcome(rows[0], right[rows[0]], max(right[rows[:5]]), *by_photo, named, mistaken)

    def _names(self, ranking: Ranking, heard: Heard) -> float:
        if self.judge is None:
            return np.nan
        vector, rate = self._gallery.vectors[ranking.rows[0]], calibration.FALSE_MATCH_RATE
        of_symbols = isinstance(heard, NoisySymbols)
        return self.judge.verdict(ranking, vector, rate, of_symbols=of_symbols)[0]

    @cached_property
    def _gallery(self) -> Gallery:
        return Gallery.of(self.records, self.data.labels)

    @cached_property
    def _label_numbers(self) -> dict[str, int]:
        return {label: n for n, label in enumerate(dict.fromkeys(self.data.labels.tolist()))}

    @cached_property
    def _by_photo(self) -> Searchers:
        if len(self._label_numbers) == len(self.data.gallery):
            return self._by_label
        starts = np.arange(len(self.data.gallery) + 1)
        return Searchers(self.fitted.matcher, replace(self._gallery, starts=starts, labelled=False))

    @cached_property
    def _by_label(self) -> Searchers:
        return Searchers(self.fitted.matcher, self._gallery)
