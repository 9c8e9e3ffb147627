import base64
import json
import queue
import shutil
import subprocess
import time
from contextlib import closing

import pytest
from field import Mosquitto, chirpstack_up, things_up, until, view

from airglance import Sender
from airglance.core.errors import NetworkError
from airglance.links.broker import Broker
from airglance.links.exchange import Reply
from airglance.links.frames import Splitter


@pytest.fixture
def broker(tmp_path):
    running = Mosquitto(tmp_path)
    yield running
    running.stop()


def listener(broker, topic):
    heard = queue.Queue()
    client = Broker(broker.url, session="test", topic=topic, heard=lambda *m: not heard.put(m))
    assert client.ready.wait(30)
    return closing(client), heard


def test_both_lorawan_servers_are_heard_and_answered_on_their_own_topics(broker, serve, camera):
    site = serve(networks=[f"things:broker={broker.url}", f"chirpstack:broker={broker.url}"])
    [frame], (opened, heard) = (
        Splitter(242).split(camera.encode(view(3), 120)),
        listener(broker, "#"),
    )
    things, chirp = "v3/app1@ttn/devices/dev1", "application/17c82e96/device/0101010101010101"
    with opened as client:
        client.publish(f"{things}/up", b"not JSON")
        client.publish(f"{things}/up", json.dumps(things_up(frame)).encode(), qos=0)
        client.publish(f"{chirp}/event/up", json.dumps(chirpstack_up(frame)).encode(), qos=0)
        messages = dict(heard.get(timeout=30) for _ in range(5))
    [downlink] = json.loads(messages[f"{things}/down/push"])["downlinks"]
    command = json.loads(messages[f"{chirp}/command/down"])
    for payload in (downlink.pop("frm_payload"), command.pop("data")):
        assert Reply.read(base64.b64decode(payload)).label == "p3"
    assert downlink == {"f_port": 15, "priority": "NORMAL"}
    assert command == {"devEui": "0101010101010101", "confirmed": False, "fPort": 15}
    assert site.labels() == ["p3", "p3"]


def test_a_query_under_a_prefix_that_nobody_reads_stays_queued(broker, camera, tmp_path):
    with Sender(camera, f"{broker.url}/typo", tmp_path / "o", wait_s=2) as sender:
        with pytest.raises(NetworkError, match="no server answers under typo/"):
            sender.send(view(1))
        assert sender.waiting == 1


def test_nothing_is_lost_when_the_broker_or_the_server_restarts(broker, serve, camera, tmp_path):
    settings = {"networks": [f"mqtt:broker={broker.url}"], "notify": [f"mqtt:broker={broker.url}"]}
    site, (opened, notices) = serve(**settings), listener(broker, "airglance/sightings")
    with opened, Sender(camera, broker.url, tmp_path / "o", device="a/+#", wait_s=30) as sender:
        assert sender.send(view(1)).label == "p1"
        broker.stop()
        with Sender(camera, broker.url, tmp_path / "cut", wait_s=0.1) as cut_off:
            with pytest.raises(NetworkError, match="broker"):
                cut_off.send(view(2))
            assert cut_off.waiting == 1
        sender.queue(view(2))
        broker.start()
        assert [outcome.label for outcome in sender.flush()] == ["p2"]
        site.close()
        with Sender(camera, broker.url, tmp_path / "d", device="a/+#", listen=False) as deaf:
            taken = time.time()
            assert deaf.send(view(3), captured_at=taken).status == "sent"
        time.sleep(2.5)
        site = serve(**settings)
        until(lambda: site.labels() == ["p1", "p2", "p3"])
        assert abs(site.parts.journal.sighting(3).captured_at - taken) < 2
        seen = {}
        while len(seen) < 3:
            notice = json.loads(notices.get(timeout=60)[1])
            seen[notice["label"]] = notice["device"]
    assert seen == dict.fromkeys(("p1", "p2", "p3"), "a/+#")


def test_a_broker_with_tls_and_logins(serve, camera, tmp_path, monkeypatch, caplog, request):
    pem, users = tmp_path / "broker.pem", tmp_path / "users"
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=broker -keyout - -out - -addext"
    pem.write_bytes(subprocess.check_output([*make.split(), "subjectAltName=IP:127.0.0.1"]))
    users.write_text("server:p&w\ngate:token\n")
    if not shutil.which("mosquitto_passwd"):
        pytest.skip("needs mosquitto_passwd on the PATH")
    subprocess.run(["mosquitto_passwd", "-U", users], check=True)
    broker = Mosquitto(tmp_path, f"certfile {pem}\nkeyfile {pem}\npassword_file {users}")
    request.addfinalizer(broker.stop)
    url = f"mqtts://127.0.0.1:{broker.port}"

    def refusal(password):
        with closing(Broker(url, ("gate", password))) as client:
            until(lambda: "trying again" in caplog.text)
            caplog.clear()
            with pytest.raises(NetworkError) as raised:
                client.publish("a", b"", wait_s=0)
        return str(raised.value)

    assert "cannot be reached" in refusal("token")  # Nobody vouches for its certificate.
    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    assert "refuses the connection: Not authorized" in refusal("guess")
    (tmp_path / "password").write_text("p&w\n")
    spec = f"mqtt:broker={url},username=server,password=@{tmp_path}/password"
    site, heard = serve(networks=[spec], notify=[spec]), queue.Queue()
    with (
        closing(
            Broker(url, ("gate", "token"), topic="+/sightings", heard=lambda *m: not heard.put(m))
        ) as client,
        Sender(camera, url.replace("//", "//gate@"), tmp_path / "o", token="token", wait_s=30) as s,
    ):
        assert client.ready.wait(30)
        client.publish("airglance/large/up", bytes(1 + (1 << 18)))
        assert s.send(view(1)).label == json.loads(heard.get(timeout=30)[1])["label"] == "p1"
    assert site.labels() == ["p1"] and "an event is 262144 bytes at most" in caplog.text


def test_health_shows_a_broker_that_refuses_until_it_relents(serve, tmp_path, request):
    broker = Mosquitto(tmp_path, "allow_anonymous false")
    request.addfinalizer(broker.stop)
    site = serve(networks=[f"things:broker={broker.url}"], notify=[f"mqtt:broker={broker.url}"])
    health = site.http.get("/health").raise_for_status().json()
    assert health["status"] == "degraded" and "notify, things" in health["problem"]
    broker.stop()
    rules = tmp_path / "broker.conf"
    rules.write_text(rules.read_text().replace("anonymous false", "anonymous true"))
    broker.start()
    until(lambda: site.http.get("/health").json() == {"status": "ok"})
