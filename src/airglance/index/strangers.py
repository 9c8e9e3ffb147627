"""How things that are not in the gallery scored, and in which parts of it they score high."""

from dataclasses import dataclass

import numpy as np

from airglance.core.files import Array

NO_EVIDENCE = -10.0
"""That of a photo which gives no message at some size."""

_NEIGHBOURS = 60
# A neighbourhood's level is a soft maximum of its strangers' evidence, since the high ones matter.
_SHARPNESS = 0.5
_TRUST = 0.8


@dataclass(frozen=True)
class Strangers:
    """A sample of strangers."""

    evidence: Array
    """Strangers x sizes."""
    weights: Array
    photos: Array
    """The id of a gallery photo that each is like."""

    @classmethod
    def of(cls, evidence: Array, photo_counts: Array, photos: Array) -> "Strangers":
        """Weigh each by its label's number of photos: they are alike, so each tells less."""
        return cls(evidence, 1 / np.sqrt(photo_counts), photos)

    def __add__(self, other: "Strangers") -> "Strangers":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Strangers(*map(np.concatenate, pairs))


class Crowding:
    """How much more evidence strangers get near one photo than in the gallery at large.

    Cartons of one brand are mistaken for each other far more readily than covers of books. With
    one bar for both, the books would pay for the cartons.
    """

    def __init__(self, strangers: Strangers, vectors: Array, labels: Array) -> None:
        """`vectors` and `labels` are those of `strangers.photos`."""
        self._vectors = vectors
        self._weights = strangers.weights
        odds = np.exp(_SHARPNESS * strangers.evidence)
        self._excess = self._weights[:, None] * odds * self._weights.sum() / (self._weights @ odds)
        # No stranger is judged by its own label's photos, as none in the field could be.
        own = [self.near(v, labels == label) for v, label in zip(vectors, labels, strict=True)]
        self.of_each = np.reshape(own, strangers.evidence.shape)
        """The crowding where each stranger is."""

    def near(self, vector: Array, ignored: Array | bool = False) -> Array:
        """Return it in log odds at each size, leaving out the strangers marked as `ignored`."""
        distances = np.where(ignored, np.inf, -(self._vectors @ vector))
        nearest = np.argsort(distances)[:_NEIGHBOURS]
        nearest = nearest[np.isfinite(distances[nearest])]
        ratio = (self._excess[nearest].sum(axis=0) + 1) / (self._weights[nearest].sum() + 1)
        return np.asarray(_TRUST / _SHARPNESS * np.log(ratio))
