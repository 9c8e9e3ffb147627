"""The recipe of docs/fleet.md."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import httpx
import pytest
from field import Site, file_of, served, until, view
from support import TINY, poster, posters

from airglance import Index
from airglance.core.errors import StorageError
from airglance.index import finder
from airglance.links.exchange import Reply, Slice
from airglance.server.access import Tokens
from airglance.server.backup import backup
from airglance.server.journal import Journal


def ship(index, *copies):
    """Make a replica, and put it in each place as rsync does: beside it, and then by a rename."""
    [replica] = backup(index, index.parent / "out" / index.name, overwrite=True, replica=True)
    for copy in copies:
        copy.parent.mkdir(exist_ok=True)
        shutil.copy2(replica, copy.with_name(".coming")).replace(copy)


def test_two_servers_follow_one_index_and_drop_no_request(site, path, camera, tmp_path):
    copies = [tmp_path / name / "site.index" for name in "ab"]
    ship(path, *copies)
    token, done = site.parts.tokens.issue("gate", "camera"), threading.Event()
    messages = {f"p{n}": camera.encode(view(n), 240) for n in (1, 5, 30)}

    def answers(http):
        return [http.post("/api/search", content=m).json() for m in messages.values()]

    def keep_asking(http):
        turn = 0
        while not done.wait(0.03):
            turn += 1
            frame = Slice(turn % 512, 0, messages["p5"][: 240 - turn // 512], ends=True).packed()
            sent = http.post(
                "/api/frames", content=frame, headers={"Authorization": f"Bearer {token}"}
            )
            assert Reply.read(sent.raise_for_status().content).label == "p5"
            assert http.post("/api/search", content=messages["p5"]).json()["label"] == "p5"
        return turn

    with ExitStack() as stack:
        servers = []
        for copy in copies:
            process, url = served(copy, "--port", 0)
            stack.enter_context(process)
            stack.callback(process.terminate)
            servers.append(
                stack.enter_context(httpx.Client(base_url=url, trust_env=False, timeout=60))
            )
            with closing(Journal.beside(copy)) as journal:
                Tokens(journal).take_over(site.parts.tokens.exported().encode(), overwrite=True)
        pool = stack.enter_context(ThreadPoolExecutor())
        stack.callback(done.set)
        loads = [pool.submit(keep_asking, http) for http in servers]
        for change, labels in [
            ({"method": "POST", "url": "/api/items?label=p30"}, ["p1", "p5", "p30"]),
            ({"method": "DELETE", "url": "/api/items?label=p1"}, [None, "p5", "p30"]),
        ]:
            change["content"], before = file_of(poster(30)), answers(site.http)
            assert "read-only copy" in servers[0].request(**change).json()["error"]
            site.http.request(**change).raise_for_status()
            assert answers(servers[0]) == answers(servers[1]) == before
            ship(path, *copies)
            assert answers(servers[0]) == answers(servers[1]) == answers(site.http)
            assert [answer["label"] for answer in answers(servers[1])] == labels
        done.set()
        for http, load in zip(servers, loads, strict=True):
            assert load.result() == len(http.get("/api/sightings.jsonl").text.splitlines()) > 1


def test_sightings_name_no_photo_of_another_index(site, path, camera, tmp_path):
    for number in (1, 3):
        site.frame(bytes([number]) + camera.encode(view(number), 240))
    folder = posters(tmp_path / "photos", [3, 50, 51, 52, 53])
    with Index.build(folder, tmp_path / "other.index", **TINY) as other:
        # As if it had been built again from the same folder.
        other._store.run(
            "UPDATE photos SET path = ? WHERE label = 'p3'",
            site.get("sightings/2")["matches"][0]["path"],
        )
        [p3], kit = other.photos("p3"), other.kit().id
    assert site.get("sightings/2")["matches"][0]["photo"] != p3
    (tmp_path / "other.index").replace(path)
    photos = [(m["label"], m["photo"]) for one in site.get("sightings") for m in one["matches"]]
    assert {pair for pair in photos if pair[1]} == {("p3", p3)} and site.labels() == ["p1", "p3"]
    assert site.http.get("/api/photos/0").status_code == 404
    assert site.http.get("/api/kit").headers["content-disposition"].endswith(f'{kit}.kit"')
    assert site.http.post("/api/search", content=file_of(view(51))).json()["label"] == "p51"
    assert site.http.post(f"/api/frames?device=a&kit={camera.kit_id}").status_code == 400


def test_messages_are_searched_again_after_an_older_copy_came_back(site, path, camera, tmp_path):
    older = shutil.copy(path, tmp_path / "older")
    site.http.post("/api/items?label=p30", content=file_of(poster(30))).raise_for_status()
    assert site.frame(b"\0" + camera.encode(view(40), 240)).label is None
    older.replace(path)
    until(lambda: site.parts.journal.sighting(1).newest_photo == 12)
    site.http.post("/api/items?label=p40", content=file_of(poster(40))).raise_for_status()
    until(lambda: site.labels() == ["p40"])
    with Index.open(path) as index:
        assert "p40" in index.labels() and "p30" not in index.labels()


def test_a_journal_in_use_gets_no_second_server_and_is_not_overwritten(site, path, tmp_path):
    [other, _] = backup(path, tmp_path / "other.index")
    site.frame(b"\0abc")
    with pytest.raises(StorageError, match="a server is using"):
        Site(path)
    with pytest.raises(StorageError, match="--replica"):
        backup(other, path, overwrite=True)
    site.close()
    with Site(path) as again:
        assert len(again.get("sightings")) == 1


def test_a_large_gallerys_replica_comes_with_its_finder(index, path, camera, tmp_path, monkeypatch):
    monkeypatch.setattr(finder, "LARGE_PHOTOS", 1)
    index.add(posters(tmp_path / "more", range(30, 34)))
    (tmp_path / "copy.index.0123abcd.finder").write_text("of a retired kit")
    copy, beside = backup(path, tmp_path / "copy.index", replica=True)
    assert finder.files_of(copy) == {camera.kit_id: beside}
    monkeypatch.setattr(finder.Finder, "_build", None)
    with Index.open(copy) as replica:
        assert replica.search(camera.encode(view(30), 240)).label == "p30"
