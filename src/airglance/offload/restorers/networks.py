"""Restorers that `airglance train restorer` made, run without torch."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from pydantic import model_validator

from airglance.core.errors import FormatError, SettingsError
from airglance.core.files import Array, existing_file
from airglance.core.photos import Pixels
from airglance.core.work import cores
from airglance.features.runtime import Graph
from airglance.offload.contract import PASSED, WEIGHTS, Received, Restorer
from airglance.offload.restorers.tiles import Window, tiled

if TYPE_CHECKING:
    from airglance.offload.restorers.soft import Rounds

_MULTIPLE_PX = 8


class Network(Restorer):
    """A network that sees the received pixels alone."""

    shipped: ClassVar[str | None] = None
    model: Path | None = None

    @model_validator(mode="after")
    def _can_be_loaded(self) -> Self:
        _ = self._graph
        return self

    @property
    def _path(self) -> Path:
        if self.model:
            return existing_file(self.model.expanduser(), "model")
        if self.shipped:
            return WEIGHTS / self.shipped
        raise SettingsError(
            f"no weights come with {self.name}: run `airglance train restorer:network="
            f"{self.name} PHOTOS -o FILE`, and give {self.name}:model=FILE"
        )

    @cached_property
    def _graph(self) -> Graph:
        path = self._path
        graph = Graph(path, cores(), str(path))
        if not (made_as := graph.notes.get("network", "")).startswith(self.name):
            advice = (
                f"give it as {made_as}:model="
                if made_as
                else "`airglance train restorer` makes one"
            )
            raise FormatError(f"{path} is no model of {self.name}: {advice}")
        return graph

    def restore(self, received: Received) -> Pixels:
        """Run the network a tile at a time."""
        pixels = received.pixels
        return tiled(pixels, lambda window: self._run(pixels[window].transpose(2, 0, 1) / 255))

    def _run(self, planes: Array) -> Pixels:
        height, width = planes.shape[1:3]
        margins = [(0, 0), (0, -height % _MULTIPLE_PX), (0, -width % _MULTIPLE_PX), (0, 0)]
        padded = np.pad(planes, margins[: planes.ndim], "symmetric")
        picture = self._planes(padded)[:, :height, :width]
        return np.asarray((255 * picture + 0.5).clip(0, 255), np.uint8).transpose(1, 2, 0)

    def _planes(self, given: Array) -> Array:
        return np.asarray(self._graph.run(given[None])[0][0])


class Soft(Network):
    """Ours. It sees each bit's soft value and each block's verdict."""

    name = "soft"
    shipped = "soft.onnx"

    def restore(self, received: Received) -> Pixels:
        """Return the values of blocks that passed as they are, and estimates of the others."""
        pixels, soft = received.pixels, received.soft
        if soft is None:
            return pixels

        def restore(window: Window) -> Pixels:
            own = soft[:, *window]
            passed = (np.abs(own[..., 0]) == PASSED).transpose(1, 2, 0)
            return (
                pixels[window] if passed.all() else np.where(passed, pixels[window], self._run(own))
            )

        return tiled(pixels, restore)

    @cached_property
    def _rounds(self) -> "Rounds":
        from airglance.offload.restorers.soft import Rounds  # It is slow to import.

        return Rounds(self._path)

    def _planes(self, given: Array) -> Array:
        return self._rounds.run(given)


class NrNet(Network):
    """The offloading paper's, in any of its versions."""

    name = "nr-net"
    shipped = "nr-net.onnx"


class Mprnet(Network):
    """By Zamir et al."""

    name = "mprnet"


class MimoUnet(Network):
    """By Cho et al."""

    name = "mimo-unet"


class DenoiseNet(Network):
    """By Remez et al."""

    name = "denoisenet"
