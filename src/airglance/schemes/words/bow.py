"""`bow`: the plain bag of words that sparse coding is measured against."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from airglance.core.files import Array, Arrays
from airglance.core.messages import Reception
from airglance.schemes.contract import Gallery, Matcher, Searcher
from airglance.schemes.ranking import ScoreSearcher
from airglance.schemes.words.common import WordMatcher, WordScheme
from airglance.schemes.words.vocabulary import Vocabulary


def word_weights(vocabulary: Vocabulary, leaves: Array, owners: Array) -> Array:
    """Return each word's share of all features times its inverse document frequency (eq. 6)."""
    words, count = vocabulary.within(leaves, 0), len(vocabulary.leaves(0))
    photos = np.bincount(np.unique(owners * count + words) % count, minlength=count)
    rarity = np.log(max(owners.max() + 1, 2) / np.maximum(photos, 1))
    return np.asarray(np.bincount(words, minlength=count) / len(words) * rarity, np.float32)


class BagOfWords(WordScheme):
    """The histogram goes losslessly if it fits, and else that of the strongest features."""

    def fit(
        self, descriptions: Sequence[Arrays], labels: Sequence[int], count: int, rng: Generator
    ) -> Arrays:
        """Grow the vocabulary, and weigh its words."""
        grown, owners = self._grow(descriptions, rng)
        return grown.model | {
            "weights": word_weights(Vocabulary(grown.model), grown.leaves, owners)
        }

    def matcher(self, model: Arrays) -> Matcher:
        """Return the matcher of a fitted model."""
        return _Matcher(model)


class _Matcher(WordMatcher):
    def __init__(self, model: Arrays) -> None:
        super().__init__(model)
        self._weights = model["weights"]

    def searcher(self, gallery: Gallery) -> Searcher:
        histograms = (self._files(gallery)[:, self._vocabulary.leaves(0)] * self._weights).tocsc()
        norms = np.sqrt((histograms**2).sum(axis=1)) + 1e-30

        def cosines(reception: Reception) -> tuple[Array, int]:
            words, counts = np.unique(
                self._read(message := reception.whole())[1], return_counts=True
            )
            query = counts * self._weights[words]
            return histograms[:, words] @ query / norms / (np.linalg.norm(query) + 1e-30), len(
                message
            )

        return ScoreSearcher(gallery, cosines)
