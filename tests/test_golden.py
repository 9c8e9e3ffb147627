"""Files of every released format still open, and their messages still mean the same."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from field import Site
from golden import make_field
from support import GOLDEN, poster, posters, retaken

from airglance import Camera, Index, Sender
from airglance.camera.allowance import Allowance
from airglance.camera.sources import Shot
from airglance.cli.messages import from_text
from airglance.links.exchange import Reply, Slice
from airglance.server.outlets import open_outlet

DECODE = """
import dataclasses, json, pathlib, sys
from airglance import Reception
from airglance.core.kit import Kit
from airglance.schemes.glance import quantiser, wire
kit = Kit.read(pathlib.Path(sys.argv[1]).read_bytes(), "kit")
for text in sys.argv[2:]:
    symbols, _ = wire.read(Reception.of(bytes.fromhex(text)).unscrambled(kit.key).by_offset())
    vector = quantiser.Quantiser(kit.model).decode(symbols.stages).tolist()
    print(json.dumps({"vector": vector, **dataclasses.asdict(symbols)}))
"""


@pytest.fixture(params=["v1"])
def golden(request, tmp_path):
    folder = shutil.copytree(GOLDEN / request.param, tmp_path / "golden")
    packets = [json.loads(line) for line in (folder / "messages.jsonl").read_text().splitlines()]
    assert len(packets) == 4
    return folder, packets


@pytest.mark.parametrize("threads", ["1", "4"])
def test_messages_decode_to_the_same_integers_in_any_process(golden, threads):
    folder, packets = golden
    command = [sys.executable, "-c", DECODE, folder / "site.kit", *(p["hex"] for p in packets)]
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": threads, "PYTHONHASHSEED": threads}
    lines = subprocess.check_output(command, env=environment).splitlines()
    wanted = [{key: p[key] for key in ("vector", "stages", "keypoints")} for p in packets]
    assert [json.loads(line) for line in lines] == wanted
    assert len(wanted[-1]["keypoints"]) == 66


def test_the_index_answers_stored_messages_and_gives_back_its_kit(golden):
    folder, packets = golden
    index = Index.open(folder / "site.index")
    for packet in packets:
        assert index.search(bytes.fromhex(packet["hex"])).matches[0].label == packet["label"]
        assert index.search(from_text(packet["symbols"])).matches[0].label == packet["label"]
    index.export_kit(folder / "again.kit")
    assert (folder / "again.kit").read_bytes() == (folder / "site.kit").read_bytes()


def test_the_kit_finds_a_photo_added_today(golden):
    folder, _ = golden
    index = Index.open(folder / "site.index")
    index.add(posters(folder / "new", [40]))
    message = Camera.load(folder / "site.kit").encode(retaken(poster(40)), 240)
    assert index.search(message).label == "p40"


def test_every_other_schemes_stored_message_scores_as_it_did(golden):
    folder, _ = golden
    index, lines = Index.open(folder / "others.index"), (folder / "others.jsonl").read_text()
    index.add(posters(folder / "new", [40]))
    index.remove("p40")
    for packet in map(json.loads, lines.splitlines()):
        answer = index.search(bytes.fromhex(packet["hex"]), kit=packet["kit"])
        scores = {match.label: match.score for match in answer.matches}
        assert scores == pytest.approx(packet["scores"], abs=1e-3)
    assert len(lines.splitlines()) == 9


def test_the_learned_schemes_models_kits_and_messages_score_as_they_did(golden):
    folder, _ = golden
    index, lines = Index.open(folder / "learned.index"), (folder / "learned.jsonl").read_text()
    names = ("digital", "jscc-ae", "jscc-fc")
    for name, packet in zip(names, map(json.loads, lines.splitlines()), strict=True):
        camera = Camera(index.kit(index.refit(f"{name}:model={folder / name}.model")))
        encode = camera.encode if camera.sends_bytes else camera.encode_symbols
        messages = {
            packet["kit"]: from_text(packet["message"]),
            camera.kit_id: encode(retaken(poster(2))),
        }
        for kit, message in messages.items():
            scores = {match.label: match.score for match in index.search(message, kit=kit).matches}
            assert scores == pytest.approx(packet["scores"], abs=1e-3)


def test_packets_are_written_and_read_as_they_were(golden):
    packets = json.loads((golden[0] / "field.json").read_text())["packets"]
    assert make_field.packets() == packets
    assert [Slice.read(bytes.fromhex(text)) for text in packets["slices"]] == make_field.SLICES
    assert [Reply.read(bytes.fromhex(text)) for text in packets["replies"]] == make_field.REPLIES


def test_a_journal_and_an_outbox_carry_on_where_they_stopped(golden, receiver):
    folder, _ = golden
    facts = json.loads((folder / "field.json").read_text())
    with closing(sqlite3.connect(folder / "site.index.sightings")) as db, db:
        names = open_outlet(receiver.url).name, open_outlet(facts["notify"]).name
        db.execute("UPDATE letters SET destination = ? WHERE destination = ?", names)
    with Site(folder / "site.index", notify=[receiver.url]) as site:
        assert [notice["label"] for notice in receiver.bodies(5)] == ["p4", "p5", "p1", None, "p2"]
        site.http.post("/hooks/things", json=facts["event"]).raise_for_status()  # A repeat.
        assert (site.get("sightings"), site.get("devices")) == (
            facts["sightings"],
            facts["devices"],
        )
        assert len(site.http.get("/api/sightings/4/picture").content) == 995
        camera, link = Camera.load(folder / "site.kit"), Allowance(200, packets_a_day=21)
        outbox = folder / "site.kit.outbox"
        with Sender(camera, site.url, outbox, token=facts["token"], link=link) as sender:
            assert (list(sender.flush()), sender.waiting) == ([], 2)  # The day's packets are spent.
        with Sender(camera, site.url, outbox, token=facts["token"]) as sender:
            outcomes = sender.run([Shot(poster(1), "1.jpg", 0, b"watched")])
            assert [(o.status, o.label) for o in outcomes] == [
                ("answered", x) for x in (None, "p3")
            ]
        assert site.labels(device="gate") == ["p1", None, "p2", None, "p3"]
        assert site.get("sightings/6")["missing"] == []
