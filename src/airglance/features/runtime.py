"""Running an ONNX graph on the CPU."""

from pathlib import Path

import numpy as np
import onnxruntime

from airglance.core.errors import FormatError
from airglance.core.files import Array

_TYPES = {"tensor(float16)": np.float16, "tensor(double)": np.float64, "tensor(int64)": np.int64}


class Graph:
    """A loaded graph. `what` names it in errors."""

    def __init__(self, graph: bytes | Path, threads: int, what: str) -> None:
        options, self.what = onnxruntime.SessionOptions(), what
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        # Idle threads must not spin: they would slow the work between passes, and drain a battery.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except Exception as error:
            raise FormatError(f"{what} is not an ONNX model: {_line(error)}") from error
        self._inputs = self._session.get_inputs()
        self.shapes = [_sides(each.shape) for each in self._inputs]
        """Of each input, with None where a side is left open."""
        self.output_shapes = [_sides(each.shape) for each in self._session.get_outputs()]
        self.notes: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def run(self, *inputs: Array) -> list[Array]:
        """Return every output."""
        try:
            fed = {
                own.name: np.ascontiguousarray(array, _TYPES.get(own.type, np.float32))
                for own, array in zip(self._inputs, inputs, strict=True)
            }
            return list(self._session.run(None, fed))
        except Exception as error:
            raise FormatError(f"{self.what} fails on {inputs[0].shape}: {_line(error)}") from error


def _sides(shape: list[object]) -> list[int | None]:
    return [side if isinstance(side, int) else None for side in shape]


def _line(error: Exception) -> str:
    return " ".join(str(error).split())
