"""The two ends of the range: `features` sends the whole vector, and `on-device` only a label."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from airglance.core.files import Array, Arrays, under
from airglance.core.messages import Reception
from airglance.schemes.baselines.codes import FloatCode, LabelCode
from airglance.schemes.baselines.vectors import (
    Embedding,
    VectorMatcher,
    Vectors,
    VectorScheme,
    VectorSettings,
)
from airglance.schemes.contract import Gallery, Matcher, Ranking, Searcher

# The camera's vector for a photo is within this cosine of the server's.
_SAME_ITEM = 0.999


class Features(VectorScheme):
    """Uncompressed features: what every code of the same embedding aims for."""

    code = FloatCode
    sizes = (16_384,)

    def train(self, vectors: Array, rng: Generator) -> Arrays:
        """Note the vectors' length."""
        return {"dimensions": np.array(vectors.shape[1])}


class OnDeviceSettings(VectorSettings):
    """What `on-device:key=value` may set."""

    embedding: Embedding = "glance"


class OnDevice(VectorScheme):
    """The kit holds a vector for each fitted photo. A photo added later needs a new kit."""

    code = LabelCode
    settings_kind = OnDeviceSettings
    sizes = (4,)
    holds_gallery = True

    def train(self, vectors: Array, rng: Generator) -> Arrays:
        """Keep each vector in bytes."""
        return {"items": np.round(127 * vectors / abs(vectors).max(axis=1)[:, None]).astype("i1")}

    def matcher(self, model: Arrays) -> Matcher:
        """Return the matcher of a fitted model."""
        return _OnDeviceMatcher(model, LabelCode(under("code", model)))

    def _examples(self, vectors: Vectors, descriptions: Sequence[Arrays]) -> Array:
        return np.stack(list(map(vectors.item, descriptions)))


class _OnDeviceMatcher(VectorMatcher):
    def searcher(self, gallery: Gallery) -> Searcher:
        return _OnDeviceSearcher(super().searcher(gallery))


class _OnDeviceSearcher:
    def __init__(self, by_vector: Searcher) -> None:
        self._by_vector = by_vector

    def rank(self, reception: Reception, count: int, hidden: int | None = None) -> Ranking:
        """Take the camera's word, unless the photo that it chose is gone."""
        ranking = self._by_vector.rank(reception, count, hidden)
        there = ranking.scores[0] > _SAME_ITEM
        return replace(ranking, evidence=LabelCode.evidence(reception.whole() if there else b"\0"))
