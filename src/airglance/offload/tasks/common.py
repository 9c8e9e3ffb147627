"""What segmenters and detectors share: where a model comes from, and what it is given."""

import ast
from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from airglance.core.errors import FormatError
from airglance.core.files import Array, existing_file
from airglance.core.photos import Pixels
from airglance.core.settings import one_of
from airglance.core.work import cores
from airglance.features.backbone import normalised
from airglance.features.runtime import Graph
from airglance.offload import classes
from airglance.offload.contract import Task
from airglance.offload.findings import Findings
from airglance.offload.tasks.published import Published

_SCALES: dict[str, Callable[[Pixels], Array]] = {
    "imagenet": normalised,
    "unit": lambda pixels: pixels / np.float32(255),
    "signed": lambda pixels: pixels / np.float32(127.5) - 1,
}


class NoTask(Task):
    """Only the picture is wanted."""

    name = "none"

    def find(self, pixels: Pixels) -> Findings:
        """Return nothing."""
        return Findings(())


class ModelTask(Task):
    """docs/offload.md describes the settings."""

    model: str | None = None
    classes: str | None = None
    side_px: int | None = Field(None, ge=32, le=2048)
    scale: Annotated[str, one_of(*_SCALES)] | None = None

    @model_validator(mode="after")
    def _can_be_loaded(self) -> Self:
        _ = self._runner
        return self

    def find(self, pixels: Pixels) -> Findings:
        """Return a mask or boxes, at the picture's own size."""
        runner = self._runner
        return runner.find(pixels) if isinstance(runner, Published) else self._run(runner, pixels)

    @cached_property
    def _runner(self) -> Graph | Published:
        if self.model and not self.model.lower().endswith(".onnx") and not self._is_default:
            return Published(self.model, detects=self.finds == "boxes")
        source = self._default() if self._is_default else self._file
        graph = Graph(source, cores(), self.model or self.name)
        if not graph.shapes or len(graph.shapes[0]) != 4 or graph.shapes[0][1] not in (3, None):
            raise FormatError(f"{graph.what} must take 1 x 3 x height x width")
        return graph

    @property
    def _file(self) -> Path:
        return existing_file(Path(self.model or "").expanduser(), "model")

    @property
    def _is_default(self) -> bool:
        return self.model is None

    @abstractmethod
    def _default(self) -> bytes | Path: ...

    @abstractmethod
    def _run(self, graph: Graph, pixels: Pixels) -> Findings: ...

    def _planes(self, pixels: Pixels, usual: str) -> Array:
        return _SCALES[self.scale or usual](pixels).transpose(2, 0, 1)[None]

    def _names(self, graph: Graph, count: int, usual: str | None = None) -> tuple[str, ...]:
        """Return the user's names, or the list or dictionary in the file's notes."""
        written = graph.notes.get("classes") or graph.notes.get("names")
        if self.classes or not written:
            return classes.named(self.classes or usual, count)
        try:
            names = ast.literal_eval(written)
            return tuple(str(names[number]) for number in range(count))
        except (ValueError, SyntaxError, LookupError, TypeError):
            raise FormatError(
                f"{graph.what} does not name its {count} classes: give classes="
            ) from None
