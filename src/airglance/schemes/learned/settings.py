"""What `airglance train` and the learned schemes may set. docs/training.md describes each."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from airglance.core.settings import Settings, one_of
from airglance.core.symbols import DEFAULT_SYMBOLS, MAX_QUERY_SYMBOLS


class TrainingSettings(Settings):
    """How anything is trained."""

    network: Annotated[str | None, one_of("small", "resnet50")] = None
    """The feature encoder that learns too. With none, the features are frozen."""
    shape: Annotated[str | None, one_of("people", "vehicles")] = None
    """The network's input. With none, the photos' own shape picks it."""
    preset: Annotated[str, one_of("quick", "paper")] = "quick"
    epochs: int | None = Field(None, ge=1, le=10_000)
    learning_rate: float | None = Field(None, gt=0)


class BackboneSettings(TrainingSettings):
    """What `backbone:key=value` may set."""

    network: Annotated[str | None, one_of("small", "resnet50")] = "small"


class LearnedSettings(TrainingSettings):
    """What every learned scheme may set."""

    model: Path | None = None
    """What `airglance train` wrote. A study trains one if there is none."""
    weights: str | None = None
    """The checksum of the model, which an index keeps in place of its path."""


class DigitalSettings(LearnedSettings):
    """What `digital:key=value` may set."""

    dimensions: int | None = Field(None, ge=1, le=2048)
    """With none, as many as suit the lambda."""
    rate_weight: float | None = Field(None, ge=0)
    """The paper's lambda. With none, a ladder of them is trained, and the budget picks one."""


class JsccSettings(LearnedSettings):
    """What `jscc-fc:key=value` may set. In a study, the first three follow the link."""

    symbols: int = Field(DEFAULT_SYMBOLS, ge=1, le=MAX_QUERY_SYMBOLS)
    channel: Annotated[str, one_of("awgn", "fading")] = "awgn"
    snr_db: float = Field(0, ge=-60, le=120)
    scorer: Annotated[str, one_of("paper", "glance")] = "paper"


class AutoencoderSettings(JsccSettings):
    """What `jscc-ae:key=value` may set."""

    design: Annotated[str, one_of("a", "b", "c", "d", "e")] = "d"
    activation: Annotated[str, one_of("leaky", "prelu")] = "leaky"
    strategy: Annotated[str, one_of("t3", "t13", "t13l1", "t12", "t123")] = "t123"
    gallery: Annotated[str, one_of("coded", "plain")] = "coded"
    """Whether the gallery's features also go through the autoencoder, with no noise."""


SEARCH_SETTINGS = frozenset({"scorer", "gallery"})
"""These change no weight, so one model serves them all."""
