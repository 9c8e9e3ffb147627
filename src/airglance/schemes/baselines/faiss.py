"""`faiss`: the standard vector codes, trained by the faiss library."""

from collections import ChainMap
from typing import Annotated

import faiss
import numpy as np
from numpy.random import Generator
from scipy.linalg import orthogonal_procrustes
from threadpoolctl import threadpool_limits

from airglance.core.files import Array, Arrays, prefixed
from airglance.core.settings import one_of
from airglance.core.work import in_parallel
from airglance.schemes.baselines.codes import FaissCode
from airglance.schemes.baselines.vectors import VectorScheme, VectorSettings

# 256 centroids would learn a few vectors by heart, so those are filled out with noisy copies.
_FEWEST_VECTORS, _MOST_VECTORS = 3000, 12_000
_NOISE = 0.5
_MOST_STAGES = 50
_ROUNDS, _ITQ_ROUNDS = 6, 20
# Past this, faiss's own ITQ spends many seconds in LAPACK's older SVD.
_MOST_FAISS_ITQ_BITS = 256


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
        with threadpool_limits(1):
            principal = _matrix(faiss.PCAMatrix(width, width), points)

        # A size to a core: on a busy machine, LAPACK's own threads would spin for minutes.
        def at(size: int) -> dict[str, Array]:
            faiss.omp_set_num_threads(1)
            count = size * min(width // size, 8) if method == "opq" else min(width, 8 * size)
            own = train(points @ (first := principal[:, :count]), size)
            own["map"] = first @ own["map"] if "map" in own else first
            return prefixed(str(size), own)

        return arrays | dict(ChainMap(*in_parallel(at, reversed(sizes))))


def _filled_out(points: Array, rng: Generator) -> Array:
    points = points[rng.permutation(len(points))[:_MOST_VECTORS]]
    copies = points[rng.integers(len(points), size=max(_FEWEST_VECTORS - len(points), 0))]
    noise = (_NOISE * points.std() + 1e-4) * rng.standard_normal(copies.shape, np.float32)
    return np.concatenate([points, copies + noise], dtype=np.float32)


def _matrix(transform: faiss.LinearTransform, points: Array) -> Array:
    transform.train(points)
    return np.asarray(faiss.vector_to_array(transform.A).reshape(-1, transform.d_in).T)


def _itq(points: Array, size: int) -> dict[str, Array]:
    if 8 * size <= _MOST_FAISS_ITQ_BITS:
        rotation = faiss.ITQMatrix(8 * size)
        rotation.max_iter = _ITQ_ROUNDS
        return {"map": _matrix(rotation, points)}
    turn = _rabitq(points, size)["map"]
    for _ in range(_ITQ_ROUNDS):
        turn = orthogonal_procrustes(points, np.sign(points @ turn))[0]
    return {"map": turn}


def _rabitq(points: Array, size: int) -> dict[str, Array]:
    """RaBitQ's bits are signs after a random rotation. Its two floats change no ranking here."""
    return {"map": _matrix(faiss.RandomRotationMatrix(8 * size, 8 * size), points)}


def _opq(points: Array, size: int) -> dict[str, Array]:
    rotation = faiss.OPQMatrix(points.shape[1], size)
    quantiser = faiss.ProductQuantizer(points.shape[1], size, 8)
    quantiser.cp.min_points_per_centroid, rotation.pq = 1, quantiser
    rotation.niter, rotation.niter_pq, rotation.niter_pq_0 = _ROUNDS, 1, _ROUNDS
    turn = _matrix(rotation, points)
    quantiser.cp.niter = _ROUNDS
    quantiser.train(points @ turn)
    products = faiss.vector_to_array(quantiser.centroids).reshape(size, 256, -1)
    return {"map": turn, "products": products}


def _residual(points: Array, size: int) -> dict[str, Array]:
    quantiser = faiss.ResidualQuantizer(points.shape[1], size, 8)
    # In many dimensions at once, k-means would give most centroids a single point.
    quantiser.cp.progressive_dim_steps, quantiser.cp.niter = 3, _ROUNDS // 2
    quantiser.max_beam_size, quantiser.cp.min_points_per_centroid = 1, 1
    quantiser.train(points)
    stages = faiss.vector_to_array(quantiser.codebooks).reshape(size, 256, -1)
    return {"stages": stages, "norms": (stages**2).sum(axis=2)}
