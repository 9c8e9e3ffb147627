"""Accuracy, false matches, speed and memory as a gallery grows to a million photos.

It takes a folder that exchange.py made, such as WORK/h0, and keeps the grown indexes there. The
queries are of items that the kit never saw. They are asked as strangers first, with those items
removed and the index calibrated without them; then the items are enrolled again.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np
from common import Query, ask, figures
from growing import grow
from PIL import Image

from airglance import Index, NoisySymbols
from airglance.index import finder
from airglance.index.store import Store

SIZES = (2, 4, 10, 24, 50, 240, 496)
CHANGES = 9


def timed(work: Callable, *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def queries_of(work: Path) -> list[Query]:
    rows = json.loads((work / "queries.json").read_text())
    return [Query(group, label, bytes.fromhex(message)) for group, label, message in rows]


def as_strangers(path: Path, queries: list[Query]) -> list:
    """Ask without the queries' items, and put those back."""
    with closing(Store(path.with_name("full.index"))) as real:
        with Index.open(path.with_name("first.index")) as first:
            fitted = first.labels()
        rows = real.run(
            "SELECT label, picture_sha256, records.kit, vector, probe, arrays FROM photos "
            "JOIN records ON id = records.photo JOIN details ON id = details.photo"
        )
    rows = [row for row in rows if row[0] not in fitted]
    with Index.open(path) as index, closing(Store(path)) as store:
        with store.transaction():
            for label, *_ in rows:
                store.run("DELETE FROM photos WHERE label = ?", label)
        index.calibrate(forget=True)
        outcomes = ask(index, queries, SIZES)
        with store.transaction():
            for label, digest, *record in rows:
                new = "INSERT INTO photos VALUES (NULL, ?, '', 0, NULL, ?) RETURNING id"
                store.enrol(store.value(new, label, digest), *record)
    return outcomes


def accuracy(path: Path, queries: list[Query]) -> None:
    strangers = as_strangers(path, queries)
    with Index.open(path) as index:
        known = ask(index, queries, SIZES)
    with Index.open(path, exhaustive=True) as index:
        exact = ask(index, queries, SIZES)
    print("bytes  top-1  exhaustive  named rightly  named wrongly  strangers named  calibration")
    for size in SIZES:
        top1, *rest = figures([o for o in strangers + known if o.size == size])
        row = top1, figures([o for o in exact if o.size == size])[0], *rest
        widths = 7, 12, 15, 15, 17, 13
        print(f"{size:5}", *(f"{x:{w - 1}.3f}" for x, w in zip(row, widths, strict=True)))


def speed(path: Path, queries: list[Query]) -> None:
    """Run it in a new process, so that opening and memory are those of a user's."""
    start = time.perf_counter()
    index = Index.open(path)
    index.search(queries[0].message[:50])
    print(f"open, and answer 50 B: {time.perf_counter() - start:.2f} s")
    rng = np.random.default_rng(0)
    asked = {f"{size} B": [query.message[:size] for query in queries] for size in SIZES}
    noise = rng.standard_normal((len(queries), 128)).view(complex)
    asked["64 symbols"] = [NoisySymbols(symbols, 1.0, 1) for symbols in noise]
    asked["64 symbols, gain unknown"] = [NoisySymbols(symbols, 1.0, None) for symbols in noise]
    print("ms: median and p99 with the index dropped from the system's cache; the same once read")
    for name, messages in asked.items():
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        passes = ([1000 * timed(index.search, m) for m in messages[::3]] for _ in range(2))
        print(f"{name:>24}", *(f"{x:6.1f}" for t in passes for x in np.percentile(t, (50, 99))))
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    print(f"most memory: {int(peak) * 1024 / 1e6:.0f} MB")
    times = []
    for _ in range(CHANGES):
        photo = Image.fromarray(rng.integers(0, 256, (24, 32, 3), np.uint8)).resize((640, 480))
        steps = (index.add, photo, "new"), (index.search, queries[0].message), (index.remove, "new")
        times.append([1000 * timed(*step) for step in steps])
    print("add {:.0f} ms, the next search {:.0f} ms, remove {:.1f} ms".format(*np.median(times, 0)))
    for file in finder.files_of(path).values():
        megabytes = file.stat().st_size / 1e6
        file.unlink()
        print(f"the finder: {megabytes:.0f} MB, made again in {timed(index.calibrate):.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--photos", type=int, nargs="+", default=[10**n for n in range(3, 7)])
    parser.add_argument("--only", choices=("accuracy", "speed"))
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    work, queries = arguments.work, queries_of(arguments.work)
    for photos in arguments.photos:
        path = work / f"{photos}.index"
        if arguments.here:
            return speed(path, queries)
        print(f"\n{photos:,} photos", flush=True)
        if not path.exists():
            grow(work / "full.index", path, photos)
        if arguments.only != "speed":
            accuracy(path, queries)
        if arguments.only != "accuracy":
            sys.stdout.flush()
            command = sys.executable, __file__, work, "--photos", str(photos), "--here"
            subprocess.run(command, check=True)
    return None


if __name__ == "__main__":
    main()
