"""Files of every released format still open, and their messages still mean the same."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from support import GOLDEN, poster, posters, retaken

from airglance import Camera, Index
from airglance.cli.messages import from_text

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
