"""The numbered checks are those that users of other tools asked for."""

import base64
import queue
import socket
import struct
import threading
import time
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pytest
from field import chirpstack_up, file_of, free_port, things_up, until, view

from airglance import Index, Sender
from airglance.core.errors import NetworkError, SettingsError
from airglance.links import datagrams
from airglance.links.datagrams import Datagram
from airglance.links.exchange import Reply, Slice, Verb, port_of
from airglance.links.frames import Splitter
from airglance.server.networks.registry import open_networks

PUSH = "/api/v3/as/applications/app1/webhooks/wh1/devices/dev1/down/push"
# The hook, an event, its counter, payload and session, another device, and a field of its radio.
LORAWAN = {
    "things": (things_up, "f_cnt", "frm_payload", "session_key_id", "dev2", "rx_metadata"),
    "chirpstack": (chirpstack_up, "fCnt", "data", "devAddr", "0202020202020202", "rxInfo"),
}


@pytest.fixture(scope="module")
def frame(camera):
    return Splitter(242, 5).split(camera.encode(view(3), 120))[0]


def hook(site, network, event, **options):
    return site.http.post(f"/hooks/{network}", json=event, **options).raise_for_status().json()


def keyed(url):
    return {"headers": {"X-Downlink-Push": url + PUSH, "X-Downlink-Apikey": "NNSXS.KEY"}}


def test_the_things_stack_gets_its_downlink_and_the_sighting_its_time(serve, receiver, frame):
    site = serve(networks=[f"things:url={receiver.url}"])
    event = things_up(frame, received_at="2025-02-12T15:15:45.789585559Z")
    hook(site, "things", event, **keyed(receiver.url))
    [[downlink]] = [body["downlinks"] for body in receiver.bodies(1)]
    assert Reply.read(base64.b64decode(downlink.pop("frm_payload"))).label == "p3"
    assert downlink == {"f_port": 15, "priority": "NORMAL"}
    assert (receiver.calls[0][0], receiver.calls[0][1]["Authorization"]) == (
        PUSH,
        "Bearer NNSXS.KEY",
    )
    assert site.get("sightings")[0]["captured_at"] == "2025-02-12T15:15:46Z"


def test_a_request_cannot_aim_downlinks_at_an_address_of_its_own(site, receiver, frame, caplog):
    hook(site, "things", things_up(frame), **keyed(receiver.url))
    assert [(one["label"], one["downlinks"]) for one in site.get("sightings")] == [("p3", 0)]
    assert f"things:url={receiver.url}" in caplog.text
    things = open_networks([])["things"]
    assert things._trusts(f"https://eu1.cloud.thethings.network{PUSH}")
    assert not things._trusts(f"https://eu1.cloud.thethings.network.example{PUSH}")


def test_where_downlinks_are_few_silence_asks_for_more(serve, receiver, camera, tmp_path):
    site, counter = (
        serve(networks=[f"things:url={receiver.url},downlinks_a_day=2"]),
        iter(range(999)),
    )
    queued = []

    def class_a(frame):
        """A downlink is handed over only after the next uplink."""
        late = queued.pop() if queued else None
        event = things_up(frame, f_cnt=next(counter), f_port=port_of(camera.kit_id))
        hook(site, "things", event, **keyed(receiver.url))
        until(lambda: not site.parts.journal.value("SELECT count(*) FROM letters"))
        while receiver.calls:
            queued.append(base64.b64decode(receiver.calls.pop()[2]["downlinks"][0]["frm_payload"]))
        return late

    with Sender(
        camera, class_a, tmp_path / "outbox", link="pipe:payload_bytes=11,bit_per_s=1e9"
    ) as s:
        outcomes = [s.send(view(number)) for number in (1, 2, 3)]
    assert [(o.status, o.label) for o in outcomes] == [
        ("answered", "p1"),
        ("answered", "p2"),
        ("sent", None),
    ]
    assert site.labels() == ["p1", "p2", "p3"]
    assert [one["downlinks"] for one in site.get("sightings")] == [0, 1, 1]
    assert site.parts.journal.sighting(1).given_kit == camera.kit_id


def test_a_request_for_a_picture_is_queued_with_the_network_at_once(serve, receiver, camera):
    site = serve(networks=[f"things:url={receiver.url}"])
    frame = Slice(300, 0, camera.encode(view(40), 50), ends=True).packed()
    hook(site, "things", things_up(frame), **keyed(receiver.url))
    site.http.post("/api/sightings/1/picture?bytes=1024").raise_for_status()
    payload = base64.b64decode(receiver.bodies(2)[1]["downlinks"][0]["frm_payload"])
    assert Reply.read(payload).wanted == (300, 1024)


def test_chirpstack_gets_its_downlink_through_its_rest_api(serve, receiver, frame, tmp_path):
    (tmp_path / "key").write_text("\ufeffthe-key\r\n")
    site = serve(networks=[f"chirpstack:url={receiver.url},key=@{tmp_path}/key"])
    assert hook(site, "chirpstack?event=status", {"margin": 6})["ignored"]
    hook(
        site,
        "chirpstack?event=up",
        chirpstack_up(frame, time="2025-07-18T09:34:15.775023242+00:00"),
    )
    [item] = [body["queueItem"] for body in receiver.bodies(1)]
    assert Reply.read(base64.b64decode(item.pop("data"))).label == "p3"
    assert item == {"confirmed": False, "fPort": 15}
    path, headers, _ = receiver.calls[0]
    assert path == "/api/devices/0101010101010101/queue"
    assert headers["Grpc-Metadata-Authorization"] == "Bearer the-key"
    protobuf = site.http.post("/hooks/chirpstack?event=up", content=b"\n$3ac7e3c4")
    assert protobuf.status_code == 400 and "in JSON" in protobuf.text


@pytest.mark.parametrize("network", LORAWAN)
def test_check_3_mac_replies_leave_nine_bytes_and_an_empty_uplink_disturbs_nothing(
    site, camera, tmp_path, network
):
    (up, count, payload, *_), frames = LORAWAN[network], []
    link = "lorawan:region=us915,dr=0,reserved_bytes=2,pause_s=0"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("airglance.camera.sender.time.sleep", lambda seconds: None)
        with Sender(camera, frames.append, tmp_path / "o", link=link, max_bytes=100) as sender:
            sender.send(view(3), captured_at=1e9)
    assert max(map(len, frames)) == 9
    for number, frame in enumerate(frames):
        hook(site, network, up(frame, **{count: 2 * number}))
        assert hook(site, network, up(b"", **{count: 2 * number + 1, payload: None}))["ignored"]
    [sighting] = site.get("sightings")
    assert (sighting["label"], sighting["message"]) == ("p3", camera.encode(view(3), 100).hex())


@pytest.mark.parametrize("network", LORAWAN)
def test_checks_4_and_5_a_first_frame_has_no_counter_and_a_repeat_counts_once(site, frame, network):
    up, count, _, session, other, radio = LORAWAN[network]
    hook(site, network, up(frame, **{count: None}))
    # Its own 16 messages later, only the network's counter shows the repeat for what it is.
    site.parts.journal.run("DELETE FROM parcels")
    again = {count: 0, radio: [{"rssi": -120}], "deduplicationId": "other"}
    hook(site, network, up(frame, **again, time="2025-01-01T00:00:48Z"))
    assert [(one["label"], one["packets"]) for one in site.get("sightings")] == [("p3", 1)]
    hook(site, network, up(frame, other, **{count: 0}))
    hook(site, network, up(frame, **{count: 0, session: "rejoined"}))
    assert site.labels() == ["p3"] * 3
    assert "not an Airglance" in hook(site, network, up(b"\x80", **{count: 1}))["ignored"]


def test_events_that_are_no_uplinks_are_ignored_and_broken_ones_refused(site, frame):
    join = {"end_device_ids": {"device_id": "dev1"}, "join_accept": {"session_key_id": "AW=="}}
    assert hook(site, "things", join)["ignored"]
    assert hook(site, "things", things_up(frame, f_port=None))["ignored"]
    odd = [None, -1, 1e99, "", "\0", "é" * 300, [], {}, [{}], "0001-01-01T00:00:00Z"]
    rock = {"imei": "300234010753370", "momsn": 1, "transmit_time": "", "data": frame.hex()}
    for value in odd:
        for name in ("f_port", "f_cnt", "frm_payload", "session_key_id", "received_at", "device"):
            event = things_up(frame, **{name: value})
            assert site.http.post("/hooks/things", json=event).status_code in (200, 400)
        for network, event in (("chirpstack", chirpstack_up(frame, time="")), ("rockblock", rock)):
            event = event | {"time": None}
            for body in (value, *(event | {name: value} for name in event)):
                assert site.http.post(f"/hooks/{network}", json=body).status_code in (200, 400)


def test_check_6_split_iridium_messages_are_rebuilt_and_decoded_once(serve, receiver, monkeypatch):
    site = serve(networks=[f"rockblock:username=me,password=p&w,url={receiver.url}/rockblock/MT"])
    searches, search = [], Index.search
    monkeypatch.setattr(Index, "search", lambda *a, **k: searches.append(1) or search(*a, **k))
    small = (file_of(view(n).resize((40, 40)), quality=20, optimize=True) for n in (1, 2))
    imeis = "300234010753370", "300234010753371"
    pictures = dict(zip(imeis, (jpeg.ljust(700, b"\0") for jpeg in small), strict=True))
    parts = [Splitter(340, 9).split(picture) for picture in pictures.values()]
    assert {len(picture) for picture in pictures.values()} == {700} and len(parts[0]) == 3
    for momsn, pair in enumerate(zip(*parts, strict=True)):
        for form, imei, part in zip(("data", "json"), imeis, pair, strict=True):
            event = {"imei": imei, "serial": 12345, "momsn": momsn, "data": part.hex()}
            event |= {"transmit_time": "25-10-31 10:41:50", "iridium_latitude": 52.3867}
            for _ in range(2):
                site.http.post("/hooks/rockblock", **{form: event}).raise_for_status()
    sightings = site.get("sightings")
    assert len(sightings) == len(searches) == 2
    for one in sightings:
        assert (
            site.http.get(f"/api/sightings/{one['id']}/picture").content == pictures[one["device"]]
        )
        assert one["captured_at"] == "2025-10-31T10:41:50Z"
    receiver.bodies(2)
    query = dict(parse_qsl(urlsplit(receiver.calls[0][0]).query))
    assert Reply.read(bytes.fromhex(query.pop("data"))).answers
    assert query == {"imei": imeis[0], "username": "me", "password": "p&w"}


def test_udp_needs_a_seal_where_tokens_are_needed_and_never_says_more_than_it_heard(
    serve, index, camera, tmp_path
):
    index.add(view(50), "a very long label " * 9)
    port = free_port(socket.SOCK_DGRAM)
    site = serve(networks=[f"udp:port={port}"], require_token=True)
    token, address = site.parts.tokens.issue("c", "camera"), f"udp://127.0.0.1:{port}"
    with Sender(camera, address, tmp_path / "o", device="c", token=token) as sender:
        assert sender.send(view(3)).label == "p3"
        label = sender.send(view(50)).label
        assert label.startswith("a very long") and label.endswith("…")
    for wrong in (None, "guess"):
        with Sender(
            camera, address, tmp_path / "p", device="c", token=wrong, wait_s=0.05
        ) as sender:
            with pytest.raises(NetworkError, match="no reply"):
                sender.send(view(3))
            assert sender.waiting
    assert len(site.parts.journal.sightings()) == 2
    rng, key = np.random.default_rng(0), datagrams.key_of(token)
    with socket.socket(type=socket.SOCK_DGRAM) as line:
        line.connect(("127.0.0.1", port))
        line.settimeout(30)
        for size in range(1, 60):
            line.send(rng.bytes(size))
            frame = Slice(size, 0, camera.encode(view(50), size), ends=True).packed()
            line.send(packet := Datagram("c", None, frame).packed(key))
            reply = line.recv(2000)
            assert len(reply) <= len(packet)
            assert Reply.read(datagrams.opened(reply, key, packet)).number == size


def test_a_replayed_datagram_makes_no_second_sighting(serve, camera):
    port = free_port(socket.SOCK_DGRAM)
    site = serve(networks=[f"udp:port={port}"], require_token=True)
    key = datagrams.key_of(site.parts.tokens.issue("c", "camera"))
    journal, message = site.parts.journal, camera.encode(view(3), 50)

    def query(number):
        return Slice(number, 0, message, ends=True).packed()

    with socket.socket(type=socket.SOCK_DGRAM) as line:
        line.connect(("127.0.0.1", port))
        line.settimeout(30)

        def answered(*frames):
            """Return the numbers that get a reply. A poll, which always gets one, marks the end."""
            for frame in (*frames, b""):
                line.send(Datagram("c", None, frame).packed(key))
            replies = iter(lambda: Reply.read(line.recv(99)[:-8]), Reply(Verb.NOTHING, 0))
            return [reply.number for reply in replies]

        assert answered(query(1), query(1), b"\5" + message, b"\6ab") == [1, 1, 5, 6]
        assert answered(*map(query, range(20, 37))) == list(range(20, 37))
        journal.forget_old(time.time() + 1e9)
        assert answered(query(1), b"\5" + message, query(20)) == []
        assert len(journal.sightings()) == 20
        # Two bytes may be a new photo's, and so may any once the camera's count has come round.
        assert answered(b"\6ab", query(511), query(1)) == [6, 511, 1]
        assert len(journal.sightings()) == 23


@pytest.mark.parametrize("network", LORAWAN)
def test_a_message_with_no_frame_around_it_is_answered_as_what_it_is(site, index, camera, network):
    up, count, _, _, other, _ = LORAWAN[network]
    messages = [camera.encode(view(number), 120) for number in (*range(12), 0, 40)]
    assert {message[0] >> 6 for message in messages} == {0, 1, 2, 3}  # As frames of every kind.
    for number, message in enumerate(messages):
        hook(site, network, up(message, **{count: number}))
        hook(site, network, up(bytes([number]) + message, other, **{count: number}))
    for device in site.get("devices"):
        sightings = site.get("sightings", device=device["name"])[::-1]
        assert [one["message"] for one in sightings] == [message.hex() for message in messages]
        assert [one["label"] for one in sightings] == [index.search(m).label for m in messages]
    # The camera is mended.
    for number, frame in enumerate(Splitter(51).split(messages[7]), 100):
        hook(site, network, up(frame, **{count: number}))
    assert site.get("sightings")[0]["message"] == messages[7].hex()


def test_a_meshtastic_node_is_heard_and_answered_through_its_makers_package(serve, frame):
    mesh = pytest.importorskip("meshtastic.protobuf.mesh_pb2")
    sent = queue.Queue()

    def node(listener):
        """Speak the firmware's stream protocol, as far as a client needs."""
        line, _ = listener.accept()
        stream = line.makefile("rb")

        def say(**fields):
            data = mesh.FromRadio(**fields).SerializeToString()
            line.sendall(b"\x94\xc3" + struct.pack(">H", len(data)) + data)

        with line, stream:
            while start := stream.read(1):
                if start == b"\x94" and stream.read(1) == b"\xc3":
                    asked = mesh.ToRadio.FromString(stream.read(int.from_bytes(stream.read(2))))
                    if asked.want_config_id:
                        say(my_info={"my_node_num": 1})
                        say(config_complete_id=asked.want_config_id)
                        for port, payload in ((1, b"hello"), (256, frame), (256, frame)):
                            decoded = {"portnum": port, "payload": payload}
                            say(
                                packet={
                                    "from": 0xA1B2,
                                    "to": 1,
                                    "id": 77,
                                    "channel": 2,
                                    "decoded": decoded,
                                }
                            )
                    elif asked.HasField("packet"):
                        sent.put(asked.packet)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=node, args=(listener,), daemon=True).start()
        site = serve(networks=[f"meshtastic:host=127.0.0.1,port={listener.getsockname()[1]}"])
        packet = sent.get(timeout=30)
    assert (packet.to, packet.channel, packet.decoded.portnum) == (0xA1B2, 2, 256)
    assert Reply.read(packet.decoded.payload).label == "p3"
    assert [(one["device"], one["packets"]) for one in site.get("sightings")] == [("!0000a1b2", 1)]


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("thing", "the nearest is things"),
        ("mqtt", "'broker' is needed"),
        ("udp:prot=1", "the nearest is port"),
        ("chirpstack:url=http://127.0.0.1:1", "both url and key"),
        ("things:url=eu1.cloud", "http://HOST"),
        ("meshtastic", "one of the two"),
    ],
)
def test_a_misspelt_network_is_refused(spec, cause):
    with pytest.raises(SettingsError, match=cause):
        open_networks([spec])


def test_a_port_of_no_kit_gives_a_hint_and_costs_no_answer(serve, receiver, camera, caplog):
    site, own = serve(networks=[f"things:url={receiver.url}"]), port_of(camera.kit_id)
    other, known = 100 + (own + 1) % 100, camera.encode(view(3), 120)
    noise = np.random.default_rng(0).bytes(120)
    for number, (port, message) in enumerate(
        [(other, known), (other, noise), (other, noise), (own, noise), (15, noise)]
    ):
        for at in (0, 20):
            frame = Slice(number, at, message[at : 120 if at else 20], ends=bool(at)).packed()
            event = things_up(frame, f_cnt=100 * number + at, f_port=port)
            hook(site, "things", event, **keyed(receiver.url))
    seen, hint = site.get("sightings")[::-1], f"no kit of this index is on port {other}"
    assert [(one["label"], one["downlinks"]) for one in seen] == [("p3", 1), *[(None, 1)] * 4]
    assert [hint in (one["problem"] or "") for one in seen] == [False, True, True, False, False]
    assert caplog.text.count(hint) == 1
