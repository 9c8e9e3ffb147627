"""Running a backbone: an ONNX graph that turns a picture into grids of tokens."""

import base64
import math
import os
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from airglance.core.errors import FormatError, MissingError
from airglance.core.files import Array, Arrays, PathLike, unpack
from airglance.core.hub import WEIGHTS_FILE
from airglance.core.photos import Pixels
from airglance.features.frames import resized
from airglance.features.runtime import Graph

DEFAULT_SIDE_PX = 196
ENVIRONMENT_VARIABLE = "AIRGLANCE_BACKBONE"

_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255


@dataclass(frozen=True)
class Look:
    """What one pass of a backbone gives."""

    grids: list[Array]
    """Rows x columns x channels for each output, shallowest first."""
    summary: Array
    """The deepest output's class token; empty where it has none."""

    @property
    def plain(self) -> Array:
        """The usual off-the-shelf embedding: the class token, or else the deepest grid's mean."""
        return self.summary if self.summary.size else self.grids[-1].mean(axis=(0, 1))


def normalised(pixels: Pixels) -> Array:
    """Scale RGB values as networks trained on ImageNet take them."""
    return np.asarray((pixels - _MEAN) / _DEVIATION)


def read_backbone(source: PathLike | None) -> bytes:
    """Return the graph in an ONNX file, of a folder of DINOv2 weights, or the default one."""
    from airglance.features import dinov2

    source = source or os.environ.get(ENVIRONMENT_VARIABLE)
    path = Path(source).expanduser() if source else dinov2.download()
    if path.is_dir():
        path /= WEIGHTS_FILE
    if not path.is_file():
        raise MissingError(f"no backbone at {path}")
    if zipfile.is_zipfile(path):
        raise FormatError(
            f"{path} is no backbone: give a trained scheme as --scheme NAME:model=FILE"
        )
    return dinov2.assemble(path) if path.suffix == ".safetensors" else path.read_bytes()


class Backbone:
    """A graph with one input, 1 x 3 x height x width in ImageNet's normalisation.

    Each output is tokens (1 x tokens x channels, any class token first), a map
    (1 x channels x rows x columns) or a vector (1 x channels).
    """

    def __init__(self, graph: bytes, threads: int) -> None:
        self._graph = Graph(graph, threads, "the backbone")
        shapes, self._notes = self._graph.shapes, self._graph.notes
        if len(shapes) != 1 or len(shapes[0]) != 4:
            raise FormatError("a backbone has one input, of shape 1 x 3 x height x width")
        self.height_px, self.width_px = (side or DEFAULT_SIDE_PX for side in shapes[0][2:])
        self.weights_id = self._notes.get("weights", "")
        self.knows_identities = "identities" in self._notes
        """Whether `airglance train` made it. It is then given whole pictures, and no views."""

    def identities(self) -> Arrays:
        """Return the statistics of the identities that it was trained on."""
        return unpack(base64.b64decode(self._notes["identities"]))

    def squeezed(self, picture: Pixels) -> Pixels:
        """Squeeze the whole picture into the size of the input."""
        return resized(picture, self.width_px, self.height_px)

    def embed(self, picture: Pixels) -> Array:
        """Return the plain embedding of a whole picture."""
        return self.look(self.squeezed(picture)).plain

    def look(self, squeezed: Pixels) -> Look:
        """Run one pass over a picture of the input's size."""
        outputs = self._graph.run(normalised(squeezed).transpose(2, 0, 1)[None])
        grids, summary = [], np.zeros(0, np.float32)
        for (output,) in outputs:
            if output.ndim == 3:
                grids.append(output.transpose(1, 2, 0))
                continue
            tokens = np.atleast_2d(output)
            side = math.isqrt(len(tokens))
            grids.append(tokens[-side * side :].reshape(side, side, -1))
            if len(tokens) > side * side:
                summary = tokens[0]
        return Look(grids, summary)
