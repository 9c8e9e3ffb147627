"""`digital`, `jscc-ae` and `jscc-fc` as schemes. Fitting one only puts its model into the kit."""

import copy
import hashlib
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.random import Generator

from airglance.core.errors import SettingsError
from airglance.core.files import Array, Arrays, prefixed, under
from airglance.core.photos import Pixels
from airglance.features.pooling import unit
from airglance.schemes.baselines.vectors import VectorMatcher
from airglance.schemes.contract import Matcher
from airglance.schemes.learned import settings as kinds
from airglance.schemes.learned.analog import JsccCode
from airglance.schemes.learned.digital import DigitalCode
from airglance.schemes.learned.matcher import DecodingMatcher, LikelihoodMatcher
from airglance.schemes.learned.model import Model
from airglance.schemes.looking import Looking


class OnFeatures(Looking):
    """The part of a scheme that takes one look at each whole photo."""

    progressive = False
    sizes: tuple[int, ...] = ()
    looks = "plain"

    def describe(self, picture: Pixels, others: Sequence[Pixels], rng: Generator) -> Arrays:
        """Embed the photo."""
        return self.describe_vector(self._network.embed(picture))

    @staticmethod
    def describe_vector(vector: Array) -> Arrays:
        """Describe a photo of which only a feature vector is given."""
        return {"plain": unit(vector.astype(np.float32))[None]}


class Learned(OnFeatures):
    """With `model=`, its settings are the model's. Without, only a study can use it."""

    name: ClassVar[str]
    settings_kind: ClassVar[type[kinds.LearnedSettings]]

    def __init__(self, options: str, backbone: Callable[[], bytes]) -> None:
        self.settings: Any = self.settings_kind.parse(options)
        self.model: Model | None = None
        if self.settings.model:
            self._take(Model.read(self.settings.model))
        # A network that is yet to be trained starts from its own weights.
        lacking = self.settings.network and not self.settings.weights
        self.backbone = self.model.backbone if self.model else b""
        if not (self.backbone or lacking):
            self.backbone = backbone()
        wanted = self.model.made_for if self.model and self.backbone else ""
        if wanted and wanted != hashlib.sha256(self.backbone).hexdigest():
            raise SettingsError(
                "the model was trained on another backbone's features: give the --backbone that "
                "`airglance embed` was given"
            )

    @property
    def options(self) -> str:
        """Every setting, spelt out, with the model's checksum in place of its path."""
        return str(self.settings.spell())

    def with_model(self, model: Model) -> Self:
        """Return this scheme, trained."""
        trained = copy.copy(self)
        trained._take(model)
        trained.backbone = model.backbone
        return trained

    def fit(
        self, descriptions: Sequence[Arrays], labels: Sequence[int], count: int, rng: Generator
    ) -> Arrays:
        """Return the model's code."""
        return prefixed("code", self.check().code)

    def check(self) -> Model:
        """Return the model, or say how to get one."""
        if self.model is None:
            raise SettingsError(
                f"{self.name} must be trained first: run `airglance train {self.name} DATA -o "
                f"FILE`, and give the scheme as {self.name}:model=FILE"
            )
        return self.model

    def _take(self, model: Model) -> None:
        if model.scheme != self.name:
            raise SettingsError(f"the model is of {model.scheme}, and not of {self.name}")
        own = self.settings_kind.parse(model.options)
        given = self.settings.model_dump(exclude_unset=True, exclude={"model", "weights"})
        for key in given.keys() - kinds.SEARCH_SETTINGS:
            if given[key] != getattr(own, key):
                raise SettingsError(
                    f"the model was trained with {key}={getattr(own, key)}, and not {given[key]}"
                )
        self.model, self.settings = model, own.changed(**given, weights=model.digest)


class Digital(Learned):
    """With one lambda a message is as long as it comes out, so the scheme has one size."""

    name, settings_kind = "digital", kinds.DigitalSettings

    def __init__(self, options: str, backbone: Callable[[], bytes]) -> None:
        super().__init__(options, backbone)
        self.sizes = (4, 8, 16, 32, 64) if self.settings.rate_weight is None else (8192,)

    def matcher(self, model: Arrays) -> Matcher:
        """Return the matcher of a fitted model."""
        return VectorMatcher(model, DigitalCode(under("code", model)))


class JsccFc(Learned):
    """One layer from features to symbols, which are searched as they arrive."""

    name: ClassVar[str] = "jscc-fc"
    settings_kind: ClassVar[type[kinds.LearnedSettings]] = kinds.JsccSettings

    def __init__(self, options: str, backbone: Callable[[], bytes]) -> None:
        super().__init__(options, backbone)
        self.symbols: int = self.settings.symbols
        self.least_symbols = self.symbols if "symbols" in self.settings.model_fields_set else 1

    def with_model(self, model: Model) -> Self:
        """Return this scheme, trained."""
        trained = super().with_model(model)
        trained.symbols = trained.settings.symbols
        return trained

    def matcher(self, model: Arrays) -> DecodingMatcher:
        """Return the matcher of a fitted model."""
        code = JsccCode(under("code", model))
        if self.settings.scorer == "glance":
            return LikelihoodMatcher(code, float(model["code.photos_each"]))
        coded = getattr(self.settings, "gallery", "coded") == "coded"
        return DecodingMatcher(code, coded_gallery=coded)


class JsccAe(JsccFc):
    """An autoencoder of the features, with the channel in its middle."""

    name, settings_kind = "jscc-ae", kinds.AutoencoderSettings
