"""`tree`: the vocabulary tree with histogram coding and optimal pruning (Chandrasekhar et al.)."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated

import numpy as np
from numpy.random import Generator
from pydantic import Field
from scipy import sparse

from airglance.core.files import Array, Arrays
from airglance.core.messages import Reception
from airglance.core.settings import one_of
from airglance.schemes.contract import Gallery, Matcher, Searcher
from airglance.schemes.ranking import ScoreSearcher
from airglance.schemes.words import growth, pruning, wire
from airglance.schemes.words.common import WordMatcher, WordScheme, WordSettings
from airglance.schemes.words.vocabulary import Vocabulary

_TRADE_OFFS = {"entropy": 1 / 30, "error": 1.0}


class TreeSettings(WordSettings):
    """What `tree:key=value` may set. docs/schemes.md describes each."""

    depth: int = Field(5, ge=1, le=20)
    weights: Annotated[str, one_of("entropy", "nister")] = "entropy"
    scored_levels: int = Field(1, ge=1)
    code: Annotated[str, one_of(*wire.CODES)] = "histogram"
    prune: Annotated[str, one_of("distortion", "entropy", "error", "none")] = "none"
    trade_off: float | None = Field(None, ge=0)
    feature_bits: float = Field(9, ge=0, le=32)
    keep: Annotated[str, one_of("strongest", "random")] = "strongest"


class Tree(WordScheme):
    """The scheme."""

    settings_kind = TreeSettings
    settings: TreeSettings

    def fit(
        self, descriptions: Sequence[Arrays], labels: Sequence[int], count: int, rng: Generator
    ) -> Arrays:
        """Grow the tree, and mark its nested subtrees."""
        settings, (grown, owners) = self.settings, self._grow(descriptions, rng)
        model = grown.model | {
            "code": np.array(settings.code),
            "feature_bits": np.array(settings.feature_bits),
            "random": np.array(settings.keep == "random"),
        }
        if settings.prune != "none":
            model["split_from"] = pruning.nested(self._prices(grown, np.array(labels)[owners]))
        return model

    def matcher(self, model: Arrays) -> Matcher:
        """Return the matcher of a fitted model."""
        return TreeMatcher(model, self.settings)

    def _prices(self, grown: growth.Grown, classes: Array) -> Array:
        """Prune by the functionals of equations 6 and 7, 9 and 10, or 15 and 16."""
        vocabulary, kind = Vocabulary(grown.model), self.settings.prune
        shares, costs = vocabulary.visits / len(classes), grown.errors / len(classes)
        if kind in _TRADE_OFFS:
            by_class = growth.counts(vocabulary, grown.leaves, classes, classes.max() + 1)
            everything = sparse.csc_array(np.bincount(classes)[:, None].astype(np.float32))
            by_class = sparse.hstack([everything, by_class[:, 1:]], "csc")
            if kind == "entropy":
                confusion = growth.class_entropies(by_class) / np.log(2)
            else:
                confusion = 1 - by_class.max(axis=0).toarray() / np.maximum(vocabulary.visits, 1)
            given = self.settings.trade_off
            costs = costs + (_TRADE_OFFS[kind] if given is None else given) * shares * confusion
        rates = -shares * np.log2(np.where(shares > 0, shares, 1))
        return pruning.slopes(vocabulary.parents, costs, rates)


class TreeMatcher(WordMatcher):
    """Scores by the L1 distance between weighted, normalised tree histograms (equation 3)."""

    def __init__(self, model: Arrays, settings: TreeSettings) -> None:
        super().__init__(model)
        self._settings = settings

    def searcher(self, gallery: Gallery) -> Searcher:
        """Build the inverted files. A score is one less half the distance."""
        vocabulary, files = self._vocabulary, self._files(gallery)
        weights = self._node_weights(files, gallery.starts)

        @lru_cache(8)
        def weighting(tree: int) -> tuple[Array, Array]:
            """A path that ends early repeats its leaf down to the tree's deepest level."""
            leaves, depths = vocabulary.leaves(tree), vocabulary.depths
            above = depths[leaves[-1]] - self._settings.scored_levels
            repeats = (vocabulary.holds(tree) & (depths > above)).astype(np.float32)
            repeats[leaves] = depths[leaves[-1]] - np.maximum(depths[leaves] - 1, above)
            return weights * repeats, files @ (weights * repeats) + 1e-9

        def scores(reception: Reception) -> tuple[Array, int]:
            tree, leaves = self._read(message := reception.whole())
            node_weights, norms = weighting(tree)
            visited = vocabulary.paths(vocabulary.leaves(tree)[leaves])[0]
            nodes, counts = np.unique(visited, return_counts=True)
            query = counts / (counts @ node_weights[nodes] + 1e-9)
            lists = files[:, nodes]
            own = np.repeat(np.arange(len(nodes)), np.diff(lists.indptr))
            shared = np.minimum(query[own], lists.data / norms[lists.indices])
            total = np.bincount(lists.indices, shared * node_weights[nodes][own], len(norms))
            return total, len(message)

        return ScoreSearcher(gallery, scores)

    def _node_weights(self, files: sparse.csc_array, starts: Array) -> Array:
        """Return those of equation 2 or 13. With one class they would all be 0, so they are 1."""
        classes, photos = len(starts) - 1, np.arange(starts[-1])
        members = sparse.csr_array((np.ones(len(photos), np.float32), photos, starts))
        by_class = (members @ files).tocsc()
        visitors = np.diff(by_class.indptr)
        if self._settings.weights == "nister":
            confusion = np.log(np.maximum(visitors, 1))
        else:
            # Classes are equally likely, however many features each has.
            features = by_class[:, 1 : 1 + self._vocabulary.branch].sum(axis=1)
            evened = by_class / (features[:, None] + 1e-9)
            confusion = growth.class_entropies(evened.tocsc())
        weights = np.maximum(np.log(max(classes, np.e * (classes == 1))) - confusion, 0)
        return np.where(visitors > 0, weights, 0).astype(np.float32)
