"""A gallery as `glance` searches it, in bytes or in symbols: by photos, and by labels' means."""

from collections.abc import Callable

import numpy as np

from airglance.core.files import Array
from airglance.features.pooling import unit
from airglance.schemes.contract import Gallery

RIVALS = 24
"""The labels that an answer is judged among."""
# One photo may speak for its label, at a discount: a label can hold very different photos.
_LONE_PHOTO = 0.97
_FEWEST_KIN = 3


class Items:
    """`photos_each` is how many photos an identity had in training; 0 for no use of kin."""

    def __init__(self, gallery: Gallery, photos_each: float) -> None:
        self._starts, self._kin = gallery.starts, None
        self.photos = self.means = gallery.vectors
        if len(gallery.starts) <= len(gallery.vectors):
            self.means = unit(np.add.reduceat(gallery.vectors, gallery.starts[:-1]))
        elif not gallery.labelled and photos_each >= _FEWEST_KIN:
            from airglance.schemes.glance.kin import Kin  # Only studies need its libraries.

            self._kin = Kin(gallery.vectors, photos_each)
            self.photos = self.means = self._kin.vectors

    def by_label(self, by_photo: Array, by_mean: Callable[[], Array], sharpness: float) -> Array:
        """Score the labels from cosines, which `sharpness` turns into log-likelihoods."""
        if self.means is self.photos:
            return self._kin.shared(by_photo, sharpness) if self._kin else by_photo
        lone = _LONE_PHOTO * np.maximum.reduceat(by_photo, self._starts[:-1])
        return np.asarray(np.maximum(by_mean(), lone))

    @staticmethod
    def best(by_label: Array, count: int, hidden: int | None) -> Array:
        """Return the `count` best labels, best first, without the `hidden` one."""
        labels = np.arange(len(by_label))
        if count + 1 < len(by_label):
            labels = np.argpartition(-by_label, count)[: count + 1]
        labels = labels[np.argsort(-by_label[labels])]
        return np.asarray(labels[labels != (-1 if hidden is None else hidden)][:count])

    def photos_of(self, by_photo: Array, label: int, count: int) -> Array:
        """Return the rows of a label's best photos."""
        start, end = self._starts[label], self._starts[label + 1]
        return np.asarray(start + np.argsort(-by_photo[start:end], kind="stable")[:count])

    def best_photos(self, by_photo: Array, labels: Array) -> Array:
        """Return the row of each label's best photo."""
        if self.means is self.photos:
            return labels
        return np.array([self.photos_of(by_photo, label, 1)[0] for label in labels])
