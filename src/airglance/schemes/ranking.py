"""From a score for each photo to a ranking of labels, for schemes that have no more to go by."""

from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np

from airglance.core.errors import SettingsError
from airglance.core.files import Array
from airglance.core.messages import Reception
from airglance.core.symbols import NoisySymbols
from airglance.schemes.contract import Gallery, Ranking

R = TypeVar("R", Reception, NoisySymbols)

_RIVALS = 10
_FEWEST_RIVALS = 2


class ScoreSearcher(Generic[R]):
    """A label scores as its best photo. `scores` gives each photo's score, and the size read."""

    def __init__(self, gallery: Gallery, scores: Callable[[R], tuple[Array, float]]) -> None:
        self._starts = gallery.starts
        self._scores: Callable[[R], tuple[Array, float]] = scores
        self._labels = np.repeat(np.arange(len(gallery.starts) - 1), np.diff(gallery.starts))

    def rank(self, reception: R, count: int, hidden: int | None = None) -> Ranking:
        """Rank the best `count` labels, as though label number `hidden` were not enrolled."""
        scores, size = self._scores(reception)
        if not np.isfinite(scores).all():
            raise SettingsError("the scheme gave a score that is NaN or infinite")
        grouped = len(self._starts) <= len(scores)
        by_label = np.maximum.reduceat(scores, self._starts[:-1]) if grouped else scores
        order = np.argsort(-by_label)
        order = order if hidden is None else order[order != hidden]
        rows = order[:count]
        if grouped:
            tops = np.flatnonzero(scores == by_label[self._labels])
            rows = tops[np.searchsorted(tops, self._starts[rows])]
        return Ranking(rows, by_label[order[:count]], standing(by_label[order]), size)


def standing(scores: Array) -> float:
    """Return rough log odds for the first of falling `scores`, by its lead in their spread."""
    rivals = scores[1:]
    if len(rivals) < _FEWEST_RIVALS or not rivals.std():
        return 0.0
    gap = scores[0] - (rivals[0] + rivals[:_RIVALS].mean()) / 2
    # A few rivals, or many with one score, can have almost no spread by chance.
    lead = gap / (rivals.std() + gap / 5) * len(rivals) / (len(rivals) + _RIVALS)
    return float(4 * np.log(lead + 0.2) - 1)
