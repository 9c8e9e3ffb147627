import time
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from field import file_of, until, view
from support import TINY, poster

from airglance import Camera, Index, Sender
from airglance.camera.allowance import Allowance
from airglance.core.errors import MessageError
from airglance.links.exchange import Slice, Verb
from airglance.links.frames import Splitter
from airglance.server import stopping
from airglance.server.answers import SILENCE_S
from airglance.server.networks.contract import Uplink

STRANGER = 40


def slices(message, number, size=40, **flags):
    return [
        Slice(number, at, message[at : at + size], ends=at + size >= len(message), **flags).packed()
        for at in range(0, len(message), size)
    ]


def fall_silent(site):
    site.parts.answers.lapse(time.time() + SILENCE_S + 1)


def test_the_server_asks_for_more_until_it_is_sure(site, camera):
    replies = [site.frame(frame) for frame in slices(camera.encode(view(3), 240), 9, size=2)[:60]]
    sure = next(place for place, reply in enumerate(replies) if reply.answers)
    assert sure and {reply.verb for reply in replies[:sure]} == {Verb.MORE}
    assert {(reply.number, reply.label) for reply in replies[sure:]} == {(9, "p3")}
    [sighting] = site.get("sightings")
    assert (sighting["state"], sighting["packets"], sighting["downlinks"]) == ("final", 60, 60)


def test_every_look_but_a_lone_one_gets_a_share_of_the_false_match_rate(site, camera, monkeypatch):
    rates, search, message = [], Index.search, camera.encode(view(STRANGER), 120)

    def spy(self, *arguments, false_match_rate, **options):
        rates.append(false_match_rate)
        return search(self, *arguments, false_match_rate=false_match_rate, **options)

    monkeypatch.setattr(Index, "search", spy)
    for frame in [*slices(message, 1, listens=False), *slices(message, 2, size=120)]:
        site.frame(frame)
    early, last = 0.05 * stopping.EARLY_SHARE, 0.05 * stopping.LAST_SHARE
    assert rates == [early, early, last, None] and last < 0.05


@pytest.mark.parametrize(("confidence", "label"), [(0.6, "p3"), (0.2, None)])
def test_a_label_is_taken_back_only_when_it_is_no_longer_likely(
    serve, camera, receiver, monkeypatch, confidence, label
):
    site, search = serve(notify=[f"webhook:url={receiver.url},labels=p3"]), Index.search
    first, last = slices(camera.encode(view(3), 300), 1, 240, listens=False)
    site.frame(first)
    doubt = {"label": None, "confidence": confidence}
    monkeypatch.setattr(Index, "search", lambda *a, **k: replace(search(*a, **k), **doubt))
    site.frame(last)
    assert site.labels() == [label]
    notices = list(dict.fromkeys(["p3", label]))
    assert [notice["label"] for notice in receiver.bodies(len(notices))] == notices


@pytest.mark.parametrize("plain", [False, True])
def test_lost_repeated_and_late_packets_make_one_sighting_of_all_that_arrived(site, camera, plain):
    rng, splitter = np.random.default_rng(0), Splitter(44)
    for number in range(8):
        message = camera.encode(view(number), 239)
        frames = splitter.split(message) if plain else slices(message, number, listens=False)
        lost = int(rng.integers(2, 5))
        kept = [frame for place, frame in enumerate(frames) if place != lost]
        for place in rng.permutation(2 * len(kept)):
            site.frame(kept[place // 2])
        fall_silent(site)
        sighting = site.get("sightings")[0]
        assert sighting["missing"] == [[40 * lost, 40 * lost + 40]]
        assert (sighting["label"], sighting["state"]) == (f"p{number}", "final")
        site.frame(frames[lost])
        sighting = site.get("sightings")[0]
        assert (sighting["missing"], sighting["message"]) == ([], message.hex())
    assert site.labels() == [f"p{number}" for number in range(8)]


def test_a_lost_start_is_asked_for_again_and_a_deaf_camera_is_never_spoken_to(site, camera):
    message = camera.encode(view(STRANGER), 48)
    assert site.frame(slices(message, 1, size=16)[1]).gap == range(16)
    assert [site.frame(frame, "deaf") for frame in slices(message, 1, listens=False)] == [None] * 2
    site.http.put("/api/devices?name=plain", json={"listens": False}).raise_for_status()
    assert site.frame(*Splitter(51).split(message), "plain") is None
    costs = {device["name"]: device["downlinks"] for device in site.get("devices")}
    assert costs == {"cam": 1, "deaf": 0, "plain": 0}


def test_two_messages_under_one_number_are_never_mixed(site, camera):
    for number in (1, 2):
        for frame in slices(camera.encode(view(number), 120), 7):
            site.frame(frame)
    assert site.labels() == ["p1", "p2"]


def test_half_finished_messages_are_bounded_and_lapse(site):
    for number in range(40):
        site.frame(Slice(number, 16_000, b"x").packed())
    assert site.parts.journal.value("SELECT count(*) FROM parcels") == 16
    refused = site.http.post("/api/frames?device=cam", content=Slice(1, 16_384, b"x").packed())
    assert refused.status_code == 400 and "16384 bytes at most" in refused.text
    while site.parts.answers.lapse(time.time() + SILENCE_S + 1):
        pass
    assert {(one["state"], one["label"]) for one in site.get("sightings")} == {("lapsed", None)}


def test_any_frames_are_taken_or_refused_and_leave_a_camera_unharmed(serve, camera):
    site, rng = serve(frames_a_second=1e6), np.random.default_rng(0)
    site.parts.journal.run("PRAGMA synchronous = OFF")
    jpeg = file_of(poster(1, 64), quality=10)
    sound = [*slices(jpeg, 1, 300, picture=True), *Splitter(300, 1).split(jpeg)]
    sound += [*slices(camera.encode(view(1), 240), 1), *Splitter(60, 1).split(bytes(range(200)))]
    for turn in range(1200):
        frame = bytearray(sound[rng.integers(len(sound))] if turn % 3 else rng.bytes(turn % 70))
        for place in rng.integers(min(len(frame), 7) or 1, size=turn % 2 * bool(frame)):
            frame[place] = rng.integers(256)
        with suppress(MessageError):
            site.parts.receive(site.parts.networks["http"], Uplink("fuzz", bytes(frame)))
        if turn % 100 == 0:
            fall_silent(site)
    assert len(site.get("sightings", limit=1000)) > 100
    assert site.frame(*slices(camera.encode(view(5), 240), 3, 240), "fuzz").label == "p5"


def test_a_fleet_upgrades_camera_by_camera(site, camera, path):
    with Index.open(path) as other:
        other.refit(TINY["scheme"])
        newer = Camera(other.kit())
        for number, one in enumerate((camera, newer)):
            [frame] = slices(one.encode(view(4), 120), number, 120)
            assert site.frame(frame, "says", kit=one.kit_id).label == "p4"
            assert site.frame(frame, "silent").label == "p4"
            assert [s["kit"] for s in site.get("sightings", limit=2)] == [one.kit_id] * 2
        site.http.put("/api/devices?name=recorded", json={"kit": camera.kit_id})
        assert site.frame(frame, "recorded").label is None
        other.retire(camera.kit_id)
    refused = site.http.post(f"/api/frames?device=a&kit={camera.kit_id}", content=frame)
    assert refused.status_code == 400 and newer.kit_id in refused.text


def test_a_small_jpeg_in_frames_is_searched_once_it_is_whole(site, tmp_path):
    first, *rest = Splitter(200).split(jpeg := file_of(view(6).resize((128, 128)), quality=40))
    for frame in rest:
        assert not site.frame(frame).answers
    assert site.get("sightings")[0]["matches"] == []
    assert site.frame(first).label == "p6"
    assert site.http.get("/api/sightings/1/picture").content == jpeg
    with Sender(None, site.url, tmp_path / "outbox", link=Allowance(200), max_bytes=4000) as weak:
        assert weak.send(view(7)).label == "p7"
    site.frame(Slice(0, 0, b"\xff\xd8\xff broken", ends=True, picture=True).packed())
    assert "photo" in site.get("sightings")[0]["problem"]


def test_no_match_is_no_dead_end(serve, camera, receiver, tmp_path):
    site = serve(notify=[receiver.url])
    with Sender(camera, site.url, tmp_path / "outbox", link=Allowance(200)) as sender:
        taken = time.time() - 7200
        assert sender.send(view(STRANGER), captured_at=taken).label is None
        assert sender.send(view(STRANGER + 1)).label is None
        assert site.http.post("/api/sightings/1/enrol?label=new").status_code == 404
        assert site.http.post("/api/sightings/1/picture?bytes=6000").json()["picture"] == "asked"
        assert sender.send(view(2)).label == "p2"
    assert 3000 < len(site.http.get("/api/sightings/1/picture").content) <= 6000
    assert site.http.post("/api/sightings/1/enrol?label=new").json()["added"] == 1
    notices = receiver.bodies(4)
    assert [(n["id"], n["label"]) for n in notices] == [(1, None), (2, None), (3, "p2"), (1, "new")]
    captured = site.parts.journal.sighting(1).captured_at
    assert abs(captured - taken) < 2 and notices[3]["captured_at"] < notices[3]["received_at"]


def test_a_picture_that_the_camera_has_forgotten_is_not_asked_for_for_ever(site, camera, tmp_path):
    site.frame(*slices(camera.encode(view(STRANGER), 240), 3, 240))
    with Sender(camera, site.url, tmp_path / "outbox", device="cam") as sender:
        for _ in range(2):
            site.http.post("/api/sightings/1/picture").raise_for_status()
            sender.poll()
            assert list(sender.flush()) == []
            assert site.get("sightings/1")["picture"] == "gone"
    assert site.frame(b"").wanted is None


def test_messages_are_searched_again_after_an_add_from_outside(site, camera, index):
    for number in (STRANGER, STRANGER + 1):
        assert site.frame(*slices(camera.encode(view(number), 240), number, 240)).label is None
    index.add(poster(STRANGER), "late")
    until(lambda: site.labels() == ["late", None])


def test_notices_are_filtered_by_label_and_wait_for_a_receiver_that_is_down(
    serve, camera, receiver
):
    spec = f"webhook:url={receiver.url}/seen,labels=p2|p1?,key=secret"
    receiver.statuses = [503] * 1000
    with serve(notify=[spec]) as site:
        for number in (1, 2, STRANGER, 11):
            site.frame(*slices(camera.encode(view(number), 240), number, 240))
        until(lambda: len(receiver.statuses) < 1000)
    receiver.statuses = [500]
    serve(notify=[spec])
    assert [notice["label"] for notice in receiver.bodies(2)] == ["p2", "p11"]
    assert (receiver.calls[0][0], receiver.calls[0][1]["Authorization"]) == (
        "/seen",
        "Bearer secret",
    )
