"""Servers, brokers and networks' events for the tests of the field."""

import base64
import io
import json
import shutil
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest
from support import poster, retaken

from airglance import Server
from airglance.links.exchange import Reply

NASTY = '=1+1 <img src=x onerror="window.hacked=1">, "é"'
OCTETS = {"Content-Type": "application/octet-stream"}


class Site(Server):
    def __init__(self, path, **settings):
        super().__init__(path, port=settings.pop("port", 0), **settings)
        self.http = httpx.Client(base_url=self.url, verify=False, trust_env=False)

    def get(self, path, **query):
        return self.http.get(f"/api/{path}", params=query).raise_for_status().json()

    def frame(self, frame, device="cam", **query):
        response = self.http.post("/api/frames", params={"device": device, **query}, content=frame)
        return Reply.read(response.content) if response.raise_for_status().content else None

    def labels(self, **query):
        """Return each sighting's label, oldest first."""
        return [one["label"] for one in reversed(self.get("sightings", **query))]

    def close(self):
        self.http.close()
        super().close()


class Receiver(HTTPServer):
    """Stands in for a user's webhook, or a network's API. It answers `statuses` first, then 200."""

    def __init__(self):
        self.calls, self.statuses, self.text = [], [], b"OK,1"
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                status = outer.statuses.pop(0) if outer.statuses else 200
                if status == 200:
                    outer.calls.append((self.path, self.headers, body and json.loads(body)))
                self.send_response(status)
                self.end_headers()
                self.wfile.write(outer.text)

            def log_message(self, *arguments):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def bodies(self, count):
        until(lambda: len(self.calls) >= count)
        return [body for _, _, body in self.calls]

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class Mosquitto:
    """A real broker, which keeps its sessions through a restart."""

    def __init__(self, folder, rules="allow_anonymous true"):
        if not (
            program := shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")
        ):
            pytest.skip("needs mosquitto on the PATH")
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        (folder / "broker.conf").write_text(
            f"listener {self.port} 127.0.0.1\n{rules}\nuser root\n"
            f"set_tcp_nodelay true\npersistence true\npersistence_location {folder}/\n"
        )
        self._command = [program, "-c", folder / "broker.conf"]
        self.start()

    def start(self):
        self._process = subprocess.Popen(self._command, stderr=subprocess.DEVNULL)
        until(self._listens)

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


def served(*arguments, cwd=None):
    """Start `airglance serve` in a process, and return it with its address once it answers."""
    command = [sys.executable, "-m", "airglance", "serve", *map(str, arguments), "--json"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, cwd=cwd)
    return process, json.loads(process.stdout.readline())["url"]


def until(test, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := test()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return result


def free_port(kind=socket.SOCK_STREAM):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def view(number):
    return retaken(poster(number))


def file_of(image, kind="JPEG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def b64(data):
    return base64.b64encode(data).decode()


def things_up(frame, device="dev1", **fields):
    """Return an uplink with the fields that The Things Stack documents. None leaves one out."""
    message = {
        "session_key_id": "AXA50tHUGUucuzS/bCGMNw==",
        "f_port": 15,
        "f_cnt": 7,
        "frm_payload": b64(frame),
        "rx_metadata": [{"gateway_ids": {"gateway_id": "g1"}, "rssi": -35, "snr": 5}],
        "settings": {"data_rate": {"lora": {"bandwidth": 125000, "spreading_factor": 7}}},
    } | fields
    return {
        "end_device_ids": {
            "device_id": device,
            "application_ids": {"application_id": "app1"},
            "dev_eui": "0004A30B001C0530",
            "dev_addr": "00BCB929",
        },
        "uplink_message": {name: value for name, value in message.items() if value is not None},
    }


def chirpstack_up(frame, device="0101010101010101", **fields):
    """Return an `UplinkEvent` of ChirpStack's integration.proto. None leaves a field out."""
    event = {
        "deduplicationId": "3ac7e3c4-4401-4b8d-9386-a5c902f9202d",
        "deviceInfo": {"applicationId": "17c82e96", "deviceName": "Gate", "devEui": device},
        "devAddr": "00189440",
        "dr": 1,
        "fPort": 15,
        "fCnt": 7,
        "data": b64(frame),
        "rxInfo": [{"gatewayId": "0016c001f153a14c", "rssi": -36, "snr": 10.5}],
    } | fields
    return {name: value for name, value in event.items() if value is not None}
