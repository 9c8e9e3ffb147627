"""`sparse`: scalable search by hierarchical sparse coding of the word histogram."""

from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import takewhile
from typing import Annotated, Self

import numpy as np
from numpy.random import Generator
from pydantic import Field, model_validator

from airglance.core.errors import GalleryError, SettingsError
from airglance.core.files import Array, Arrays
from airglance.core.messages import MAX_QUERY_BYTES, Reception
from airglance.core.settings import one_of
from airglance.core.work import in_parallel
from airglance.schemes.contract import Gallery, Matcher, Record, Searcher
from airglance.schemes.ranking import ScoreSearcher
from airglance.schemes.words import dictionary, growth
from airglance.schemes.words.bow import word_weights
from airglance.schemes.words.common import WordScheme, WordSettings
from airglance.schemes.words.solver import Solver
from airglance.schemes.words.sparse_encoder import SparseEncoder, histogram
from airglance.schemes.words.stream import RANKINGS
from airglance.schemes.words.vocabulary import Vocabulary

_MOST_WORDS = 50_000
_MOST_ATOMS = 8192
_IDF_SAMPLES = 500


class SparseSettings(WordSettings):
    """What `sparse:key=value` may set. docs/schemes.md describes each."""

    dictionary: Annotated[str, one_of("tree", "lasso")] = "tree"
    groups: int = Field(100, ge=1)
    levels: int = Field(4, ge=1, le=8)
    penalty: float = Field(0.02, ge=1e-5, le=0.5)
    ranking: Annotated[str, one_of(*RANKINGS)] | None = None
    rounds: int = Field(6, ge=0, le=1000)

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.dictionary == "lasso" and self.ranking in ("level", "group"):
            raise SettingsError(f"a lasso has no {self.ranking}s: rank it by idf or at random")
        if self.branch**self.depth > _MOST_WORDS:
            raise SettingsError(f"a dictionary spans {_MOST_WORDS} words at most: lower the depth")
        if self.groups * (2**self.levels - 1) >= _MOST_ATOMS:
            raise SettingsError(f"a dictionary has {_MOST_ATOMS} atoms at most: take fewer groups")
        return self


class Sparse(WordScheme):
    """The scheme. Atoms are mixtures of the fitted photos' histograms, so its kit reveals those."""

    progressive = True
    sizes = (2, 4, 10, 25, 50, 120, 240, 1200)
    settings_kind = SparseSettings
    settings: SparseSettings

    def fit(
        self, descriptions: Sequence[Arrays], labels: Sequence[int], count: int, rng: Generator
    ) -> Arrays:
        """Grow the vocabulary, and learn the dictionary on every photo and view."""
        settings, (grown, owners) = self.settings, self._grow(descriptions, rng)
        vocabulary, tree = Vocabulary(grown.model), settings.dictionary == "tree"
        weights, size = word_weights(vocabulary, grown.leaves, owners), 2**settings.levels - 1
        parts = [part for d in descriptions for part in np.split(d["sift"], d["ends"][:-1])]
        parts = [parts[n] for n in rng.permutation(len(parts))[: dictionary.MOST_SAMPLES]]
        samples = np.stack(list(in_parallel(partial(histogram, vocabulary, weights), parts)))
        if not samples.any():
            raise GalleryError("every word is in every photo: add photos, or raise the depth")
        shape = settings.groups, size, settings.penalty, settings.rounds
        atoms = dictionary.learn(samples, *shape, rng, tree=tree)
        ranking, order = (
            settings.ranking or ("group" if tree else "idf"),
            rng.permutation(len(atoms)),
        )
        if ranking == "idf":
            solver = Solver(atoms @ atoms.T, size, settings.penalty, tree=tree)
            codes = in_parallel(
                partial(solver.code, tolerance=1e-2), samples[:_IDF_SAMPLES] @ atoms.T
            )
            order = np.argsort(np.count_nonzero(list(codes), axis=0), kind="stable")
        chosen = {"group_size": size, "penalty": settings.penalty, "tree": tree, "ranking": ranking}
        return grown.model | {
            "weights": weights,
            "atoms_by_word": np.ascontiguousarray(atoms.T, np.float16),
            "order": order,
            **{name: np.array(value) for name, value in chosen.items()},
        }

    def matcher(self, model: Arrays) -> Matcher:
        """Return the matcher of a fitted model."""
        return _Matcher(model)


class _Matcher:
    """Scores by the cosine of the rebuilt histogram with each photo's own.

    That is the coefficients' inner product with the photo's overlaps, so only those are kept.
    """

    def __init__(self, model: Arrays) -> None:
        self._encoder = SparseEncoder(model)
        self._read = lru_cache(64)(self._rebuilt)

    def enrol(self, description: Arrays) -> Record:
        return Record(self._encoder.overlaps(description["sift"]), {})

    def probe(self, description: Arrays, max_bytes: int) -> bytes:
        return self._encoder.write(growth.as_query(description), max_bytes)

    def facts(self, message: bytes) -> dict[str, float]:
        return {"coefficients": int(np.count_nonzero(self._read(message)))}

    def searcher(self, gallery: Gallery) -> Searcher:
        def cosines(reception: Reception) -> tuple[Array, int]:
            arrived = reception.by_offset()
            prefix = bytes(
                map(arrived.__getitem__, takewhile(arrived.__contains__, range(MAX_QUERY_BYTES)))
            )
            return gallery.vectors @ self._read(prefix), len(prefix)

        return ScoreSearcher(gallery, cosines)

    def _rebuilt(self, prefix: bytes) -> Array:
        """Return the coefficients, scaled so that the histogram they rebuild has unit length."""
        code = self._encoder.stream.read(prefix)
        used = np.flatnonzero(code)
        square = code[used] @ self._encoder.gram[np.ix_(used, used)] @ code[used]
        return np.asarray(code / np.sqrt(square + 1e-12))
