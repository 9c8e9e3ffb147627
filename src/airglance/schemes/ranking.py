"""From a score for each photo to a ranking of labels, for schemes that have no more to go by."""

from collections.abc import Callable

import numpy as np

from airglance.core.errors import SettingsError
from airglance.core.files import Array
from airglance.core.messages import Reception
from airglance.schemes.contract import Gallery, Ranking

_RIVALS = 10
_FEWEST_RIVALS = 2


class ScoreSearcher:
    """A label scores as its best photo. `scores` gives each photo's score, and the bytes read."""

    def __init__(self, gallery: Gallery, scores: Callable[[Reception], tuple[Array, int]]) -> None:
        self._starts = gallery.starts
        self._scores = scores
        self._labels = np.repeat(np.arange(len(gallery.starts) - 1), np.diff(gallery.starts))

    def rank(self, reception: Reception, count: int, hidden: int | None = None) -> Ranking:
        """Rank the best `count` labels, as though label number `hidden` were not enrolled."""
        scores, size = self._scores(reception)
        if not np.isfinite(scores).all():
            raise SettingsError("the scheme gave a score that is NaN or infinite")
        by_label = np.maximum.reduceat(scores, self._starts[:-1])
        order = np.argsort(-by_label)
        order = order[order != hidden]
        tops = np.flatnonzero(scores == by_label[self._labels])
        rows = tops[np.searchsorted(tops, self._starts[order[:count]])]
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
