"""Stopping when sure, against sending 240 bytes: a real sender and server over simulated radios.

The galleries and halves are those of accuracy.py. The indexes and the queries' messages are kept in
the work folder, so a second run takes only the exchanges.
"""

import argparse
import json
import shutil
import tempfile
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from accuracy import half_of
from common import Query, gather, label_of

from airglance import Camera, Index, Sender, Server
from airglance.camera.allowance import Allowance
from airglance.server.answers import SILENCE_S
from airglance.server.networks.contract import Network, Uplink

# The link, the chance that a packet is lost either way, and whether the camera listens.
WAYS = {
    "242 B packets": ("lorawan:dr=5", 0.0, True),
    "51 B packets": ("lorawan:dr=0", 0.0, True),
    "11 B packets": ("lorawan:region=us915,dr=0", 0.0, True),
    "51 B, 20% lost": ("lorawan:dr=0", 0.2, True),
    "51 B, not listening": ("lorawan:dr=0", 0.0, False),
}
COLUMNS = ("top-1", "named rightly", "bytes", "packets", "downlinks", "airtime s")


class Metered(Network):
    """A network with a daily limit, so that silence asks for more. The limit is never reached."""

    name = "metered"


@dataclass
class Replay:
    """Stands in for a camera, with a message that was encoded before."""

    kit_id: str
    message: bytes = b""
    stops_early = True

    def encode(self, photo: object, max_bytes: int, box: object) -> bytes:
        return self.message[:max_bytes]


def prepared(sets: list[Path], work: Path, half: int) -> list[Query]:
    """Build the gallery without and with one half of the labels, and encode that half's queries."""
    if not (work / "queries.json").exists():
        shutil.rmtree(work, ignore_errors=True)
        folders = [f for s in sets for f in sorted(s.glob("gallery/*"))]
        first = gather((f for f in folders if half_of(f) != half), work / "first")
        with Index.build(first, work / "first.index") as index:
            camera = Camera(index.kit())
        with Index.open(shutil.copyfile(work / "first.index", work / "full.index")) as index:
            index.add(gather((f for f in folders if half_of(f) == half), work / "later"))
        photos = [p for s in sets for p in sorted(s.glob("queries/*/*"))]
        rows = [
            (p.parents[2].name, label_of(p.parent), camera.encode(p, 496).hex())
            for p in photos
            if half_of(p.parent) == half
        ]
        (work / "queries.json").write_text(json.dumps(rows))
    rows = json.loads((work / "queries.json").read_text())
    return [Query(group, label, bytes.fromhex(message)) for group, label, message in rows]


def exchanged(server: Server, outbox: Path, queries: list[Query], way: str) -> list[list[float]]:
    """Return the columns for each query, and whether it was named at any time."""
    (spec, loss, listen), parts, rng = WAYS[way], server.parts, np.random.default_rng(0)
    network, camera = Metered(downlinks_a_day=10**9), Replay(parts.live.index.kit().id)
    link = replace(Allowance.of(spec), duty_cycle=1, pause_s=0)
    labels, down_s, rows = set(), [], []

    def latest():
        return parts.journal.sightings(device=way, limit=1)

    def radio(frame: bytes) -> bytes | None:
        airtime_s.append(link.airtime_s(len(frame)))
        if rng.random() < loss:
            return None
        parts.receive(network, Uplink(way, frame, kit=camera.kit_id, address="radio"))
        labels.add(latest()[0].label)
        for [letter] in parts.journal.run("DELETE FROM letters RETURNING body"):
            reply = bytes.fromhex(json.loads(letter)[1])
            down_s.append(link.downlink_airtime_s(len(reply)))
            return reply if rng.random() >= loss else None
        return None

    # The sender would wait out each packet's time on air, so that is counted here.
    with Sender(camera, radio, outbox, link=Allowance(link.packet_bytes), listen=listen) as sender:
        for query in queries:
            camera.message, before, airtime_s = query.message, latest(), []
            labels.clear()
            down_s.clear()
            sent = sender.send(np.zeros((16, 16, 3), np.uint8))
            parts.answers.lapse(2**31 + SILENCE_S)
            first = label = None
            if (now := latest()) != before:
                first, label = now[0].matches[0].label if now[0].matches else None, now[0].label
            cost = sent.bytes, sent.packets, len(down_s), sum(airtime_s) + sum(down_s)
            named = bool((labels | {label}) - {None})
            rows.append([first == query.label, label == query.label, *cost, named])
    return rows


def at_once(index: Index, queries: list[Query]) -> list[list[float]]:
    """Return the same for 240 bytes in one frame, with the answer sent back."""
    link, rows = Allowance.of(WAYS["242 B packets"][0]), []
    for query in queries:
        answer, size = index.search(query.message[:240]), len(query.message[:240]) + 1
        right = answer.matches[0].label == query.label, answer.label == query.label
        airtime_s = link.airtime_s(size) + link.downlink_airtime_s(3 + len(answer.label or ""))
        rows.append([*right, size, 1, 1, airtime_s, answer.label is not None])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("sets", type=Path, nargs="+", help="folders with gallery/ and queries/")
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=list(WAYS))
    arguments = parser.parse_args()
    results = defaultdict(lambda: defaultdict(list))
    for half in (0, 1):
        queries = prepared(arguments.sets, folder := arguments.work / f"h{half}", half)
        for name in ("first", "full"):
            with tempfile.TemporaryDirectory() as scratch:
                path = shutil.copyfile(folder / f"{name}.index", Path(scratch) / "site.index")
                with Server(path, port=0, frames_a_second=1e9) as server:
                    server.parts.journal.run("PRAGMA synchronous = OFF")
                    tables = {"240 B at once": at_once(server.parts.live.index, queries)}
                    for way in arguments.ways:
                        tables[way] = exchanged(server, Path(scratch) / way, queries, way)
            for way, rows in tables.items():
                for query, row in zip(queries, rows, strict=True):
                    results[way, name][query.group].append(row)
    print(f"{'':20}", *(f"{c:>14}" for c in (*COLUMNS, "strangers named", "their bytes")))
    for way in ("240 B at once", *arguments.ways):
        known, strangers = (
            np.mean([np.mean(rows, axis=0) for rows in results[way, name].values()], axis=0)
            for name in ("full", "first")
        )
        print(f"{way:20}", *(f"{v:14.3f}" for v in (*known[:-1], strangers[-1], strangers[2])))


if __name__ == "__main__":
    main()
