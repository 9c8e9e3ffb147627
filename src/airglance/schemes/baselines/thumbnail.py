"""`thumbnail`: the camera sends a tiny picture, and the server embeds it."""

from collections.abc import Sequence
from functools import cache
from typing import Annotated

import numpy as np
from numpy.random import Generator
from pydantic import Field

from airglance.core import codecs, photos
from airglance.core.files import Array, Arrays
from airglance.core.settings import one_of
from airglance.schemes.baselines.codes import Embedder, VectorCode
from airglance.schemes.baselines.thumbnails import SIDES_PX, Thumbnails, framing
from airglance.schemes.baselines.vectors import (
    Embedding,
    VectorMatcher,
    VectorScheme,
    VectorSettings,
)
from airglance.schemes.contract import Matcher

_QUALITIES = {"jpeg": 20, "webp": 25, "avif": 30}


class ThumbnailSettings(VectorSettings):
    """What `thumbnail:key=value` may set."""

    embedding: Embedding = "glance"
    format: Annotated[str, one_of("best", *codecs.FORMATS)] = "best"
    quality: int | None = Field(None, ge=0, le=100)
    crop: float = Field(0.7, ge=0.1, le=1)


class Thumbnail(VectorScheme):
    """The scheme."""

    settings_kind = ThumbnailSettings
    settings: ThumbnailSettings
    sizes = (50, 120, 240, 1000)
    describe_vector = None  # type: ignore[assignment]

    def train(self, vectors: Array, rng: Generator) -> Arrays:
        """Return the headers that this machine's encoders write."""
        settings = self.settings
        formats = codecs.FORMATS if settings.format == "best" else (settings.format,)
        qualities = [
            _QUALITIES[f] if settings.quality is None else settings.quality for f in formats
        ]
        heads = [head for pair in zip(formats, qualities, strict=True) for head in _headers(*pair)]
        return {
            "formats": np.array(formats),
            "qualities": np.array(qualities),
            "headers": np.frombuffer(b"".join(heads), np.uint8),
            "ends": np.cumsum([len(head) for head in heads]),
            "crop": np.array(settings.crop),
        }

    def fit(
        self, descriptions: Sequence[Arrays], labels: Sequence[int], count: int, rng: Generator
    ) -> Arrays:
        """Fit the server's embedding."""
        return {
            **self._fit_embedding(descriptions, labels, count, rng),
            **self.train(np.zeros(0), rng),
        }

    def matcher(self, model: Arrays) -> Matcher:
        """Return the matcher of a fitted model."""
        return _Matcher(model, self.backbone)


@cache
def _headers(kind: str, quality: int) -> list[bytes]:
    return [codecs.header(kind, side, quality) for side in SIDES_PX]


class _PictureCode(VectorCode):
    def __init__(self, model: Arrays, backbone: bytes) -> None:
        super().__init__(model)
        # A matcher's callers already keep every core busy.
        self._thumbnails, self._embedder = Thumbnails(model), Embedder(model, backbone, threads=1)

    def write(self, vector: Array, max_bytes: int) -> bytes:
        """Here the `vector` is a picture."""
        return self._thumbnails.write(framing(vector, float(self.arrays["crop"])), max_bytes)

    def read(self, message: bytes) -> Array:
        return self._embedder.embed(self._thumbnails.read(message), framed=True)


class _Matcher(VectorMatcher):
    def __init__(self, model: Arrays, backbone: bytes) -> None:
        super().__init__(model, _PictureCode(model, backbone))

    def probe(self, description: Arrays, max_bytes: int) -> bytes:
        return self._code.write(photos.load(description["small"].tobytes()), max_bytes)

    def facts(self, message: bytes) -> dict[str, float]:
        return {"side_px": SIDES_PX[message[0] % len(SIDES_PX)]}
