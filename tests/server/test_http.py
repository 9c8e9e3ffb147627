import base64
import csv
import io
import json
import socket
import stat
import subprocess

import httpx
import numpy as np
import onnx
import pytest
from field import NASTY, OCTETS, Site, file_of, things_up, view
from PIL import Image
from support import graph, poster, sample

from airglance import Camera, Sender
from airglance.core.errors import NetworkError
from airglance.links.exchange import Slice
from airglance.links.frames import Splitter
from airglance.server.web import searchers


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_a_search_takes_bytes_hex_or_a_photo(site, index, camera):
    message = camera.encode(view(3), 240)
    direct = index.search(message[:24], top=3)
    for body in ({"content": message}, {"json": {"message": message.hex()}}):
        answer = site.http.post("/api/search?bytes=24&top=3", **body).json()
        assert (answer["label"], answer["confidence"]) == (direct.label, direct.confidence)
        assert [match["photo"] for match in answer["matches"]] == [m.photo for m in direct.matches]
    for kind, headers in (("JPEG", {}), ("WEBP", {"Content-Type": "image/webp"})):
        answer = site.http.post("/api/search", content=file_of(view(4), kind), headers=headers)
        assert answer.json()["label"] == "p4"
    assert site.get("sightings") == []
    assert "airglance_search_seconds_count 4.0" in site.http.get("/metrics").text


def test_any_message_is_answered(site):
    rng = np.random.default_rng(0)
    answers = [site.http.post("/api/search", content=rng.bytes(n)) for n in range(0, 600, 7)]
    assert {answer.status_code for answer in answers} == {200}
    assert np.mean([answer.json()["label"] is not None for answer in answers]) < 0.1


def test_bad_requests_get_a_line_that_names_the_cause(site):
    cases = [
        ("POST", "/api/search?tpo=3", {}, 400, "the nearest is top"),
        ("POST", "/api/search?kit=abc", {"content": b"x"}, 400, "no kit 'abc'"),
        ("POST", "/api/search", {"json": {"message": "abc"}}, 400, "HEX"),
        ("POST", "/api/search", {"data": {"3fa0": ""}}, 415, "Content-Type"),
        ("POST", "/api/search", {"content": bytes(70_000)}, 413, "65536 bytes"),
        ("POST", "/api/items?label=x", {"files": {"photo": b"x"}}, 415, "no form"),
        ("POST", "/api/items?label=x", {"content": b"text"}, 400, "not a photo"),
        ("POST", "/api/items?label=x", {"content": file_of(poster(1), "PNG")}, 409, "'p1'"),
        ("POST", "/api/items", {}, 400, "label"),
        ("POST", "/api/frames", {"content": b"\0x"}, 400, "device=NAME"),
        ("POST", "/api/frames?device=a%0Ab", {"content": b"\0x"}, 400, "printable"),
        ("POST", "/api/frames?device=a", {"content": bytes(300_000)}, 413, "262144"),
        ("POST", "/api/frames?device=a", {"content": iter([bytes(300_000)])}, 413, "262144"),
        ("GET", "/api/sightings.csv?lable=p1", {}, 400, "'lable'; the valid ones: device, label"),
        ("GET", "/api/sightings.jsonl?limit=1", {}, 400, "unknown parameter 'limit'"),
        ("GET", "/api/sightings?label=a&label=b", {}, 400, "given twice"),
        ("POST", "/api/items?label=p1&jion=false", {}, 400, "'jion'"),
        ("POST", "/api/frames?device=a&kti=b", {}, 400, "the nearest is kit"),
        ("DELETE", "/api/items?label=p01", {}, 404, "did you mean 'p1'"),
        ("DELETE", "/api/items", {}, 400, "one of the two"),
        ("GET", f"/api/photos/{10**30}", {}, 400, "photo"),
        ("GET", "/api/sightings/7", {}, 404, "no sighting"),
        ("GET", "/api/trials/abc", {}, 404, "give it again"),
    ]
    for method, path, options, status, cause in cases:
        response = site.http.request(method, path, **options)
        assert (response.status_code, cause in response.json()["error"]) == (status, True), path
    with socket.create_connection(("127.0.0.1", site.port), 30) as line:
        line.sendall(
            b"POST /api/search HTTP/1.1\r\nHost: localhost\r\nContent-Length: 40000000\r\n\r\n"
        )
        assert line.recv(12) == b"HTTP/1.1 413"


def test_items_come_and_go_and_their_labels_stay_text(site, camera, tmp_path):
    added = site.http.post("/api/items", params={"label": NASTY}, content=file_of(poster(30)))
    assert added.json()["added"] == 1
    [item] = site.get("items", containing="IMG")["items"]
    assert item["label"] == NASTY
    assert site.http.get(f"/api/photos/{item['photos'][0]}").headers["content-type"] == "image/jpeg"
    download = site.http.get("/api/kit")
    assert download.headers["content-disposition"] == f'attachment; filename="{camera.kit_id}.kit"'
    (tmp_path / "site.kit").write_bytes(download.content)
    message = Camera.load(tmp_path / "site.kit").encode(view(30), 240)
    assert site.frame(*Splitter(242).split(message), "@cam, 1").label == NASTY
    [row] = csv.DictReader(
        io.StringIO(site.http.get("/api/sightings.csv").content.decode("utf-8-sig"))
    )
    assert (row["label"], row["device"]) == (f"'{NASTY}", "'@cam, 1")
    assert json.loads(site.http.get("/api/sightings.jsonl").text)["label"] == NASTY
    assert site.http.delete("/api/items", params={"label": NASTY}).json() == {"removed": 1}
    assert site.http.post("/api/search", content=message).json()["label"] is None


def test_sightings_are_filtered_paged_and_exported_whole(site, camera, monkeypatch):
    for number, (device, item, age_s) in enumerate([("a", 1, 9e5), ("b", 2, 0), ("a", 40, 0)]):
        message = camera.encode(view(item), 240)
        site.frame(Slice(number, 0, message, ends=True, age_s=int(age_s)).packed(), device)
    assert site.labels(device="a") == ["p1", None]
    assert (site.labels(label="p2"), site.labels(label="")) == (["p2"], [None])
    assert site.labels(since=site.get("sightings/2")["captured_at"][:10]) == ["p2", None]
    assert site.labels(before=3, limit=1) == ["p2"]
    assert [
        one["id"] for one in site.get("sightings", after=site.get("sightings/1")["revision"])
    ] == [2, 3]
    monkeypatch.setitem(type(site.parts.journal).sightings.__kwdefaults__, "limit", 2)
    assert len(site.http.get("/api/sightings.csv").text.splitlines()) == 4


def test_matched_keypoints_are_the_same_places_in_both_photos(site):
    whole = poster(3)
    photo = file_of(whole.crop((0, 40, 256, 256)).resize((512, 432)))
    trial = site.http.post("/api/trials", content=photo).json()
    result = site.get(f"trials/{trial['id']}", bytes=240, link="lorawan:dr=5")
    assert result["answer"]["label"] == "p3"
    assert result["cost"]["airtime_s"] == pytest.approx(0.394496, abs=0.006)
    pairs = np.array([(k["at"], k["matches"]) for k in result["keypoints"] if k["matches"]])
    expected = (pairs[:, 0] * (256, 216) + (0, 40)) / 256
    assert len(pairs) > 15 and np.median(abs(expected - pairs[:, 1])) < 0.02
    assert site.http.get(f"/api/trials/{trial['id']}?link=log:file=x.csv").status_code == 400


def test_an_offloaded_picture_gets_its_mask_or_its_boxes(serve, tmp_path):
    rows = np.zeros((1, 9, 7), np.float32)
    rows[0, :2] = [32, 32, 32, 16, 0.9, 0, 1], [10, 30, 8, 8, 0.1, 1, 0]
    (tmp_path / "yolo.onnx").write_bytes(
        graph([onnx.helper.make_node("Identity", ["rows"], ["y"])], {"rows": rows}, [1, 9, 7])
    )
    site = serve(tasks=[f"detect:model={tmp_path}/yolo.onnx"])
    photo = file_of(Image.fromarray(sample("chelsea.png")))
    found = site.http.post("/api/offload", content=photo).json()
    mask = np.asarray(Image.open(io.BytesIO(base64.b64decode(found["mask"]))))
    assert (mask.shape, found["labels"][0]) == ((found["height"], found["width"]), "cat")
    assert found["classes"][mask[150, 225]] == "cat"
    [box] = site.http.post("/api/offload?task=detect", content=file_of(poster(1))).json()["boxes"]
    assert [box[edge] for edge in ("left", "top", "right", "bottom")] == [64, 96, 192, 160]
    named = site.http.post(f"/api/offload?task=detect:model={tmp_path}/yolo.onnx", content=photo)
    assert named.status_code == 400


def test_tokens_reach_no_further_than_their_role(serve, camera, tmp_path):
    site = serve(require_token=True)
    owner, tokens = site.token_path.read_text().strip(), site.parts.tokens
    for secret in (site.token_path, site.parts.journal.path):
        assert stat.S_IMODE(secret.stat().st_mode) == 0o600
    gate, network = tokens.issue("gate", "camera"), tokens.issue("ttn", "network")
    paths = site.http.get("/openapi.json").json()["paths"]
    assert len(paths) > 20
    for path, methods in paths.items():
        url = "/".join("1" if "{" in part else part for part in path.split("/"))
        for method in methods if path != "/health" else ():
            none, wrong, *statuses = (
                site.http.request(method, url, headers=bearer(token) if token else {}).status_code
                for token in (None, "guess", gate, network, owner)
            )
            cameras = path in ("/api/frames", "/api/search", "/api/offload", "/api/kit")
            assert (none, wrong) == (401, 401)
            assert [s not in (401, 403) for s in statuses] == [cameras, "hooks" in path, True], path
    message = camera.encode(view(3), 240)
    answer = site.http.post("/api/search", content=message, headers=bearer(gate)).json()
    assert (answer["label"], answer["matches"]) == ("p3", [])
    assert site.http.post(f"/hooks/rockblock?token={network}").status_code == 400
    assert site.http.get(f"/api/items?token={owner}").status_code == 401
    with Sender(camera, site.url, tmp_path / "o", device="another", token=gate) as sender:
        assert sender.send(view(3)).label == "p3"
        tokens.revoke("gate")
        with pytest.raises(NetworkError, match="revoked"):
            sender.send(view(3))
    assert [one.device for one in site.parts.journal.sightings()] == ["gate"]


def test_any_address_but_loopback_needs_the_token_of_the_first_start(site, path):
    token = site.token_path.read_text().strip()
    assert site.url.startswith("http://127.0.0.1:") and "udp" not in site.parts.networks
    site.close()
    with Site(path, host="0.0.0.0") as wide:
        url = f"http://127.0.0.1:{wide.port}"
        assert wide.http.get(f"{url}/api/items").status_code == 401
        assert wide.http.get(f"{url}/api/items", headers=bearer(token)).status_code == 200
        assert wide.http.get(f"{url}/health").json() == {"status": "ok"}


def test_other_web_sites_and_tunnels_get_nothing(site):
    for headers, status in [
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Host": f"rebound.example:{site.port}", "Sec-Fetch-Site": "same-origin"}, 401),
        ({"X-Forwarded-For": "127.0.0.2"}, 401),
    ]:
        assert site.http.delete("/api/items?label=p1", headers=headers).status_code == status
        assert site.http.post("/hooks/things", json=things_up(b"\0x"), headers=headers).is_error
    own = {"Origin": site.url, "Sec-Fetch-Site": "same-origin"}
    assert site.http.delete("/api/items?label=p1", headers=own).json() == {"removed": 1}


def test_one_device_cannot_crowd_out_another(serve):
    site = serve(frames_a_second=0.25)
    statuses = [site.http.post("/api/frames?device=a", content=b"").status_code for _ in range(9)]
    assert statuses[:5] == [200] * 5 and statuses[-1] == 429
    assert site.http.post("/api/frames?device=b", content=b"").status_code == 200


def test_https_is_served_with_a_certificate(serve, tmp_path):
    pem = tmp_path / "site.pem"
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=localhost -keyout - -out -"
    pem.write_bytes(subprocess.check_output(command.split(), stderr=subprocess.DEVNULL))
    site = serve(certificate=pem)
    assert site.url.startswith("https://") and site.http.get("/health").is_success
    with pytest.raises(httpx.TransportError):
        site.http.get(f"http://127.0.0.1:{site.port}/health")


def test_a_large_gallerys_processes_answer_as_the_server_would(serve, index, camera, monkeypatch):
    monkeypatch.setattr(searchers, "LARGE_PHOTOS", 1)
    monkeypatch.setattr(searchers, "cores", lambda: 2)
    monkeypatch.setattr(searchers, "_MOST_PROCESSES", 1)
    site, message = serve(), camera.encode(view(3), 240)

    def ask(query=""):
        return site.http.post(f"/api/search{query}", content=message, headers=OCTETS).json()

    assert "no kit" in ask("?kit=abc")["error"]
    monkeypatch.setattr(site.parts.live, "search", None)
    assert (ask()["label"], ask()["confidence"]) == ("p3", index.search(message).confidence)
    index.remove("p3")
    assert ask()["label"] is None
