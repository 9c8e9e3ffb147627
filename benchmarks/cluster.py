"""What `--cluster` costs: each command here, and then on worker processes of the same cores.

python benchmarks/cluster.py DATA [JOB...]

It prints the CPU time of the local run, and of the client, scheduler and workers; and whether the
results are equal. All that the client does is what no number of workers shortens.
"""

import hashlib
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psutil

from airglance.core.work import cores

JOBS = {
    "index": "index {books}/gallery -o out",
    "compare": "compare {books} --scheme glance --scheme faiss --scheme tree:depth=3 "
    "--bytes 10,50 -o out",
    "offload": "offload {data}/photos/kodak --link nr:snr_db=3 -o out",
    "slots": "offload {data}/photos/kodak --link nr:snr_db=3 --slots 10 -o out",
    "link": "link nr:mcs=9 --snr-db 0,4 --slots 2000",
}
BOOKS = 12
TIMINGS = ("encode_ms", "decode_ms", "restore_ms", "mbit_per_s")
# Workers outlive a command, so their imports are not counted against it.
WARM = "--preload", "airglance.study.report", "--preload", "airglance.study.offloading.run"
LOCAL = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


def cpu_s(processes: list[subprocess.Popen]) -> float:
    return sum(sum(psutil.Process(process.pid).cpu_times()[:2]) for process in processes)


def untimed(value: object) -> object:
    if isinstance(value, dict):
        return {name: own for name, own in value.items() if name not in TIMINGS}
    return value


def run(arguments: list[str]) -> tuple[float, float, object]:
    """Return the command's CPU time, its peak memory in MB, and its results."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "airglance", *arguments, "--json"]
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE)
        results = [untimed(json.loads(line)) for line in process.stdout]
        _, status, usage = os.wait4(process.pid, 0)
        assert not status, f"{arguments[0]} failed"
        if (out := Path(folder, "out")).is_file():
            with closing(sqlite3.connect(out)) as index:
                for table in ("kit_files", "records", "details", "calibrations"):
                    rows = index.execute(f"SELECT * FROM {table}").fetchall()
                    results.append(hashlib.sha256(repr(rows).encode()).digest())
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, results


def main() -> None:
    data, *jobs = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        card, books = Path(folder, "scheduler.json"), Path(folder, "books")
        for part in ("gallery", "queries"):
            for label in sorted(Path(data, "retrieval/books", part).iterdir())[:BOOKS]:
                shutil.copytree(label, books / part / label.name)

        def start(kind: str, *options: str) -> subprocess.Popen:
            command = [sys.executable, "-m", "dask", kind, *LOCAL, "--scheduler-file", card]
            return subprocess.Popen([*command, *options], cwd=folder, stderr=subprocess.DEVNULL)

        scheduler = start("scheduler", "--port", "0")
        workers = [start("worker", "--nthreads", "1", "--no-nanny", *WARM) for _ in range(cores())]
        try:
            while not card.exists():
                time.sleep(0.1)
            for job in jobs or JOBS:
                arguments = [
                    part.format(data=Path(data).resolve(), books=books)
                    for part in JOBS[job].split()
                ]
                local, local_mb, expected = run(arguments)
                before = cpu_s([scheduler]), cpu_s(workers)
                address = json.loads(card.read_text())["address"]
                client, client_mb, results = run([*arguments, "--cluster", address])
                scheduled, worked = cpu_s([scheduler]) - before[0], cpu_s(workers) - before[1]
                print(
                    f"{job}: local {local:.1f} s, {local_mb:.0f} MB; client {client:.1f} s, "
                    f"{client_mb:.0f} MB; scheduler {scheduled:.1f} s; workers {worked:.1f} s; "
                    f"{(client + scheduled + worked) / local:.2f} times; "
                    + ("equal" if results == expected else "NOT EQUAL"),
                    flush=True,
                )
        finally:
            for process in (*workers, scheduler):
                process.kill()


if __name__ == "__main__":
    main()
