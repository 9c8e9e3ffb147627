import os
import subprocess
import sys
import time
from datetime import UTC, datetime
from itertools import islice

import cv2
import numpy as np
import pytest
from field import free_port, view
from PIL import ExifTags, Image
from support import ONLY_THE_CAMERAS_LIBRARIES, TINY, poster, sample

from airglance import Camera, Scene, Sender
from airglance.camera import sender as sending
from airglance.camera.allowance import Allowance
from airglance.camera.scene import STAYS_S
from airglance.camera.sources import filmed, shot_of, watched
from airglance.core.errors import BusyError, NetworkError, SettingsError
from airglance.links.exchange import Reply, Slice, Verb
from airglance.links.radios.lora import Lora

BARE_SENDER = """
from airglance import Camera, Scene, Sender
from airglance.camera import allowance, sources
from airglance.links.radios.lora import Lora
link = allowance.Allowance(51, lambda size: Lora(7).airtime_s(size + 13), airtime_s_a_day=30)
with Sender(Camera.load(sys.argv[1]), sys.argv[2], sys.argv[3], link=link) as sender:
    print(sender.send(sys.argv[4]).label)
"""


class Clock:
    now = 2e9

    def time(self):
        return self.now

    monotonic = time

    def sleep(self, seconds):
        self.now += seconds


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(sending, "time", fake := Clock())
    return fake


def yard(thing=None, at=(330, 150), light=1.0, seed=0):
    scene = Image.fromarray(sample("coffee.png")).resize((640, 480))
    if thing is not None:
        scene.paste(poster(thing).resize((200, 200)), at)
    noise = np.random.default_rng(seed).normal(0, 5, (480, 640, 3))
    return (np.asarray(scene) * np.array(light) + noise).clip(0, 255).astype(np.uint8)


def test_a_sender_runs_on_the_cameras_own_libraries(site, index, tmp_path):
    index.export_kit(tmp_path / "kit")
    view(4).save(tmp_path / "q.jpg")
    script = ONLY_THE_CAMERAS_LIBRARIES + BARE_SENDER
    command = [sys.executable, "-c", script, "kit", site.url, "outbox", "q.jpg"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == "p4\n"


def test_unsent_queries_survive_a_restart_and_a_new_kit(serve, index, camera, tmp_path):
    url = f"http://127.0.0.1:{(port := free_port())}"
    with Sender(camera, url, tmp_path / "o") as sender:
        for number in (1, 2):
            with pytest.raises(NetworkError, match="cannot reach"):
                sender.send(view(number), captured_at=1.7e9 + number)
    index.refit(TINY["scheme"])
    index.retire(camera.kit_id)
    site = serve(port=port)
    with Sender(Camera(index.kit()), url, tmp_path / "o") as sender:
        assert [outcome.label for outcome in sender.flush()] == ["p1", "p2"]
        assert sender.waiting == 0 and list(sender.flush()) == []
    assert site.parts.journal.sighting(1).captured_at == pytest.approx(1.7e9 + 1, abs=2)


def test_a_reply_that_was_lost_or_a_radio_that_failed_costs_no_second_sighting(
    site, camera, tmp_path
):
    fates = iter(["dropped", "heard", "raises", *["heard"] * 50])

    def radio(frame):
        if (fate := next(fates)) == "dropped":
            return None
        reply = site.http.post("/api/frames?device=a", content=frame).content
        if fate == "raises":
            raise OSError("the modem was reset")
        return reply

    with Sender(camera, radio, tmp_path / "o", link=Allowance(11)) as sender:
        with pytest.raises(OSError, match="reset"):
            sender.send(view(40))
        assert sender.waiting == 1
    with Sender(camera, radio, tmp_path / "o", link=Allowance(11)) as sender:
        assert [(outcome.status, outcome.label) for outcome in sender.flush()] == [
            ("answered", None)
        ]
    [sighting] = site.get("sightings")
    assert sighting["missing"] == []


def test_a_request_for_lost_bytes_outlasts_the_duty_cycle(camera, tmp_path, clock):
    offsets = []

    def radio(frame):
        offsets.append((piece := Slice.read(frame)).offset)
        return Reply(Verb.MORE, piece.number, gap=range(16)).packed(51) if piece.offset else None

    settings = {"link": "lorawan", "max_bytes": 48, "patience_s": 0}
    with Sender(camera, radio, tmp_path / "o", **settings) as sender:
        assert sender.send(view(1), captured_at=clock.now).status == "queued"
        for _ in range(5):
            clock.now += 300
            list(sender.flush())
        assert (offsets, sender.waiting) == ([0, 16, 0], 0)


def test_an_answer_that_comes_during_the_next_query_is_still_reported(camera, tmp_path):
    numbers = []

    def radio(frame):
        numbers.append(Slice.read(frame).number)
        return Reply(Verb.NAMED, numbers[0], "late", 1).packed(51) if numbers[1:] else b"\xff"

    with Sender(camera, radio, tmp_path / "o", max_bytes=10) as sender:
        assert sender.queue(view(1)) and sender.queue(view(2))
        outcomes = [(outcome.status, outcome.label) for outcome in sender.flush()]
    assert outcomes == [("sent", None), ("answered", "late"), ("sent", None)]


def test_the_daily_budget_and_the_duty_cycle_hold_through_restarts(camera, tmp_path, clock):
    times, settings = [], {"link": "lorawan:dr=0,airtime_s_a_day=30", "listen": False}

    def radio(frame):
        times.append((clock.now, Lora(12).airtime_s(len(frame) + 13)))

    for number in range(6):
        with Sender(camera, radio, tmp_path / "o", **settings) as sender:
            outcome = sender.send(view(number), captured_at=clock.now)
        clock.now += 3600
    assert outcome.status == "queued" and sender.held_until == times[0][0] + 86_400
    for _ in range(4):
        clock.now += 86_400
        with Sender(camera, radio, tmp_path / "o", **settings) as sender:
            list(sender.flush())
            waiting = sender.waiting
    at, airtime_s = np.array(times).T
    days = [airtime_s[(at > end - 86_400) & (at <= end)].sum() for end in at]
    assert waiting == 0 and 27 < max(days) <= 30
    assert (np.diff(at) >= 100 * airtime_s[:-1] - 1e-3).all()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"to": "ftp://host"}, "starts with http"),
        ({"to": "udp://host"}, "HOST:PORT"),
        ({"link": "awgn"}, "no packet radio"),
        ({"link": "lorawan:airtime_s_a_day=1"}, "less than one packet's"),
        ({"device": "a\nb"}, "printable"),
        ({"max_bytes": 0}, "1 to"),
    ],
)
def test_bad_settings_are_refused(camera, tmp_path, settings, cause):
    with pytest.raises(SettingsError, match=cause):
        Sender(camera, **{"to": print, "outbox": tmp_path / "o"} | settings)


def test_a_full_outbox_refuses_a_photo_and_only_the_last_sent_are_kept(
    camera, tmp_path, monkeypatch
):
    monkeypatch.setattr("airglance.camera.outbox.MOST_WAITING", 3)
    monkeypatch.setattr("airglance.camera.outbox.KEPT", 2)
    with Sender(camera, lambda frame: None, tmp_path / "o", listen=False) as sender:
        for number in range(3):
            sender.queue(view(number))
        with pytest.raises(BusyError, match="holds 3 unsent"):
            sender.queue(view(3))
        assert len(list(sender.flush())) == 3
        assert sender._outbox.column("SELECT id FROM queries ORDER BY id") == [2, 3]


def test_two_senders_cannot_share_an_outbox(camera, tmp_path):
    with Sender(camera, print, tmp_path / "o"), pytest.raises(OSError, match="is in use"):
        Sender(camera, print, tmp_path / "o")
    Sender(camera, print, tmp_path / "o").close()


def test_a_scene_shows_only_what_is_new_in_it():
    scene = Scene(yard())
    shaken = np.roll(yard(seed=3), 3, axis=1)
    for empty in (yard(seed=1), yard(light=0.5, seed=2), yard(light=(1.2, 1, 0.8)), shaken):
        assert scene.change(empty) is None
    box = scene.change(yard(3, light=0.8), 0)
    assert np.allclose(box, (330, 150, 530, 350), atol=25)
    assert scene.change(yard(3, seed=4), 1) is None
    assert scene.change(yard(4), 2) and scene.change(yard(), 3) is None
    assert scene.change(yard(4), 4) and scene.change(yard(4), 5 + STAYS_S) is None
    both = Image.fromarray(yard(4))
    both.paste(poster(5).resize((120, 120)), (40, 40))
    assert np.allclose(scene.change(np.asarray(both)), (40, 40, 160, 160), atol=25)
    assert scene.change(yard()) is None


def test_a_webcam_sends_each_visitor_once_and_nothing_for_an_empty_scene(site, camera, tmp_path):
    video = cv2.VideoWriter(str(tmp_path / "v.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 1, (640, 480))
    for seed, thing in enumerate([None, None, 3, 3, None, 7, None]):
        video.write(yard(thing, seed=seed)[:, :, ::-1].copy())
    video.release()
    with Sender(camera, site.url, tmp_path / "o", scene=Scene()) as sender:
        outcomes = list(sender.run(filmed(str(tmp_path / "v.avi"), 0.5)))
    assert [outcome.label for outcome in outcomes] == site.labels() == ["p3", "p7"]


def test_a_watched_folders_photos_go_once_each_when_they_are_whole(site, camera, tmp_path, caplog):
    folder = tmp_path / "card"
    (folder / "DCIM").mkdir(parents=True)
    view(1).save(folder / "DCIM" / "A.JPG")
    (folder / "broken.jpg").write_text("no photo")
    (folder / "._A.JPG").write_text("a sidecar")
    view(2).save(tmp_path / "b.png")
    data = (tmp_path / "b.png").read_bytes()

    def slowly_copied():
        for turn, shot in enumerate(islice(watched(folder, 0), 14)):
            if turn < 6:
                (folder / "b.png").write_bytes(data[: len(data) * (turn + 1) // 6])
            yield shot

    for shots in (slowly_copied(), islice(watched(folder, 0), 9)):
        with Sender(camera, site.url, tmp_path / "o") as sender:
            list(sender.run(shots))
    assert site.labels() == ["p1", "p2"]
    assert "broken.jpg" in caplog.text and "b.png" not in caplog.text and "._A" not in caplog.text


def test_a_file_is_dated_by_its_exif_data_or_else_by_its_last_change(tmp_path):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif).update({0x9003: "2024:05:06 07:08:09", 0x9011: "+02:00"})
    poster(1).save(tmp_path / "a.jpg", exif=exif)
    assert (
        shot_of(tmp_path / "a.jpg").captured_at == datetime(2024, 5, 6, 5, 8, 9, 0, UTC).timestamp()
    )
    exif.get_ifd(ExifTags.IFD.Exif)[0x9003] = "0000:00:00 00:00:00"
    poster(1).save(tmp_path / "b.jpg", exif=exif)
    os.utime(tmp_path / "b.jpg", (1.7e9, 1.7e9))
    assert shot_of(tmp_path / "b.jpg").captured_at == 1.7e9
    assert shot_of(poster(1)).captured_at == pytest.approx(time.time(), abs=5)


def test_each_wait_is_told_once_and_beforehand(camera, clock, tmp_path):
    sent, told = [], []

    def on_wait(outcome, seconds):
        told.append((outcome.bytes, clock.now + seconds))

    def radio(frame):
        sent.append((len(frame), clock.now))

    with Sender(camera, radio, tmp_path / "o", link="lorawan:dr=0", on_wait=on_wait) as sender:
        sender.send(view(1))
        sizes, times = zip(*sent, strict=True)
        assert told == list(zip(np.cumsum(sizes[:-1]), times[1:], strict=True))
        told.clear()
        assert not list(sender.run([shot_of(view(2)), None, None])) and len(told) == 1
