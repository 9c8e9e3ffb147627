"""`glance` over channel symbols: each photo is scored by how well it explains what arrived."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from airglance.core.files import Array
from airglance.core.symbols import DEFAULT_SYMBOLS, NoisySymbols
from airglance.features.pooling import unit
from airglance.schemes.contract import Aim, Gallery, Ranking
from airglance.schemes.glance.evidence import symbol_evidence
from airglance.schemes.glance.items import RIVALS, Items

# A true match's cosine strays by this much with no noise. Its log-likelihood goes as the cosine
# over the whole variance.
_STRAYING, _SHARPNESS = 0.15, 1.1


def aim(reception: NoisySymbols, amplitudes: Array) -> Aim:
    """Return the correlation that `AnalogSearcher` takes, for directions sent at `amplitudes`."""
    phases = [1 + 0j, 1j] if reception.gain is None else [1 + 0j]
    heard = np.outer(phases, _matched(reception)).view(np.float64)
    sent = np.arange(heard.shape[1]) % len(amplitudes)
    directions = np.stack([np.bincount(sent, row, len(amplitudes)) for row in heard]) * amplitudes
    weights = np.bincount(sent, minlength=len(amplitudes)) * amplitudes**2
    return Aim(unit(directions).astype(np.float32), weights.astype(np.float32), RIVALS, 4)


def _matched(reception: NoisySymbols) -> Array:
    """So scaled, a correlation estimates the cosine of the sent symbols."""
    weights = 1 / reception.variances
    heard = reception.symbols * weights * np.exp(-1j * np.angle(reception.gain or 1))
    return np.asarray(heard / np.sqrt(max(reception.energy, 1e-6) * weights.mean()), np.complex64)


class AnalogSearcher:
    """`modulate` gives the symbols that some vectors would be sent as, up to a scale.

    Under white noise the likelihood of a photo rises with the correlation of its symbols with those
    heard: its real part where the gain is known, and its magnitude where it is not.
    """

    def __init__(
        self, gallery: Gallery, photos_each: float, modulate: Callable[[Array, int], Array]
    ) -> None:
        self._items = Items(gallery, photos_each)
        self._labels = gallery.among or len(gallery.starts) - 1
        self._expected = lru_cache(4)(partial(_expected, self._items, modulate))

    def rank(self, reception: NoisySymbols, count: int, hidden: int | None = None) -> Ranking:
        """Rank the best `count` labels, as though label number `hidden` were not enrolled."""
        items, energy, length = self._items, reception.energy, len(reception.symbols)
        photos, means = self._expected(length)
        heard, error = _matched(reception), (2 * max(energy, 1e-6)) ** -0.5

        def cosines(expected: Array) -> Array:
            if reception.gain is None:
                return np.asarray(abs(expected @ heard.conj()))
            return np.asarray(expected.view(np.float32) @ heard.view(np.float32))

        by_photo = cosines(photos)
        sharpness = _SHARPNESS / (error**2 + _STRAYING**2)
        by_label = items.by_label(by_photo, lambda: cosines(means), sharpness)
        labels = items.best(by_label, max(count, RIVALS), hidden)
        near = means[labels[:RIVALS]]
        likeness = (near[1:] @ near[0].conj()).real
        whole, blind = items.photos.shape[1] / 2, reception.gain is None
        share = min(length / whole, 1)
        sureness = symbol_evidence(
            by_label[labels[:RIVALS]], likeness, error, share, self._labels, blind
        )
        # Strangers score in a short message as in a usual one at the same SNR.
        labels, size = (
            labels[:count],
            (energy * max(min(DEFAULT_SYMBOLS, whole) / length, 1)) ** 0.5,
        )
        return Ranking(items.best_photos(by_photo, labels), by_label[labels], sureness, size)


def _expected(
    items: Items, modulate: Callable[[Array, int], Array], count: int
) -> tuple[Array, Array]:
    photos = unit(modulate(items.photos, count))
    return photos, photos if items.means is items.photos else unit(modulate(items.means, count))
