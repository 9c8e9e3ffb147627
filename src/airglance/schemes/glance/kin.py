"""What the photos of a gallery with no labels say of each other.

Re-identification keeps the labels from the search, though an identity has many photos. Their near
neighbours then do the work of a label: they steady each photo's vector, and vote for each other.
"""

import math

import faiss
import numpy as np
from scipy.sparse import csr_array

from airglance.core.files import Array
from airglance.features.pooling import unit

# How many neighbours are averaged, and how many get a vote, for each photo of a usual identity.
_AVERAGED, _VOTED = 0.45, 2.0
_MOST_PHOTOS_EACH = 32
_VOTERS = 256
_LIST_PHOTOS, _PROBED_LISTS = 256, 8


class Kin:
    """Each photo's neighbours, where an identity has about `photos_each` photos."""

    def __init__(self, vectors: Array, photos_each: float) -> None:
        photos_each = min(photos_each, _MOST_PHOTOS_EACH)
        cosines, near = _neighbours(vectors, _AVERAGED * photos_each)
        pairs = np.arange(len(near)).repeat(near.shape[1]), near.ravel()
        weights = csr_array((cosines.ravel() ** 2, pairs), shape=(len(near), len(near)))
        mutual = weights.minimum(weights.T)
        self.vectors = unit(mutual @ unit(mutual @ vectors + 1e-3 * vectors))
        """Each photo's, averaged twice with those that count it among their own nearest."""
        cosines, self._near = _neighbours(self.vectors, _VOTED * photos_each)
        self._votes = cosines**4

    def shared(self, cosines: Array, sharpness: float) -> Array:
        """Score each photo by the chance that the query is of it, or of a photo like it.

        `sharpness` times a cosine is the log-likelihood. The scores stay in units of cosines.
        """
        voters = np.argpartition(-cosines, min(_VOTERS, len(cosines)) - 1)[:_VOTERS]
        top = cosines[voters].max()
        shares = np.exp(sharpness * (cosines[voters, None] - top)) * self._votes[voters]
        votes = np.bincount(self._near[voters].ravel(), shares.ravel(), len(cosines))
        scores, voted = cosines.copy(), np.flatnonzero(votes)
        scores[voted] = np.maximum(top + np.log(votes[voted]) / sharpness, cosines[voted])
        return scores


def _neighbours(vectors: Array, count: float) -> tuple[Array, Array]:
    """Search a few lists of an inverted file, and not the whole gallery for each photo."""
    lists = len(vectors) // _LIST_PHOTOS
    layout = f"IVF{lists},Flat" if lists > _PROBED_LISTS else "Flat"
    index = faiss.index_factory(vectors.shape[1], layout, faiss.METRIC_INNER_PRODUCT)
    if lists > _PROBED_LISTS:
        faiss.extract_index_ivf(index).nprobe = _PROBED_LISTS
    index.train(vectors)
    index.add(vectors)
    cosines, rows = index.search(vectors, min(math.ceil(count), len(vectors)))
    return np.maximum(cosines, 0), np.maximum(rows, 0)
