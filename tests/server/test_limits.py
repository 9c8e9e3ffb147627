"""The limits that docs/server.md states. The larger ones are lowered, to be reached quickly."""

import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from field import file_of, until, view

from airglance.links.exchange import Slice
from airglance.server import journal, server
from airglance.server.networks.contract import Uplink
from airglance.server.web import arrivals, guard, searchers


def begun(site, size=None):
    """Open a connection, and send the head of a search whose body never comes."""
    line = socket.create_connection(("127.0.0.1", site.port), 30)
    if size:
        head = f"POST /api/search HTTP/1.1\r\nHost: localhost\r\nContent-Length: {size}\r\n\r\n"
        line.sendall(head.encode())
    return line


def test_slow_and_large_bodies(site, monkeypatch):
    def status():
        return site.http.post("/api/search", content=bytes(300_000)).status_code

    def an_eighth_fills_it():  # It is itself refused if it meets the last probe.
        with begun(site, 300_000):
            assert site.http.post("/api/search", content=b"short").is_success
            return status() == 429 and site.http.post("/api/search", content=b"short").is_success

    with ExitStack() as lines:
        for _ in range(7):
            lines.enter_context(begun(site, 300_000))
        assert status() == 413  # It was read, and is too long for a message.
        until(an_eighth_fills_it)
    until(lambda: status() == 413)
    monkeypatch.setattr(guard, "UPLOAD_S", 0.05)
    with begun(site, 10) as line:
        assert line.recv(12) == b"HTTP/1.1 408"


def test_connections(serve, monkeypatch):
    monkeypatch.setattr(server, "MOST_CONNECTIONS", 3)
    site = serve()
    with begun(site), begun(site), begun(site):
        until(lambda: site.http.get("/health").status_code == 503)
    until(lambda: site.http.get("/health").is_success)


@pytest.mark.parametrize(
    ("route", "most", "slow"),
    [
        ("search", 3, "search"),
        ("frames?device=a", 3, "kit_on"),
        ("trials", 16, "camera"),
        ("items?label=a", 16, "writer"),
    ],
)
def test_waiting_work_is_bounded_and_holds_up_no_other_kind(serve, monkeypatch, route, most, slow):
    monkeypatch.setattr(searchers, "MOST_WAITING", 3)
    monkeypatch.setattr(arrivals, "MOST_FRAMES", 3)
    site, go = serve(), threading.Event()
    work = getattr(site.parts.live, slow)
    monkeypatch.setattr(site.parts.live, slow, lambda *given: go.wait(60) and work(*given))
    with ThreadPoolExecutor(most + 2) as pool:
        asked = [pool.submit(site.http.post, f"/api/{route}", timeout=60) for _ in range(most + 2)]
        try:
            until(lambda: sum(one.done() for one in asked) == 2)
            assert site.get("items")["total"] == 12
        finally:
            go.set()
    assert [one.result().status_code for one in asked].count(429) == 2


def test_devices_and_their_names(site, monkeypatch):
    monkeypatch.setattr(journal, "MOST_DEVICES", 2)
    names = "é" * 50 + "x", "é" * 50, "b", "c", "b"
    statuses = [site.http.post("/api/frames", params={"device": x}).status_code for x in names]
    assert statuses == [400, 200, 200, 429, 200]
    assert [one["name"] for one in site.get("devices", limit=1)] == ["b"]


def test_a_photo_counts_as_25_frames(serve):
    site = serve(frames_a_second=1)
    site.frame(Slice(0, 0, file_of(view(1).resize((64, 64))), ends=True, picture=True).packed())
    assert site.http.post("/api/frames?device=cam").status_code == 429


def test_half_finished_pictures_are_kept_apart_and_messages_for_two_days(site, monkeypatch):
    def send(*fields, **flags):
        site.parts.receive(
            site.parts.networks["http"], Uplink("a", Slice(*fields, **flags).packed())
        )
        return len(site.parts.journal.sightings())

    for number in range(17):
        send(number, 10, b"x", picture=True)
    assert [send(100, 0, b"a"), send(1, 11, b"y", picture=True)] == [18, 18]
    assert send(0, 11, b"y", picture=True) == 19
    now = time.time()
    for hours, sightings in ((47, 19), (47 + 49, 20)):
        monkeypatch.setattr(time, "time", lambda hours=hours: now + 3600 * hours)
        assert send(100, hours, b"b") == sightings


def test_a_notice_is_dropped_when_it_is_refused_for_good_or_seven_days_old(serve, receiver):
    site, receiver.statuses = serve(notify=[receiver.url]), [422]
    for number in (1, 2):
        site.frame(bytes([number, 7]))
    assert [notice["id"] for notice in receiver.bodies(1)] == [2]
    receiver.statuses = [503] * 1000
    site.frame(bytes([3, 7]))
    until(lambda: len(receiver.statuses) < 1000)
    for days, left in ((6.9, 1), (7.1, 0)):
        site.parts._post.expire(time.time() + days * 86_400)
        assert f"airglance_deliveries_waiting {left}.0" in site.http.get("/metrics").text
