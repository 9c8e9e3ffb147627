import base64
import io
import re
import runpy
import shlex
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest
from field import served, things_up, view
from support import TINY, poster, posters, retaken

from airglance import Sender
from airglance.links.exchange import port_of

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent


def test_imports_run_downward_only():
    result = subprocess.run([BIN / "lint-imports"], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_the_readmes_examples_run(tmp_path, monkeypatch, capsys, request):
    readme = (ROOT / "README.md").read_text()
    monkeypatch.setenv("AIRGLANCE_BACKBONE", str(TINY["backbone"]))
    for name in ("python", "shell"):
        posters(tmp_path / name / "photos", range(8))
        posters(tmp_path / name / "more-photos", [8])
        poster(9).save(tmp_path / name / "photos" / "old-item.png")
        retaken(poster(3)).save(tmp_path / name / "query.jpg")
        posters(tmp_path / name / "data" / "gallery", range(8))
        posters(tmp_path / name / "data" / "queries", [])
        retaken(poster(3)).save(tmp_path / name / "data" / "queries" / "p3.jpg")

    monkeypatch.chdir(tmp_path / "python")
    [example] = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)
    exec(example)
    assert "p3" in capsys.readouterr().out

    commands = re.findall(r"^airglance (?!demo).*", readme, re.MULTILINE)
    output = ""
    for command in commands:
        # HEX stands for what the command before printed.
        _, *arguments = shlex.split(command.replace("HEX", output.strip()), comments=True)
        if arguments[0] == "serve":
            request.addfinalizer(served(*arguments[1:], cwd=tmp_path / "shell")[0].terminate)
            continue
        output = subprocess.check_output(
            [BIN / "airglance", *arguments], cwd=tmp_path / "shell", text=True
        )
        assert arguments[0] not in ("search", "send") or "p3" in output
    assert len(commands) > 4


def test_the_example_of_the_page_on_symbols_runs(index, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    index.export_kit("site.kit")
    poster(3).save("query.jpg")
    exec(*re.findall(r"```python\n(.*?)```", (ROOT / "docs/symbols.md").read_text(), re.S))
    assert capsys.readouterr().out.startswith("p3\n")


def test_the_examples_on_offloading_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    poster(3, 176).save("query.jpg")
    poster(3, 176).save("photos/p3.png")
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs/offload.md").read_text(), re.S):
        exec(example)
    assert "26 (176, 176)" in capsys.readouterr().out

    monkeypatch.setattr(sys, "argv", ["example", "photos", "figure", "10"])
    runpy.run_path(ROOT / "examples/own_picture_coder.py")
    names = [line.split()[0] for line in capsys.readouterr().out.splitlines()]
    assert names == ["linear", "codec:code=ldpc", "codec:code=capacity"]
    assert Path("figure/figures/ms_ssim-snr_db.pdf").exists()


def test_the_examples_of_the_page_on_links_run(capsys):
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs/links.md").read_text(), re.S):
        exec(example)
    assert capsys.readouterr().out.endswith("False [1]\n")


def test_the_examples_of_the_page_on_the_exchange_run(site, index, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    index.export_kit("site.kit")
    view(3).save("query.jpg")
    names = {"radio": lambda frame: site.http.post("/api/frames?device=a", content=frame).content}
    for example in re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/exchange.md").read_text(), re.S
    ):
        exec(example.replace("dr=5", "dr=5,duty_cycle=1,pause_s=0"), names)
    assert capsys.readouterr().out.startswith("p3 ")
    assert names["link"].airtime_s(51) == pytest.approx(2.793472)


def test_the_raspberry_pis_radio_function_gets_its_answer(serve, receiver, camera, tmp_path):
    example = runpy.run_path(ROOT / "examples/raspberry-pi/camera.py")
    site, counter = serve(networks=[f"things:url={receiver.url}"]), count()
    push = f"{receiver.url}/api/v3/as/applications/a/webhooks/w/devices/d/down/push"

    class Modem:
        def write(self, line):
            port, frame = re.fullmatch(r"AT\+SEND=(\d+):(\w+)\r\n", line.decode()).groups()
            event = things_up(bytes.fromhex(frame), f_port=int(port), f_cnt=next(counter))
            headers = {"X-Downlink-Push": push, "X-Downlink-Apikey": "key"}
            site.http.post("/hooks/things", json=event, headers=headers)
            said = "OK\r\n+EVT:TX_DONE\r\n"
            if site.get("sightings")[0]["downlinks"]:
                reply = base64.b64decode(receiver.bodies(1)[0]["downlinks"][0]["frm_payload"])
                said += f"+EVT:RX_1:-70:8:UNICAST:{port}:{reply.hex()}\r\n"
            self.readline = io.BytesIO(said.encode()).readline

    radio = example["radio_of"](Modem(), port_of(camera.kit_id))
    link = f"{example['LINK']},duty_cycle=1,pause_s=0"
    with Sender(camera, radio, tmp_path / "outbox", link=link) as sender:
        assert sender.send(view(3)).label == "p3"
