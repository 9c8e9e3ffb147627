"""Describing gallery photos by their SIFT features, and growing a vocabulary tree on them."""

from collections.abc import Sequence
from typing import NamedTuple

import faiss
import numpy as np
from numpy.random import Generator
from scipy import sparse

from airglance.core.errors import GalleryError
from airglance.core.files import Array, Arrays
from airglance.core.photos import Pixels
from airglance.core.work import in_parallel
from airglance.features import keypoints, views
from airglance.features.keypoints import root_sift
from airglance.schemes.words.vocabulary import NEVER, SCALE, Vocabulary, query_features

MOST_POINTS = 2_000_000

_VIEW_SIDE_PX = 320
_VIEW_FEATURES = 500
_ROUNDS = 10


def describe(picture: Pixels, view_count: int, rng: Generator) -> dict[str, Array]:
    """Find the features of a photo, and then those of its simulated views."""
    item, found = views.without_margin(picture), [query_features(picture)]
    for number in range(view_count):
        view = views.render(item, [], number, _VIEW_SIDE_PX, rng)
        found.append(keypoints.detect(view, _VIEW_SIDE_PX, _VIEW_FEATURES, 1, 2).descriptors)
    return {"sift": np.concatenate(found), "ends": np.cumsum([len(part) for part in found])}


def as_query(description: Arrays) -> dict[str, Array]:
    """Return what a camera would measure of a gallery photo."""
    return {"sift": description["sift"][: description["ends"][0]]}


class Grown(NamedTuple):
    """A whole tree, with what pruning needs to know of it."""

    model: dict[str, Array]
    errors: Array
    """The sum of squared distances from each node's points to their mean."""
    leaves: Array
    """Where each point fell."""


def sample(descriptions: Sequence[Arrays], rng: Generator) -> tuple[Array, Array]:
    """Return up to `MOST_POINTS` descriptors, and the number of each one's photo."""
    parts = [description["sift"] for description in descriptions]
    owners = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    kept = rng.permutation(len(owners))[:MOST_POINTS]
    return np.concatenate(parts)[kept], owners[kept]


def grow(descriptors: Array, branch: int, depth: int) -> Grown:
    """Run k-means, and again within each cluster. One of under `branch` points stays a leaf."""
    if len(descriptors) < branch:
        raise GalleryError(
            f"the photos have {len(descriptors)} keypoints in all, and a tree needs {branch}: "
            "add photos with more texture"
        )

    def divide(members: Array) -> tuple[Array, list[Array], list[float]]:
        faiss.omp_set_num_threads(1)
        points = root_sift(descriptors[members])
        means = faiss.Kmeans(128, branch, niter=_ROUNDS, min_points_per_centroid=1)
        means.train(points)
        centroids = np.round(SCALE * np.asarray(means.centroids)).clip(0, 255)
        nearest = (SCALE * points @ centroids.T - (centroids**2).sum(axis=1) / 2).argmax(axis=1)
        chosen = [nearest == child for child in range(branch)]
        return centroids, [members[c] for c in chosen], [_error(points[c]) for c in chosen]

    level = [np.arange(len(descriptors))]
    blocks, splits, visits = [], [], [len(descriptors)]
    errors, leaves = [_error(root_sift(descriptors))], np.zeros(len(descriptors), int)
    for _ in range(depth):
        splits += [len(members) >= branch for members in level]
        divided = list(in_parallel(divide, (m for m in level if len(m) >= branch)))
        blocks += [centroids.astype(np.uint8) for centroids, _, _ in divided]
        errors += [error for _, _, children in divided for error in children]
        level = [members for _, children, _ in divided for members in children]
        for members in level:
            leaves[members] = len(visits)
            visits.append(len(members))
    model: dict[str, Array] = {
        "centroids": np.stack(blocks),
        "split_from": np.where(splits + [False] * len(level), 0, NEVER).astype(np.uint8),
        "visits": np.array(visits, np.uint32),
    }
    return Grown(model, np.array(errors), leaves)


def counts(vocabulary: Vocabulary, leaves: Array, owners: Array, count: int) -> sparse.csc_array:
    """Return how often each of `count` owners visits each node: the inverted files, as columns."""
    nodes, origins = vocabulary.paths(leaves)
    shape = (count, len(vocabulary.parents))
    return sparse.csc_array((np.ones(len(nodes), np.float32), (owners[origins], nodes)), shape)


def class_entropies(by_class: sparse.csc_array) -> Array:
    """Return the entropy in nats of the classes that visit each node."""
    totals, logs = np.maximum(by_class.sum(axis=0, dtype=float), 1e-12), by_class.astype(float)
    logs.data *= np.log(logs.data)
    return np.asarray(np.maximum(np.log(totals) - logs.sum(axis=0) / totals, 0))


def _error(points: Array) -> float:
    """The points are unit vectors."""
    total = points.sum(axis=0, dtype=float)
    return float(len(points) - total @ total / max(len(points), 1))
