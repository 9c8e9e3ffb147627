"""Accuracy and calibration against message size, and with the subject in a corner of a scene.

The sets' galleries are pooled. The kit is fitted on half the labels, and the other half's queries
are asked twice: as strangers, and after their labels are added. Then the halves swap.
"""

import argparse
import tempfile
import zlib
from pathlib import Path

import numpy as np
from common import Outcome, Query, ask, gather, label_of, report
from PIL import Image

from airglance import Camera, Index

SIZES = (2, 4, 7, 10, 16, 24, 32, 50, 80, 120, 240, 496)
CORNER_SIZES = (10, 50, 240)
CORNER_EVERY = 4


def half_of(folder: Path) -> int:
    return (zlib.crc32(label_of(folder).encode()) >> 3) % 2


def in_corner(photo: Path, scenes: list[Path], rng: np.random.Generator) -> Image.Image:
    """Paste the photo into one quarter of an unrelated scene."""
    query = Image.open(photo)
    scene = Image.open(scenes[rng.integers(len(scenes))]).convert("RGB")
    scene = scene.resize((2 * query.width, 2 * query.height))
    scene.paste(query, tuple(rng.integers(2, size=2) * query.size))
    return scene


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, nargs="+", help="folders with gallery/ and queries/")
    parser.add_argument("--scenes", type=Path, help="a folder of scenes, for the corner test")
    parser.add_argument("--scheme", default="glance")
    parser.add_argument("--every", type=int, default=1, help="ask only every Nth query")
    arguments = parser.parse_args()
    folders = [f for s in arguments.sets for f in sorted(s.glob("gallery/*"))]
    photos = [p for s in arguments.sets for p in sorted(s.glob("queries/*/*"))][:: arguments.every]
    scenes = sorted(arguments.scenes.iterdir()) if arguments.scenes else []
    plain: list[Outcome] = []
    before: list[Outcome] = []
    after: list[Outcome] = []
    rng = np.random.default_rng(0)
    for half in (0, 1):
        with tempfile.TemporaryDirectory() as name:
            work = Path(name)
            first = gather((f for f in folders if half_of(f) != half), work / "first")
            index = Index.build(first, work / "pool.index", arguments.scheme)
            camera = Camera(index.kit())
            asked = [p for p in photos if half_of(p.parent) == half]
            queries = [
                Query(p.parents[2].name, label_of(p.parent), camera.encode(p, max(SIZES)))
                for p in asked
            ]
            plain += ask(index, queries, SIZES)
            index.add(gather((f for f in folders if half_of(f) == half), work / "later"))
            plain += ask(index, queries, SIZES)
            for photo, query in list(zip(asked, queries, strict=True))[::CORNER_EVERY]:
                if scenes:
                    message = camera.encode(in_corner(photo, scenes, rng), max(CORNER_SIZES))
                    before += ask(index, [query], CORNER_SIZES)
                    after += ask(index, [Query(query.group, query.label, message)], CORNER_SIZES)
    report("Mean of the sets", plain)
    for group in sorted({o.group for o in plain}):
        report(group, [o for o in plain if o.group == group and o.size in CORNER_SIZES])
    if scenes:
        report(f"Every {CORNER_EVERY}th query as it is", before)
        report("The same queries in a corner of a scene", after)


if __name__ == "__main__":
    main()
