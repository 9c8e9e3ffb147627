"""Statistics fitted beforehand on general photos, and the command that fits them.

python -m airglance.schemes.glance.prior FOLDER... -o prior.npz
"""

import argparse
from collections.abc import Sequence
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.linalg import eigh

from airglance.core import photos
from airglance.core.files import Array, Arrays, prefixed, under, unpack
from airglance.core.work import in_parallel
from airglance.features.backbone import Backbone, read_backbone
from airglance.features.keypoints import root_sift
from airglance.features.pooling import unit
from airglance.schemes.glance.description import describe
from airglance.schemes.glance.scatter import Scatter
from airglance.schemes.glance.wire import WORDS

_VIEWS = 3
_WITHIN_RANK = 384
_BETWEEN_RANK = 256
_KEYPOINTS_A_PHOTO = 150
_KMEANS_ROUNDS = 8


@cache
def shipped() -> Arrays:
    """Return the prior that comes with the package."""
    return unpack(resources.files(__package__).joinpath("prior.npz").read_bytes())


def scatter(prior: Arrays) -> Scatter:
    """Rebuild a scatter from what `compressed` gave."""
    within, between = (_expand(under(name, prior)) for name in ("within", "between"))
    return Scatter(prior["mean"], prior["scales"], within, between)


def compressed(general: Scatter) -> dict[str, Array]:
    """Return a scatter in a megabyte or two."""
    return {
        "mean": general.mean,
        "scales": general.scales,
        **prefixed("within", _compress(general.within, _WITHIN_RANK)),
        **prefixed("between", _compress(general.between, _BETWEEN_RANK)),
    }


def fit(paths: Sequence[Path], backbone: Backbone, rng: Generator) -> dict[str, Array]:
    """Fit a prior, taking each photo as an item of its own."""

    def measure(job: tuple[Path, Generator]) -> Arrays:
        path, own = job
        clutter = [photos.load(paths[i]) for i in own.integers(len(paths), size=2)]
        return describe(backbone, photos.load(path), clutter, _VIEWS, own)

    descriptions = list(in_parallel(measure, zip(paths, rng.spawn(len(paths)), strict=True)))
    general = Scatter.measure(descriptions, range(len(paths)))
    tokens = np.concatenate([d["tokens"] for d in descriptions], dtype=np.float32)
    sift = np.concatenate([d["sift"][:_KEYPOINTS_A_PHOTO] for d in descriptions])
    return {
        "weights": np.array(backbone.weights_id),
        **compressed(general),
        "token_mean": tokens.mean(axis=0),
        "token_covariance": np.cov(tokens.T).astype(np.float16),
        "vocabulary": _vocabulary(root_sift(sift), rng),
    }


def _compress(covariance: Array, rank: int) -> dict[str, Array]:
    """Keep the strongest directions in bytes, and the diagonal of what is left."""
    size = len(covariance)
    values, vectors = eigh(covariance, subset_by_index=(max(size - rank, 0), size - 1))
    factors = vectors * np.sqrt(np.maximum(values, 1e-12))
    steps = np.abs(factors).max(axis=0) / 63
    rest = np.maximum(covariance.diagonal() - (factors**2).sum(axis=1), 0)
    return {"levels": np.round(factors / steps).astype(np.int8), "steps": steps, "rest": rest}


def _expand(parts: Arrays) -> Array:
    factors = parts["levels"] * parts["steps"]
    covariance: Array = factors @ factors.T + np.diag(parts["rest"])
    return covariance


def _vocabulary(points: Array, rng: Generator) -> Array:
    from scipy.cluster.vq import kmeans2  # It would slow the start of every search.

    starts = points[rng.choice(len(points), WORDS, replace=False)]
    centroids, _ = kmeans2(points, starts, _KMEANS_ROUNDS, minit="matrix")
    return np.round(unit(centroids) * 512).clip(0, 255).astype(np.uint8)


def main() -> None:
    """Fit the default backbone's prior on the photos in some folders."""
    parser = argparse.ArgumentParser(description=main.__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("-o", "--output", type=Path, required=True)
    arguments = parser.parse_args()
    paths = [
        path
        for folder in arguments.folders
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in photos.SUFFIXES
    ]
    backbone = Backbone(read_backbone(None), threads=1)
    prior: dict[str, Any] = fit(paths, backbone, np.random.default_rng(0))
    np.savez_compressed(arguments.output, **prior)


if __name__ == "__main__":
    main()
