"""What the schemes of visual words share, on the gallery's side."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from numpy.random import Generator
from pydantic import Field
from scipy import sparse

from airglance.core.files import Array, Arrays
from airglance.core.photos import Pixels
from airglance.core.settings import Settings
from airglance.features.pooling import unit
from airglance.schemes.contract import Gallery, Record
from airglance.schemes.words import growth, wire
from airglance.schemes.words.encoder import TreeEncoder
from airglance.schemes.words.vocabulary import MOST_FEATURES

_SKETCH_NODES = 128


class WordSettings(Settings):
    """What every scheme of visual words may set."""

    branch: int = Field(10, ge=2, le=100)
    depth: int = Field(4, ge=1, le=20)
    views: int = Field(4, ge=0, le=48)
    features: int = Field(MOST_FEATURES, ge=1, le=MOST_FEATURES)


class WordScheme:
    """Describes photos by their features, and grows a vocabulary on them."""

    progressive = False
    settings_kind: type[WordSettings] = WordSettings
    sizes: tuple[int, ...] = (10, 25, 50, 120, 240, 500, 1200)
    backbone = b""

    def __init__(self, options: str, backbone: Callable[[], bytes]) -> None:
        self.settings = self.settings_kind.parse(options)
        self.options = self.settings.spell()
        self.measures = f"sift {self.settings.views}"

    def describe(self, picture: Pixels, others: Sequence[Pixels], rng: Generator) -> Arrays:
        """Find the features of the photo and of its simulated views."""
        return growth.describe(picture, self.settings.views, rng)

    def _grow(self, descriptions: Sequence[Arrays], rng: Generator) -> tuple[growth.Grown, Array]:
        """Return a tree whose model sends histograms unpruned, and each point's photo."""
        points, owners = growth.sample(descriptions, rng)
        grown = growth.grow(points, self.settings.branch, self.settings.depth)
        plain = {"version": wire.VERSION, "code": "histogram", "features": self.settings.features}
        for name, value in (plain | {"feature_bits": 0, "random": False}).items():
            grown.model[name] = np.array(value)
        return grown, owners


class WordMatcher:
    """Enrols a photo as the leaves of its features."""

    def __init__(self, model: Arrays) -> None:
        self._encoder = TreeEncoder(model)
        self._vocabulary = self._encoder.vocabulary
        self._read = lru_cache(64)(self._encoder.wire.read)

    def enrol(self, description: Arrays) -> Record:
        """Keep the leaves. The vector is only a sketch, for telling which photos are alike."""
        leaves = self._vocabulary.quantise(description["sift"])
        top = np.bincount(self._vocabulary.paths(leaves)[0], minlength=_SKETCH_NODES)
        sketch = unit(np.sqrt(top[:_SKETCH_NODES], dtype=np.float32))
        return Record(sketch, {"leaves": leaves.astype(np.uint32)})

    def probe(self, description: Arrays, max_bytes: int) -> bytes:
        """Send the photo as a camera would."""
        return self._encoder.write(growth.as_query(description), max_bytes)

    def facts(self, message: bytes) -> dict[str, float]:
        """Return the Stirling bound on a message, and the memory of the tree that it used."""
        tree, leaves = self._read(message)
        nodes = len(self._vocabulary.leaves(tree)) * (1 + 1 / (self._vocabulary.branch - 1))
        return {
            "features": len(leaves),
            "stirling_bytes": self._encoder.wire.stirling_bytes(tree, leaves),
            "tree_memory_bytes": 128 * nodes,
        }

    def _files(self, gallery: Gallery) -> sparse.csc_array:
        parts = [gallery.detail(row)["leaves"] for row in range(len(gallery.vectors))]
        owners = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        return growth.counts(self._vocabulary, np.concatenate(parts), owners, len(parts))
