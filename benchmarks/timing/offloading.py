"""Each sender, restorer and task, on a picture and on one of ten times its pixels."""

import tempfile
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
from numpy.random import default_rng

from airglance import open_link
from airglance.core import photos
from airglance.features.assembly import Assembler
from airglance.offload import registry
from airglance.offload.contract import MAX_SIDE_PX, Allowance, Received
from airglance.offload.restorers.networks import Network
from airglance.offload.senders.raw import Raw
from timing import peers
from timing.clock import Cases, Row, Time, agree, once, warm
from timing.inputs import Inputs
from timing.interfaces import kept_serving, shell

_LINK = "nr:snr_db=1,doppler_hz=300"
_SYMBOL_LINK, _SYMBOLS_A_PIXEL = "fading:snr_db=10,csi=receiver", 0.25
_SIDES_PX = (224, 704)
_TASK_SIZES = ((480, 360), (1520, 1140))
# A restorer that takes so long on the small picture runs once on the large.
_LONG_S = 0.06


def senders(inputs: Inputs) -> Cases:
    """Every sender of the registry."""
    return {kind.name: partial(_sender, inputs, kind.name) for kind in registry.SENDERS}


def restorers(inputs: Inputs) -> Cases:
    """Every restorer of the registry."""
    return {kind.name: partial(_restorer, inputs, kind) for kind in registry.RESTORERS}


def tasks(inputs: Inputs) -> Cases:
    """Every task of the registry."""
    return {kind.name: partial(_task, inputs, kind) for kind in registry.TASKS}


def _offload(inputs: Inputs, photo: Path, *words: str) -> Time | None:
    """The command is mostly its start, so the large picture is for a slow run alone."""
    if max(photos.load(photo).shape) > _TASK_SIZES[0][0] and not inputs.slow:
        return None
    with tempfile.TemporaryDirectory(dir=inputs.work) as folder:
        return shell("offload", photo, "-o", Path(folder, "report"), *words)


def _write_half(encodes: bool, path: Path) -> None:
    """The plainest coder: it shrinks the picture, and enlarges it again."""
    graph = Assembler({})
    scales = np.float32([1, 1, *[0.25 if encodes else 4] * 2])
    output = graph.node("Resize", "pixels", "", scales, mode="linear")
    path.write_bytes(graph.finished("half", {output: (1, 3, "y", "x")}).SerializeToString())


def _sender(inputs: Inputs, name: str) -> Iterator[Row]:
    spec, link, allowance, words = name, _LINK, Allowance(), []
    if name == "own":
        ends = (inputs.kept(f"{n}.onnx", partial(_write_half, n == "in")) for n in ("in", "out"))
        spec = "own:encoder={},decoder={}".format(*ends)
    if name in ("codec", "own"):
        link, allowance = _SYMBOL_LINK, Allowance(symbols_a_pixel=_SYMBOLS_A_PIXEL)
        words = [f"--symbols-a-pixel={_SYMBOLS_A_PIXEL}"]
    camera = registry.open_sender(spec).over(open_link(link))
    for side_px in _SIDES_PX:
        pixels = photos.load(photo := inputs.photo(side_px, side_px))
        library = warm(lambda pixels=pixels: camera.send(pixels, allowance, default_rng(0)))
        command = _offload(inputs, photo, "--send", spec, "--link", link, "--task=none", *words)
        yield Row(f"Send {side_px} px", library, command, None, *peers.sending(name, pixels))


@cache
def _damaged(photo: Path) -> Received:
    return Raw().over(open_link(_LINK)).send(photos.load(photo), Allowance(), default_rng(0))


def _restorer(inputs: Inputs, kind: type) -> Iterator[Row]:
    spec = name = kind.name
    if issubclass(kind, Network) and not kind.shipped:
        spec = f"{name}:model={inputs.restorer(name)}"
    restorer, is_slow, clock = registry.open_restorer(spec), name == "bm3d", warm
    for side_px in _SIDES_PX[: 1 if is_slow and not inputs.slow else None]:
        received = _damaged(photo := inputs.photo(side_px, side_px))
        library = (once if is_slow else clock)(partial(restorer.restore, received))
        words = "--send=raw", "--restore", spec, "--link", _LINK, "--task=none"
        command, work = _offload(inputs, photo, *words), f"Restore {side_px} px"
        yield Row(work, library, command, None, *peers.restoring(name, received, clock))
        clock = once if library.wall_s > _LONG_S else warm


def _task(inputs: Inputs, kind: type) -> Iterator[Row]:
    task, server = registry.open_task(kind.name), None
    for width, height in _TASK_SIZES:
        pixels = photos.load(photo := inputs.photo(width, height), side_px=MAX_SIDE_PX)
        library = warm(partial(task.find, pixels))
        words = "--send=raw", "--restore=none", "--link=pipe", f"--task={kind.name}"
        if command := _offload(inputs, photo, *words):
            agree(library.result.labels, command.result["found"])
        if kind.finds:
            client = kept_serving(inputs.index("glance"))
            server = client.repeat(f"/api/offload?task={kind.name}", photo.read_bytes())
            agree(library.result.labels, server.result["labels"])
        yield Row(
            f"Find in {width} px", library, command, server, *peers.finding(kind.name, pixels)
        )
