import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, suppress
from itertools import count

import httpx
import pytest
from field import Site, served, until, view
from support import poster, posters

from airglance import Index
from airglance.core.errors import ExistsError, MessageError, SettingsError
from airglance.links.exchange import Reply, Slice
from airglance.server.backup import backup
from airglance.server.networks.contract import Uplink

CHANGER = """
import sys
from airglance import Index
with Index.open(sys.argv[1]) as index:
    for _ in range(2):
        index.add(sys.argv[2])
        index.remove(*(f"p{n}" for n in range(20, 24)))
    index.remove("p0")
"""


def test_every_acknowledged_frame_survives_kill_9(path, camera):
    (process, url), message, acknowledged = (
        served(path, "--port", 0),
        camera.encode(view(3), 240),
        [],
    )
    head, rest = Slice(1, 0, message[:1]), Slice(1, 1, message[1:], ends=True)

    def flood():
        with httpx.Client(trust_env=False) as http, suppress(httpx.TransportError):
            for n in count():
                http.post(f"{url}/api/frames?device=d{n}", content=head.packed()).raise_for_status()
                acknowledged.append(f"d{n}")

    thread = threading.Thread(target=flood)
    thread.start()
    try:
        until(lambda: len(acknowledged) > 40)
    finally:
        process.kill()
        process.communicate()
        thread.join()
    with Site(path) as site:
        assert {one["device"] for one in site.get("sightings", limit=1000)} >= set(acknowledged)
        assert site.frame(head.packed(), "d0").number == 1
        assert site.frame(rest.packed(), acknowledged[-1]).label == "p3"
        assert len(site.get("sightings", device="d0")) == 1
        [sighting] = site.get("sightings", device=acknowledged[-1])
        assert sighting["message"] == message.hex()


def test_searches_and_backups_stay_right_while_another_process_adds_and_removes(
    site, path, camera, tmp_path
):
    messages = {f"p{n}": camera.encode(view(n), 240) for n in (0, 1, 5, 11, 21)}
    folder, copies, turn = posters(tmp_path / "more", range(20, 24)), [], 0
    changer, seen = subprocess.Popen([sys.executable, "-c", CHANGER, path, folder]), set()
    while changer.poll() is None:
        for label, message in messages.items():
            answer = site.http.post("/api/search", content=message).raise_for_status().json()
            assert answer["label"] == label or (label in ("p0", "p21") and answer["label"] is None)
            if label == "p21" and answer["label"] not in seen:
                seen.add(answer["label"])
                copies.append(backup(path, tmp_path / f"copy{len(copies)}.index")[0])
        frame = Slice(turn := turn + 1, 0, messages["p5"], ends=True).packed()
        assert (
            Reply.read(site.http.post("/api/frames?device=a", content=frame).content).label == "p5"
        )
        with suppress(subprocess.TimeoutExpired):
            changer.wait(0.05)
    assert changer.returncode == 0 and seen == {None, "p21"}
    assert site.http.post("/api/search", content=messages["p0"]).json()["label"] is None
    for copy in copies:
        with closing(sqlite3.connect(copy)) as db, Index.open(copy) as index:
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            assert index.search(messages["p1"]).label == "p1"
    backup(path, copies[0], overwrite=True)
    with Site(copies[0]) as restored:
        assert restored.get("sightings", limit=1000) == site.get("sightings", limit=1000) != []


def test_a_backup_replaces_nothing_unasked(site, path, tmp_path):
    (tmp_path / "copy.sightings").write_text("mine")
    with pytest.raises(ExistsError):
        backup(path, tmp_path / "copy")
    with pytest.raises(SettingsError, match="being copied"):
        backup(path, tmp_path, overwrite=True)
    assert (tmp_path / "copy.sightings").read_text() == "mine"
    assert not (tmp_path / "copy").exists()


def test_packets_that_share_a_write_fail_alone_unless_the_write_fails(site, monkeypatch):
    station, journal = site.parts.station, site.parts.journal

    def stored(*devices):
        batch = [station.admit(site.parts.networks["http"], Uplink(x, b"\0abc")) for x in devices]
        station.store(batch)
        return [type(one.reply.exception()).__name__ for one in batch]

    def save(table, record, save=journal.save):
        save(table, record)
        if table == "devices" and record.name == "bad":
            raise MessageError("after all its rows were written")
        if table == "devices" and record.name == "large":
            journal.run("INSERT INTO pictures VALUES (0, zeroblob(1000000))")

    monkeypatch.setattr(journal, "save", save)
    assert stored("a", "bad", "b") == ["NoneType", "MessageError", "NoneType"]
    journal.run("PRAGMA max_page_count = 100")  # The disk is nearly full.
    assert stored("c", "large", "d") == ["StorageError"] * 3
    assert stored("e") == ["NoneType"]
    assert [one["device"] for one in site.get("sightings")] == ["e", "b", "a"]


def test_an_answer_found_ahead_is_not_kept_if_the_gallery_grew_meanwhile(
    site, index, camera, monkeypatch
):
    search = site.parts.live.search

    def then_add(*given, **options):
        answer = search(*given, **options)
        index.add(poster(40), "late")
        return answer

    monkeypatch.setattr(site.parts.live, "search", then_add)
    assert site.frame(b"\0" + camera.encode(view(40), 240)).label == "late"
