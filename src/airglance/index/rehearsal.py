"""How strangers will score under a new kit, found without one labelled query.

A photo that a kit was fitted on makes a poor stranger: the fit has pushed it away from the others.
So the scheme is fitted again without some of the labels, and their photos play the strangers.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.random import Generator

from airglance.core.files import Array, Arrays
from airglance.core.work import Progress, counted, in_parallel
from airglance.index.probes import Probe, columns
from airglance.index.strangers import NO_EVIDENCE, Strangers
from airglance.schemes.contract import Gallery, Matcher, Scheme, Searchers, is_empty

MOST_PROBES = 500
_FOLDS = 3


def rehearse(
    scheme: Scheme,
    descriptions: Sequence[Arrays],
    labels: Array,
    photos: Array,
    rng: Generator,
    progress: Progress,
) -> Strangers:
    """Try some of the photos as strangers. `labels` are numbered from 0; `photos` are ids."""
    count = int(labels.max()) + 1
    folds = (rng.permutation(count) % _FOLDS)[labels]
    evidence: list[list[float]] = []
    asked: list[int] = []
    rounds = min(_FOLDS, count) if count > 1 else 0
    for fold in counted(range(rounds), "Rehearsing", rounds, progress):
        kept = np.flatnonzero(folds != fold)
        kept = kept[np.argsort(labels[kept], kind="stable")]
        known = [descriptions[i] for i in kept.tolist()]
        matcher = scheme.matcher(scheme.fit(known, labels[kept].tolist(), count, rng))
        records = list(in_parallel(matcher.enrol, known))
        searcher = Searchers(matcher, Gallery.of(records, labels[kept]))
        left_out = np.flatnonzero(folds[:MOST_PROBES] == fold).tolist()
        asked += left_out
        strangers = (descriptions[i] for i in left_out)
        evidence += in_parallel(partial(_ask, scheme, matcher, searcher), strangers)
    table = np.array(evidence).reshape(-1, len(columns(scheme)))
    return Strangers.of(table, np.bincount(labels)[labels[asked]], photos[asked])


def _ask(scheme: Scheme, matcher: Matcher, searcher: Searchers, photo: Arrays) -> list[float]:
    receptions = Probe.of_photo(scheme, matcher, photo).receptions()
    return [NO_EVIDENCE if is_empty(r) else searcher.rank(r, 1).evidence for r in receptions]
