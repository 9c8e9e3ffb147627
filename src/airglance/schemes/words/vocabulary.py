"""A vocabulary tree as the camera holds it, with the nested trees that pruning leaves of it."""

from functools import cached_property, lru_cache

import numpy as np

from airglance.core.files import Array, Arrays
from airglance.core.photos import Pixels
from airglance.features import keypoints
from airglance.features.keypoints import root_sift

SCALE = 512
"""A centroid's bytes are its RootSIFT values times this."""
NEVER = 255
MOST_FEATURES = 1023

_QUERY_SIDE_PX = 400
_QUERY_SIGMA = 0.3


def query_features(picture: Pixels) -> Array:
    """Return a query's SIFT descriptors, strongest and most central first."""
    return keypoints.detect(picture, _QUERY_SIDE_PX, MOST_FEATURES, _QUERY_SIGMA, 2).descriptors


class Vocabulary:
    """Nodes are numbered level by level. The `b`th that is split has the `b`th block of them."""

    def __init__(self, model: Arrays) -> None:
        self._blocks = model["centroids"]
        """Split nodes x branches x 128."""
        self.split_from = model["split_from"]
        """For each node, the first nested tree in which it has children, or `NEVER`."""
        self.visits = model["visits"]
        self.branch = self._blocks.shape[1]
        self._split = np.flatnonzero(self.split_from != NEVER)
        self.parents = np.append(0, np.repeat(self._split, self.branch))
        self.trees = int(self.split_from[self._split].max(initial=0)) + 1
        self._block_of = np.full(len(self.parents), -1)
        self._block_of[self._split] = np.arange(len(self._split))
        self.leaves = lru_cache(None)(self._leaves)

    @cached_property
    def depths(self) -> Array:
        """Each node's level; the root's is 0."""
        depths, end = np.zeros(len(self.parents), int), 1
        while end < len(depths):
            depths[end:] += 1
            end = 1 + self.branch * int(np.searchsorted(self._split, end))
        return depths

    @cached_property
    def _half_norms(self) -> Array:
        return np.asarray(np.einsum("bkd,bkd->bk", self._blocks, self._blocks, dtype="f4") / 2)

    def quantise(self, descriptors: Array) -> Array:
        """Return the leaf of the whole tree that each SIFT descriptor falls to."""
        points, nodes = SCALE * root_sift(descriptors)[..., None], np.zeros(len(descriptors), int)
        while len(going := np.flatnonzero(self._block_of[nodes] >= 0)):
            blocks = self._block_of[nodes[going]]
            overlaps = (self._blocks[blocks].astype(np.float32) @ points[going])[..., 0]
            nodes[going] = (
                1 + self.branch * blocks + (overlaps - self._half_norms[blocks]).argmax(1)
            )
        return nodes

    def holds(self, tree: int) -> Array:
        """Say which nodes a nested tree has."""
        held: Array = self.split_from[self.parents] <= tree
        held[0] = True
        return held

    def within(self, nodes: Array, tree: int) -> Array:
        """Return the places among a nested tree's `leaves` of the nodes, or of their ancestors."""
        while (cut := (self.split_from[self.parents[nodes]] > tree) & (nodes > 0)).any():
            nodes = np.where(cut, self.parents[nodes], nodes)
        return np.asarray(np.searchsorted(self.leaves(tree), nodes))

    def paths(self, nodes: Array) -> tuple[Array, Array]:
        """Return every node from these up to below the root, and which of these it is above."""
        steps = [(nodes, np.arange(len(nodes)))]
        while len(steps[-1][0]):
            above, origins = self.parents[steps[-1][0]], steps[-1][1]
            steps.append((above[above > 0], origins[above > 0]))
        return np.concatenate([s[0] for s in steps]), np.concatenate([s[1] for s in steps])

    def _leaves(self, tree: int) -> Array:
        """Return a nested tree's leaves, level by level."""
        return np.flatnonzero(self.holds(tree) & (self.split_from > tree))
