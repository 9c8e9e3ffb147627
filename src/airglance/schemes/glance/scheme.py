"""Fitting `glance` to a gallery."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator
from pydantic import Field

from airglance.core.errors import GalleryError
from airglance.core.files import Array, Arrays
from airglance.core.photos import Pixels
from airglance.core.settings import Settings
from airglance.core.symbols import DEFAULT_SYMBOLS
from airglance.features.subject import fit_likeness
from airglance.schemes.contract import Matcher
from airglance.schemes.glance import prior, quantiser, wire
from airglance.schemes.glance.description import describe, describe_vector
from airglance.schemes.glance.matcher import GlanceMatcher
from airglance.schemes.glance.scatter import Scatter
from airglance.schemes.looking import Looking

# A mean over fewer labels would give the items away, so such a kit is the prior alone.
FEWEST_LABELS = 5
# What the prior is worth: in looks for the scatter within items, and in labels for the others.
_PRIOR_LOOKS = 600
_PRIOR_LABELS = 25
_PRIOR_MEAN_LABELS = 4
# Eigenvalues overstate the directions that happen to part the fitted items, so they are flattened.
_FLATTENING = 0.65
# How far the scatter within items is evened out. A network has learnt its identities' by heart.
_SHRINKAGE, _IDENTITY_SHRINKAGE = 0.15, 0.35


class EmbeddingSettings(Settings):
    """What every scheme on `glance`'s embedding may set."""

    views: int = Field(6, ge=0, le=48)
    """Simulated views of each gallery photo. They are most of the time that indexing takes."""
    dimensions: int = Field(256, ge=8, le=1024)
    """Directions of the embedding."""


class GlanceSettings(EmbeddingSettings):
    """What `glance:key=value` may set."""

    analog: bool = True
    """Whether it sends channel symbols as well as bytes."""
    kin: bool = True
    """Whether, in a study that hides the labels of identities, a photo's neighbours stand in."""


class Glance(Looking):
    """The scheme."""

    progressive = True
    settings_kind: type[EmbeddingSettings] = GlanceSettings
    describe_vector = staticmethod(describe_vector)
    sizes: tuple[int, ...] = (1, 2, 4, 7, 10, 16, 28, wire.STAGES, 80, 144, 240, wire.LONGEST_BYTES)

    def __init__(self, options: str, backbone: Callable[[], bytes]) -> None:
        self.settings = self.settings_kind.parse(options)
        self.options = self.settings.spell()
        self.backbone, self.looks = backbone(), f"looks {self.settings.views}"
        self.symbols = DEFAULT_SYMBOLS if getattr(self.settings, "analog", False) else 0

    def describe(self, picture: Pixels, others: Sequence[Pixels], rng: Generator) -> Arrays:
        """Look at the photo and at its simulated views, and find its keypoints."""
        return describe(self._network, picture, others, self.settings.views, rng)

    def fit(
        self, descriptions: Sequence[Arrays], labels: Sequence[int], count: int, rng: Generator
    ) -> Arrays:
        """Learn what does not matter, and what the gallery's kind of thing looks like."""
        general = prior.shipped()
        likeness, photos_each = np.zeros(0, np.float32), 0.0
        if self.backbone and self._network.knows_identities:
            identities = self._network.identities()
            scatter, photos_each = prior.scatter(identities), float(identities["photos_each"])
            if count >= FEWEST_LABELS:
                scatter = _adapted(scatter, descriptions, labels)
        elif not self.backbone or str(general["weights"]) != self._network.weights_id:
            if count < FEWEST_LABELS:
                raise GalleryError(
                    f"this backbone has no prior, so it needs {FEWEST_LABELS} labels or more and "
                    f"got {count}: add photos, or use the default backbone"
                )
            scatter = Scatter.measure(descriptions, labels)
            photos_each = 0 if self.backbone else len(labels) / len(set(labels))
        else:
            scatter = prior.scatter(general)
            if count >= FEWEST_LABELS:
                scatter = _adapted(scatter, descriptions, labels)
                tokens = np.concatenate([d["tokens"] for d in descriptions], dtype=np.float32)
                likeness = fit_likeness(tokens, general["token_mean"], general["token_covariance"])
        shrinkage = _IDENTITY_SHRINKAGE if photos_each else _SHRINKAGE
        projection, variances = scatter.whitening(self.settings.dimensions, shrinkage)
        variances = variances**_FLATTENING
        return {
            "version": np.array(wire.VERSION),
            "mean": scatter.mean,
            "projection": projection,
            "likeness": likeness,
            "photos_each": np.array(photos_each),
            "vocabulary": general["vocabulary"],
            **quantiser.design(variances / variances.sum(), rng),
        }

    def matcher(self, model: Arrays) -> Matcher:
        """Return the matcher of a fitted model."""
        return GlanceMatcher(model, float(model["photos_each"]) * getattr(self.settings, "kin", 0))


def _adapted(general: Scatter, descriptions: Sequence[Arrays], labels: Sequence[int]) -> Scatter:
    """Move the prior towards the gallery, as far as the gallery's size warrants."""

    def blend(before: Array, worth: int, measured: Array, seen: int) -> Array:
        return np.asarray((worth * before + seen * measured) / (worth + seen))

    own, count = Scatter.measure(descriptions, labels, general.scales), len(set(labels))
    looks = sum(len(d["descriptors"]) for d in descriptions) - count
    return Scatter(
        blend(general.mean, _PRIOR_MEAN_LABELS, own.mean, count),
        general.scales,
        blend(general.within, _PRIOR_LOOKS, own.within, looks),
        blend(general.between, _PRIOR_LABELS, own.between, count),
    )
