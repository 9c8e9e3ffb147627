"""Speed and memory of the camera, of indexing and of search, beside transformers and OpenCV."""

import argparse
import io
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from airglance import Camera, Index
from airglance.features import dinov2
from airglance.features.backbone import DEFAULT_SIDE_PX
from airglance.features.frames import middle, square

CAMERA_ALONE = """
import json, pathlib, re, sys, time
start = time.perf_counter()
from airglance import Camera
camera = Camera.load(sys.argv[1])
ready = time.perf_counter() - start
for photo in sys.argv[2:]:
    camera.encode(photo, 240)
peak = re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]
print(json.dumps([ready, int(peak) * 1024 / 1e6]))
"""


def milliseconds(work: Callable[[Any], object], inputs: Sequence[Any]) -> list[float]:
    work(inputs[0])
    times = []
    for given in inputs:
        start = time.perf_counter()
        work(given)
        times.append(1000 * (time.perf_counter() - start))
    return times


def show(what: str, times: list[float]) -> None:
    print(
        f"{what}: median {statistics.median(times):.1f} ms, 95% {np.percentile(times, 95):.1f} ms"
    )


def jpeg(photo: Path, size: tuple[int, int], noise: float) -> bytes:
    """Resize, and add a sensor's noise so that a large file is as hard to decode as a real one."""
    pixels = np.asarray(Image.open(photo).convert("RGB").resize(size), np.float32)
    pixels += noise * np.random.default_rng(0).standard_normal(pixels.shape, np.float32)
    file = io.BytesIO()
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=90)
    return file.getvalue()


def peer() -> Callable[[bytes], object]:
    """The camera's three passes in float32 transformers, as one batch, and OpenCV's SIFT."""
    import torch
    from transformers import AutoModel

    model = AutoModel.from_pretrained(
        dinov2.WEIGHTS.repository, revision=dinov2.WEIGHTS.revision
    ).eval()
    sift = cv2.SIFT.create(350)

    def encode(data: bytes) -> object:
        photo = np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))
        parts = [photo, middle(photo, 0.62), middle(photo, 0.45)]
        batch = torch.from_numpy(np.stack([square(part, DEFAULT_SIDE_PX) for part in parts]))
        with torch.inference_mode():
            tokens = model((batch.permute(0, 3, 1, 2) / 255 - 0.45) / 0.225)
        return tokens, sift.detectAndCompute(cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY), None)

    return encode


def time_indexing(gallery: Path, path: Path, scheme: str) -> Index:
    start = time.perf_counter()
    index = Index.build(gallery, path, scheme)
    photos, seconds = index.summary.added, time.perf_counter() - start
    print(f"index {scheme}: {photos} photos at {photos / seconds:.1f} a second", flush=True)
    return index


def time_camera(kit: Path, queries: list[Path]) -> None:
    camera = Camera.load(kit)
    small = [jpeg(photo, (640, 480), 0) for photo in queries]
    large = [jpeg(photo, (4032, 3024), 4) for photo in queries[:6]]
    ours, theirs, rival = [], [], peer()
    for start in range(0, len(small), 10):
        ours += milliseconds(partial(camera.encode, max_bytes=240), small[start : start + 10])
        theirs += milliseconds(rival, small[start : start + 10])
    show("encode 640 px, 240 B (int8)", ours)
    show("transformers (float32) and SIFT", theirs)
    print(f"ratio: {statistics.median(theirs) / statistics.median(ours):.2f}")
    show("encode 12 MP, 240 B", milliseconds(partial(camera.encode, max_bytes=240), large))
    kit.with_name("large.jpg").write_bytes(large[0])
    command = [sys.executable, "-c", CAMERA_ALONE, kit, *queries[:5], kit.with_name("large.jpg")]
    ready, megabytes = json.loads(subprocess.check_output(command))
    print(f"camera: ready in {ready:.2f} s, {megabytes:.0f} MB at most")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gallery", type=Path, help="photos to index, with and without views")
    parser.add_argument("queries", type=Path)
    parser.add_argument("--more", type=Path, nargs="*", default=[], help="added before searching")
    arguments = parser.parse_args()
    queries = sorted(arguments.queries.rglob("*.jpg"))
    queries = queries[:: max(len(queries) // 40, 1)]
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        time_indexing(arguments.gallery, work / "full.index", "glance").export_kit(
            work / "full.kit"
        )
        index = time_indexing(arguments.gallery, work / "quick.index", "glance:views=0")
        time_camera(work / "full.kit", queries)
        for folder in arguments.more:
            index.add(folder)
        camera = Camera(index.kit())
        messages = [camera.encode(photo, 240) for photo in queries]
        for size in (10, 50, 240):
            times = milliseconds(index.search, [message[:size] for message in messages])
            show(f"search {size} B in {index.info().photos} photos", times)


if __name__ == "__main__":
    main()
