"""Running an ONNX graph: on the CPU, but within `accelerated`."""

import logging
import sys
import threading
from contextlib import AbstractContextManager, redirect_stdout
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from airglance.core import devices
from airglance.core.errors import FormatError, SettingsError
from airglance.core.files import Array
from airglance.core.work import set_to, spread

log = logging.getLogger("airglance")

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_GPU = ContextVar[int | None]("gpu", default=None)
_LOADING = threading.Lock()
_TYPES = {"tensor(float16)": np.float16, "tensor(double)": np.float64, "tensor(int64)": np.int64}


def accelerated(device: str) -> AbstractContextManager[None]:
    """Run graphs on `device` within the block. A camera's are never run within one."""
    return set_to(_GPU, _gpu_of(device))


def checked_device() -> str:
    """Return the chosen device. Refuse it at once if it is absent from where the work will run."""
    if (device := devices.chosen.get()).startswith("cuda"):
        list(spread(_gpu_of, [device]))
    return device


class Graph:
    """A loaded graph. `what` names it in errors."""

    def __init__(self, graph: bytes | Path, threads: int, what: str) -> None:
        self.what, self._source = what, graph
        self._on_gpus: dict[int, Any] = {}
        try:
            self._session = _session(graph, threads, None)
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
            return list(self._placed().run(None, fed))
        except Exception as error:
            raise FormatError(f"{self.what} fails on {inputs[0].shape}: {_line(error)}") from error

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's worker has none of our files, and runs a task on each of its cores."""
        return Graph, (self._bytes(), 1, self.what)

    def _bytes(self) -> bytes:
        return self._source.read_bytes() if isinstance(self._source, Path) else self._source

    def _placed(self) -> Any:
        if (gpu := _GPU.get()) is None:
            return self._session
        from airglance.features.cuda import widened

        with _LOADING:
            if gpu not in self._on_gpus:
                self._on_gpus[gpu] = _session(widened(self._bytes()), 1, gpu)
        return self._on_gpus[gpu]


def _session(graph: bytes | Path, threads: int, gpu: int | None) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    # Idle threads must not spin: they would slow the work between passes, and drain a battery.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # TF32, which is on by default, keeps only ten bits of each factor.
    first = [] if gpu is None else [(_CUDA, {"device_id": gpu, "use_tf32": 0})]
    # Its fallback would print among our results, and move to the CPU unasked.
    return onnxruntime.InferenceSession(graph, options, [*first, _CPU], enable_fallback=False)


@cache
def _gpu_of(device: str) -> int | None:
    if device == "cpu":
        return None
    if _CUDA not in onnxruntime.get_available_providers():
        why = "this onnxruntime has no CUDA; install onnxruntime-gpu in its place"
    elif not (why := _fault_of(devices.number(device))):
        return devices.number(device)
    elif device == "auto":
        log.warning("embedding on the CPU: %s", why)
    if device == "auto":
        return None
    raise SettingsError(f"cannot embed on {device}: {why}")


def _fault_of(gpu: int) -> str:
    """A build lists CUDA whether or not a GPU and its libraries are there, so one is tried."""
    from airglance.features.cuda import least_graph

    try:
        with redirect_stdout(sys.stderr):
            onnxruntime.preload_dlls()
        used = _session(least_graph(), 1, gpu).get_providers()
    except Exception as error:
        return f"onnxruntime cannot use GPU {gpu} ({_line(error)[:300]})"
    return "" if _CUDA in used else "onnxruntime cannot load its CUDA and cuDNN libraries"


def _sides(shape: list[object]) -> list[int | None]:
    return [side if isinstance(side, int) else None for side in shape]


def _line(error: Exception) -> str:
    return " ".join(str(error).split())
