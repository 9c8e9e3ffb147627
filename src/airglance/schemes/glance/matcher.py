"""The server's side of `glance`: rank by the embedding, then prove by the keypoints."""

from dataclasses import replace
from functools import lru_cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from airglance.core.files import Array, Arrays
from airglance.core.messages import Reception
from airglance.features import geometry
from airglance.schemes.contract import Aim, Gallery, Heard, Ranking, Record
from airglance.schemes.glance import analog, encoder, wire
from airglance.schemes.glance.evidence import evidence
from airglance.schemes.glance.items import RIVALS, Items
from airglance.schemes.glance.quantiser import Quantiser
from airglance.schemes.glance.scan import Scan

# A gallery keypoint stands for its nearest words, the softer the nearer they are to each other.
_WORDS_A_KEYPOINT = 4
_WORD_SOFTNESS = 0.02
# The chance that a query repeats a keypoint falls as 1 / (its rank + this).
_RANK_OFFSET = 100
# The short list: labels, and more photos of the first few. It grows when the embedding is lost.
_BLIND_LABELS = 200
_BLIND_UNDER_STAGES = 4
# Under about this many stages, the best of a large gallery are very close.
_CROWDED_STAGES = 10
_CLOSE_LABELS = 4
_CLOSE_PHOTOS = 8
# A cosine times this is about the log-likelihood of a photo.
_SHARPNESS = 50
_CHANCE_NATS = 12.0
_COSINE_A_NAT = 0.004
# The log odds by which the camera's first subject is likelier than its second.
_SECOND_SUBJECT_DOUBT = 0.7


class GlanceMatcher:
    """Enrols photos under one kit."""

    def __init__(self, model: Arrays, photos_each: float = 0) -> None:
        self._codec, self._photos_each = encoder.Codec(model), photos_each

    def enrol(self, description: Arrays) -> Record:
        """Keep the mean of the photo's looks and views, and the words of its keypoints."""
        poses, sift = description["poses"], description["sift"]
        words, nearness = self._codec.vocabulary.nearest(sift, _WORDS_A_KEYPOINT)
        chances = np.exp((nearness - nearness[:, :1]) / _WORD_SOFTNESS)
        repeats = 1 / (np.arange(len(poses)) + _RANK_OFFSET)
        chances *= (repeats / max(repeats.sum(), 1) / chances.sum(axis=1))[:, None]
        detail = {
            "poses": poses.astype(np.float16),
            "words": words.astype(np.uint16),
            "odds": np.log(chances * wire.WORDS).astype(np.float16),
        }
        return Record(self._codec.as_item(description), detail)

    def probe(self, description: Arrays, max_bytes: int) -> bytes:
        """Send the photo as a camera would, from the looks and keypoints already measured."""
        stages = self._codec.quantiser.encode(self._codec.as_query(description))
        first = description["camera_order"][: encoder.KEYPOINTS]
        words, _ = self._codec.vocabulary.nearest(description["sift"][first], 1)
        keypoints = wire.write_keypoints([(description["poses"][first], words[:, 0])])
        return (wire.write_stages([stages]) + keypoints)[:max_bytes]

    def searcher(self, gallery: Gallery) -> "GlanceSearcher":
        """Prepare to search `gallery`."""
        return GlanceSearcher(self._codec, gallery, self._photos_each)

    def probe_symbols(self, description: Arrays, count: int) -> Array:
        """Send the photo as a camera would."""
        return self._codec.symbols(self._codec.as_query(description), count)

    def symbol_searcher(self, gallery: Gallery) -> analog.AnalogSearcher:
        """Prepare to search `gallery`."""
        return analog.AnalogSearcher(gallery, self._photos_each, self._codec.symbols)

    def aims(self, heard: Heard) -> list[Aim]:
        """Say what the searchers look for."""
        if not isinstance(heard, Reception):
            return [analog.aim(heard, self._codec.amplitudes)]
        first, second = _read(heard)
        return [_aim(self._codec.quantiser, s) for s in (first, second)[: 1 + bool(second.size)]]


def _read(reception: Reception) -> tuple[wire.Symbols, wire.Symbols]:
    return _decoded(tuple(reception.by_offset().items()))


# A large gallery's search reads a message twice.
@lru_cache(4)
def _decoded(arrived: tuple[tuple[int, int], ...]) -> tuple[wire.Symbols, wire.Symbols]:
    return wire.read(dict(arrived))


def _aim(quantiser: Quantiser, symbols: wire.Symbols) -> Aim:
    """Compare in the directions that arrived, each weighted by how well it arrived."""
    carried, trust = quantiser.metric(tuple(symbols.stages))
    arrived = quantiser.decode(symbols.stages).astype(np.float32)
    query = trust * arrived / np.sqrt(trust / np.maximum(carried, 1e-6) @ arrived**2 + 1e-9)
    blind = symbols.keypoints and len(symbols.stages) < _BLIND_UNDER_STAGES
    margin = 2 + _CROWDED_STAGES / max(len(symbols.stages), 3)
    return Aim(query[None], trust * carried, _BLIND_LABELS if blind else RIVALS, margin)


class _Metric(NamedTuple):
    """The inner product that suits one set of stages, and the gallery's inverse lengths in it."""

    gallery_weights: Array
    photo_scales: Array
    mean_scales: Array


def _find_metric(quantiser: Quantiser, items: Items, stages: tuple[int, ...]) -> _Metric:
    carried, trust = quantiser.metric(stages)
    scales = (
        1 / np.sqrt(np.einsum("nd,nd,d->n", vectors, vectors, carried * trust) + 1e-9)
        for vectors in (items.photos, items.means)
    )
    return _Metric(trust * carried, *scales)


def _read_keypoints(gallery: Gallery, row: int) -> tuple[Array, Array, Array]:
    kept = gallery.detail(row)
    return kept["poses"].astype(np.float32), kept["words"], kept["odds"].astype(np.float32)


class GlanceSearcher:
    """Scores receptions against the unquantised gallery."""

    def __init__(self, codec: encoder.Codec, gallery: Gallery, photos_each: float) -> None:
        self._quantiser = codec.quantiser
        self._gallery = gallery
        self._items = items = Items(gallery, photos_each)
        self._photos = Scan(items.photos)
        # A label of one photo is its own mean.
        self._several = np.flatnonzero(np.diff(gallery.starts) > 1)
        self._means = Scan(items.means[self._several])
        # Caches of its own methods would keep a gallery in memory after it has changed.
        self._metric = lru_cache(64)(partial(_find_metric, codec.quantiser, items))
        self._keypoints = lru_cache(512)(partial(_read_keypoints, gallery))

    def rank(self, reception: Reception, count: int, hidden: int | None = None) -> Ranking:
        """Rank the best `count` labels, as though label number `hidden` were not enrolled."""
        first, second = _read(reception)
        ranking = self._rank(first, count, hidden)
        if second.size:
            other = self._rank(second, count, hidden)
            other = replace(other, evidence=other.evidence - _SECOND_SUBJECT_DOUBT)
            ranking = max(ranking, other, key=lambda either: either.evidence)
        return replace(ranking, size=first.size + second.size)

    def pairs(self, reception: Reception, row: int) -> list[Array]:
        """Return each subject's keypoints, with their twins in this photo."""
        return [
            geometry.pairs(
                *wire.poses_and_words(subject.keypoints), self._keypoints(row), wire.WORDS
            )
            if subject.keypoints
            else np.zeros((0, 2, 2))
            for subject in _read(reception)
        ]

    def _rank(self, symbols: wire.Symbols, count: int, hidden: int | None) -> Ranking:
        aim = _aim(self._quantiser, symbols)
        wanted = aim.labels
        by_photo, by_label = self._cosines(aim.directions[0], symbols.stages, max(count, wanted))
        labels = self._items.best(by_label, max(count, wanted), hidden)
        cosines, nats = by_label[labels], np.zeros(len(labels))
        proven: dict[int, int] = {}
        if symbols.keypoints and len(labels):
            rows = [
                self._items.photos_of(
                    by_photo, label, _CLOSE_PHOTOS if place < _CLOSE_LABELS else 1
                )
                for place, label in enumerate(labels[:wanted])
            ]
            nats[:wanted], proven = self._prove(symbols.keypoints, rows)
        scores = cosines + _COSINE_A_NAT * nats
        order = np.argsort(-scores, kind="stable")
        best = self._items.best_photos(by_photo, labels[order[:count]])
        for place, i in enumerate(order[:count][:wanted].tolist()):
            best[place] = proven.get(i, best[place])
        near, stages = order[:RIVALS], symbols.stages
        likeness = self._likeness(labels[near], stages)
        sureness = evidence(
            cosines[near], likeness, nats[order[0]], len(stages), len(symbols.keypoints)
        )
        return Ranking(best, scores[order[:count]], sureness, symbols.size)

    def _cosines(self, query: Array, stages: dict[int, int], wanted: int) -> tuple[Array, Array]:
        metric = self._metric(tuple(stages))
        by_photo = self._photos.scores(query, metric.photo_scales, wanted)

        def by_mean() -> Array:
            scores, several = by_photo[self._gallery.starts[:-1]], self._several
            scores[several] = self._means.scores(query, metric.mean_scales[several], wanted)
            return scores

        return by_photo, self._items.by_label(by_photo, by_mean, _SHARPNESS)

    def _likeness(self, labels: Array, stages: dict[int, int]) -> Array:
        """Return the first label's cosine with each of the rest, in the directions that arrived."""
        metric = self._metric(tuple(stages))
        means = self._items.means[labels] * metric.mean_scales[labels, None]
        likeness: Array = means[1:] @ (means[0] * metric.gallery_weights)
        return likeness

    def _prove(
        self, keypoints: list[tuple[int, int]], rows: list[Array]
    ) -> tuple[Array, dict[int, int]]:
        """Return each listed label's proof in nats, and its best photo where it has any proof.

        A keypoint counts only as far as no other label explains it, so a shared background or
        logo proves nothing.
        """
        photos = [self._keypoints(row) for row in np.concatenate(rows).tolist()]
        by_photo = geometry.evidence(*wire.poses_and_words(keypoints), photos, wire.WORDS)
        totals, ends = by_photo.sum(axis=1), np.cumsum([0, *map(len, rows)])
        best = [int(totals[a:b].argmax()) for a, b in pairwise(ends)]
        by_label = by_photo[ends[:-1] + best]
        rivals = by_label[by_label.sum(axis=1) > geometry.SURE_NATS]
        if len(rivals) > 1:
            by_label = np.maximum(by_label - np.partition(rivals, -2, axis=0)[-2], 0)
        nats = np.maximum(by_label.sum(axis=1) - _CHANCE_NATS, 0)
        return nats, {int(i): int(rows[i][best[i]]) for i in np.flatnonzero(nats)}
