"""What `airglance train restorer` and `airglance train segmenter` may set."""

from typing import Annotated

from pydantic import Field

from airglance.core.settings import Settings, one_of

NETWORKS = (
    "soft",
    "denoisenet",
    "mimo-unet",
    "mprnet",
    "nr-net-v1",
    "nr-net-v2",
    "nr-net-v3",
    "nr-net-v4",
)
STEPS_AN_EPOCH = 50


class RestorerRecipe(Settings):
    """docs/restorers.md describes each."""

    network: Annotated[str, one_of(*NETWORKS)] = "soft"
    width: int | None = Field(None, ge=4, le=256, multiple_of=4)
    """Channels of the first level. By default, few enough to train on a CPU."""
    steps: int = Field(1000, ge=1, le=10_000_000)
    batch: int = Field(4, ge=1, le=1024)
    crop_px: int = Field(56, ge=16, le=224, multiple_of=8)
    transmissions: int = Field(260, ge=1, le=5000)
    """How many pictures cross the link to give its errors."""
    learning_rate: float | None = Field(None, gt=0, le=10)


class SegmenterRecipe(Settings):
    """docs/restorers.md describes each."""

    epochs: int = Field(36, ge=1, le=10_000)
    crop_px: int = Field(224, ge=32, le=1024, multiple_of=16)
    classes: str | None = None
    """`voc`, or a text file with the name of each mask value on its own line."""
    learning_rate: float | None = Field(None, gt=0, le=10)
