"""The gallery's side of any scheme that sends one embedding vector."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, ClassVar

import numpy as np
from numpy.random import Generator

from airglance.core.errors import SettingsError
from airglance.core.files import Array, Arrays, prefixed, under
from airglance.core.messages import Reception
from airglance.core.settings import one_of
from airglance.features.pooling import unit
from airglance.schemes import registry
from airglance.schemes.baselines.codes import VectorCode, VectorEncoder
from airglance.schemes.contract import Gallery, Matcher, Record, Searcher
from airglance.schemes.glance.encoder import Codec
from airglance.schemes.glance.scheme import EmbeddingSettings, Glance
from airglance.schemes.ranking import ScoreSearcher

Embedding = Annotated[str, one_of("class", "glance")]


class VectorSettings(EmbeddingSettings):
    """What every such scheme may set."""

    embedding: Embedding = "class"
    """The backbone's plain class token of the whole picture, or `glance`'s embedding."""


class Vectors:
    """Reads the vectors of one embedding out of photos' descriptions."""

    def __init__(self, model: Arrays) -> None:
        self._codec = Codec(glance) if (glance := under("glance", model)) else None

    def item(self, description: Arrays) -> Array:
        """Return the photo as the gallery keeps it."""
        return self._codec.as_item(description) if self._codec else unit(description["plain"][0])

    def query(self, description: Arrays) -> Array:
        """Return the photo as a camera would see it."""
        return self._codec.as_query(description) if self._codec else self.item(description)

    def looks(self, description: Arrays) -> Array:
        """Return a vector for each of the photo's looks and simulated views."""
        if self._codec is None:
            return unit(description["plain"])
        return np.stack([self._codec.embed(row[None], [1.0]) for row in description["descriptors"]])


class VectorScheme(Glance):
    """A subclass names its `code`, and trains the arrays that the code needs."""

    code: ClassVar[type[VectorCode]]
    settings_kind: type[VectorSettings] = VectorSettings
    settings: VectorSettings
    progressive = False
    sizes: tuple[int, ...] = (4, 10, 24, 50, 120, 240)

    @classmethod
    def register(cls, name: str) -> None:
        """Add this scheme, with an encoder for its code, under `name`."""
        registry.register(
            name, cls, type(f"{cls.__name__}Encoder", (VectorEncoder,), {"code": cls.code})
        )

    @abstractmethod
    def train(self, vectors: Array, rng: Generator) -> Arrays:
        """Return the code's arrays, given vectors of the fitted photos and their views."""

    def fit(
        self, descriptions: Sequence[Arrays], labels: Sequence[int], count: int, rng: Generator
    ) -> Arrays:
        """Fit the embedding, and train the code on it."""
        model = self._fit_embedding(descriptions, labels, count, rng)
        examples = self._examples(Vectors(model), descriptions)
        return model | prefixed("code", self.train(examples, rng))

    def matcher(self, model: Arrays) -> Matcher:
        """Return the matcher of a fitted model."""
        return VectorMatcher(model, self.code(under("code", model)))

    def _examples(self, vectors: Vectors, descriptions: Sequence[Arrays]) -> Array:
        return np.concatenate(list(map(vectors.looks, descriptions)))

    def _fit_embedding(
        self, descriptions: Sequence[Arrays], labels: Sequence[int], count: int, rng: Generator
    ) -> dict[str, Array]:
        if self.settings.embedding == "class":
            return {}
        return prefixed("glance", super().fit(descriptions, labels, count, rng))


class VectorMatcher:
    """Scores by the cosine of what arrived with the unquantised gallery."""

    def __init__(self, model: Arrays, code: VectorCode) -> None:
        self._vectors, self._code = Vectors(model), code
        self._read = lru_cache(64)(code.read)

    def enrol(self, description: Arrays) -> Record:
        """Keep the photo's vector."""
        return Record(self._vectors.item(description), {})

    def probe(self, description: Arrays, max_bytes: int) -> bytes:
        """Send the photo as a camera would."""
        return self._code.write(self._vectors.query(description), max_bytes)

    def facts(self, message: bytes) -> dict[str, float]:
        """Return what the code has to say of a message."""
        return self._code.facts(message)

    def searcher(self, gallery: Gallery) -> Searcher:
        """Prepare to search `gallery`."""
        projected = lru_cache(16)(lambda size: unit(self._code.project(gallery.vectors, size)))

        def cosines(reception: Reception) -> tuple[Array, int]:
            vector = unit(self._read(message := reception.whole()).astype(np.float32))
            rows = projected(self._code.alike(len(message)))
            if vector.shape != rows.shape[1:]:
                raise SettingsError(
                    f"{type(self._code).__name__}.read gives the shape {vector.shape}, and each "
                    f"row of its project has {rows.shape[1:]}: they must be alike"
                )
            return rows @ vector, len(message)

        return ScoreSearcher(gallery, cosines)
