"""Searches a second, their latency, and memory, of `airglance serve` on this machine's loopback.

It takes a folder that exchange.py made, such as WORK/h0. The gallery is grown from that one's
rows: each copy of a label has its own keypoints in the file, and its vectors with signs flipped at
random. The load comes from this process, so it takes its share of the same cores.
"""

import argparse
import asyncio
import json
import re
import shutil
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import count, cycle, islice
from pathlib import Path

import numpy as np
import uvloop

CONNECTIONS = 8
TARGETS = {24: 1000, 240: 100}


def grow(source: Path, path: Path, photos: int) -> None:
    rng = np.random.default_rng(0)
    with closing(sqlite3.connect(shutil.copyfile(source, path))) as db, db:
        rows = db.execute("SELECT id, label, kit, vector FROM photos JOIN records ON id = photo")
        rows = rows.fetchall()
        copies = ((copy, *row) for copy in count() for row in rows)
        signs = {}
        for copy, photo, label, kit, data in islice(copies, photos - len(rows)):
            vector = np.frombuffer(data, "<f4")
            flips = signs.setdefault(copy, rng.choice(np.float32([-1, 1]), len(vector)))
            new = db.execute(
                "INSERT INTO photos VALUES (NULL, ?, '', 0, NULL, ?)",
                (f"{label} {copy}", rng.bytes(32)),
            ).lastrowid
            db.execute(
                "INSERT INTO records VALUES (?, ?, ?, NULL)", (new, kit, (vector * flips).tobytes())
            )
            db.execute(
                "INSERT INTO details SELECT ?, kit, arrays FROM details WHERE photo = ?",
                (new, photo),
            )
        db.execute("UPDATE calibrations SET photos = ?, last_photo = ?", (photos, new))


def request(path: str, body: bytes) -> bytes:
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {len(body)}\r\n"
    return f"{head}Content-Type: application/octet-stream\r\n\r\n".encode() + body


async def load(port: int, requests: Iterator[bytes], total: int, rate: float | None) -> list[float]:
    """Return each request's latency. At a `rate`, arrivals are Poisson, and any wait counts."""
    gaps = np.random.default_rng(0).exponential(1 / rate, total) if rate else np.zeros(total)
    due, latencies = iter((time.perf_counter() + np.cumsum(gaps)).tolist()), []

    async def ask() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for at in due:
            if rate:
                await asyncio.sleep(at - time.perf_counter())
            writer.write(next(requests))
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            if not head.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(body)
            latencies.append(time.perf_counter() - at)
        writer.close()

    await asyncio.gather(*(ask() for _ in range(CONNECTIONS)))
    return latencies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--photos", type=int, default=10_000)
    parser.add_argument("--seconds", type=float, default=15, help="of each load, at its target")
    parser.add_argument("--requests", type=int, default=100_000, help="over which memory is read")
    arguments = parser.parse_args()
    if not (path := arguments.work / f"{arguments.photos}.index").exists():
        grow(arguments.work / "full.index", path, arguments.photos)
    for journal in arguments.work.glob(f"{path.name}.sightings*"):
        journal.unlink()
    messages = [
        bytes.fromhex(m) for *_, m in json.loads((arguments.work / "queries.json").read_text())
    ]
    command = ["serve", path, "--port", "0", "--json", "--frames-a-second", "1e9"]
    server = subprocess.Popen([sys.executable, "-m", "airglance", *command], stdout=subprocess.PIPE)
    try:
        port = int(json.loads(server.stdout.readline())["url"].rpartition(":")[2])

        def searches(size: int) -> Iterator[bytes]:
            return cycle([request("/api/search", message[:size]) for message in messages])

        def frames(size: int) -> Iterator[bytes]:
            for n, message in enumerate(cycle(messages)):
                yield request(f"/api/frames?device=c{n % 100}", bytes([n % 64]) + message[:size])

        def megabytes() -> int:
            """Of the server and its searching processes, with shared pages counted once."""
            children = subprocess.run(["pgrep", "-P", str(server.pid)], capture_output=True).stdout
            maps = (
                Path(f"/proc/{int(pid)}/smaps_rollup") for pid in (server.pid, *children.split())
            )
            return (
                sum(int(re.search(r"Pss:\s*(\d+)", m.read_text())[1]) for m in maps) * 1024 // 10**6
            )

        for size, target in TARGETS.items():
            total = round(target * arguments.seconds)
            most = total / max(uvloop.run(load(port, searches(size), total, None)))
            times = 1000 * np.array(uvloop.run(load(port, searches(size), total // 2, target / 2)))
            stored = total // 4 / max(uvloop.run(load(port, frames(size), total // 4, None)))
            print(
                f"{size} B: {most:.0f} searches a second; at {target // 2} a second, median "
                f"{np.median(times):.1f} ms and p99 {np.percentile(times, 99):.1f} ms; "
                f"{stored:.0f} a second as stored sightings",
                flush=True,
            )
        kinds = cycle([*[searches(24)] * 48, searches(240), frames(24)])
        mixed, readings = map(next, kinds), [megabytes()]
        for _ in range(5 * bool(arguments.requests)):
            uvloop.run(load(port, mixed, arguments.requests // 5, None))
            readings.append(megabytes())
        print(f"MB before, and after each fifth of {arguments.requests} requests: {readings}")
    finally:
        server.terminate()
        server.wait()


if __name__ == "__main__":
    main()
