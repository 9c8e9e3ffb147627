"""`faiss`: the standard vector codes, trained by the faiss library."""

from typing import Annotated

import faiss
import numpy as np
from numpy.random import Generator

from airglance.core.files import Array, Arrays, prefixed
from airglance.core.settings import one_of
from airglance.schemes.baselines.codes import FaissCode
from airglance.schemes.baselines.vectors import VectorScheme, VectorSettings

# 256 centroids would learn a few vectors by heart, so those are filled out with noisy copies.
_FEWEST_VECTORS, _MOST_VECTORS = 3000, 12_000
_NOISE = 0.5
_MOST_STAGES = 50
_ROUNDS = 6


class FaissSettings(VectorSettings):
    """What `faiss:key=value` may set."""

    method: Annotated[str, one_of("itq", "opq", "rq", "rabitq")] = "itq"


class Faiss(VectorScheme):
    """A code is trained for each of `sizes`, up to the longest that the method has."""

    code = FaissCode
    settings_kind = FaissSettings
    settings: FaissSettings

    def train(self, vectors: Array, rng: Generator) -> Arrays:
        """Return the mean, and each size's arrays."""
        mean, method, width = vectors.mean(axis=0), self.settings.method, vectors.shape[1]
        points = _filled_out(vectors - mean, rng)
        longest = {"opq": width, "rq": _MOST_STAGES}.get(method, width // 8)
        sizes = sorted({min(size, longest) for size in self.sizes})
        arrays = {"mean": mean, "sizes": np.array(sizes)}
        train = {"itq": _itq, "opq": _opq, "rq": _residual, "rabitq": _rabitq}[method]
        for size in sizes:
            arrays |= prefixed(str(size), train(points, size))
        return arrays


def _filled_out(points: Array, rng: Generator) -> Array:
    points = points[rng.permutation(len(points))[:_MOST_VECTORS]]
    copies = points[rng.integers(len(points), size=max(_FEWEST_VECTORS - len(points), 0))]
    noise = (_NOISE * points.std() + 1e-4) * rng.standard_normal(copies.shape, np.float32)
    return np.concatenate([points, copies + noise], dtype=np.float32)


def _matrix(transform: faiss.LinearTransform, points: Array) -> Array:
    transform.train(points)
    return np.asarray(faiss.vector_to_array(transform.A).reshape(-1, transform.d_in).T)


def _principal(points: Array, count: int) -> Array:
    return _matrix(faiss.PCAMatrix(points.shape[1], count), points)


def _itq(points: Array, size: int) -> Arrays:
    first = _principal(points, 8 * size)
    rotation = faiss.ITQMatrix(8 * size)
    rotation.max_iter = 20
    return {"map": first @ _matrix(rotation, points @ first)}


def _rabitq(points: Array, size: int) -> Arrays:
    """RaBitQ's bits are signs after a random rotation. Its two floats change no ranking here."""
    first = _principal(points, 8 * size)
    return {"map": first @ _matrix(faiss.RandomRotationMatrix(8 * size, 8 * size), points @ first)}


def _opq(points: Array, size: int) -> Arrays:
    width = size * min(points.shape[1] // size, 8)
    first, rotation = _principal(points, width), faiss.OPQMatrix(width, size)
    quantiser = faiss.ProductQuantizer(width, size, 8)
    quantiser.cp.min_points_per_centroid, rotation.pq = 1, quantiser
    rotation.niter, rotation.niter_pq, rotation.niter_pq_0 = _ROUNDS, 1, _ROUNDS
    mapping = first @ _matrix(rotation, points @ first)
    quantiser.cp.niter = _ROUNDS
    quantiser.train(points @ mapping)
    return {
        "map": mapping,
        "products": faiss.vector_to_array(quantiser.centroids).reshape(size, 256, -1),
    }


def _residual(points: Array, size: int) -> Arrays:
    first = _principal(points, min(points.shape[1], 8 * size))
    quantiser = faiss.ResidualQuantizer(first.shape[1], size, 8)
    # In many dimensions at once, k-means would give most centroids a single point.
    quantiser.cp.progressive_dim_steps, quantiser.cp.niter = 3, _ROUNDS // 2
    quantiser.max_beam_size, quantiser.cp.min_points_per_centroid = 1, 1
    quantiser.train(points @ first)
    stages = faiss.vector_to_array(quantiser.codebooks).reshape(size, 256, -1)
    return {"map": first, "stages": stages, "norms": (stages**2).sum(axis=2)}
