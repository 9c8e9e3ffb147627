import base64
import io
import os
import re
import runpy
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest
from field import things_up, view
from support import poster

from airglance import Sender
from airglance.links.exchange import port_of

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent


def test_imports_run_downward_only():
    result = subprocess.run([BIN / "lint-imports"], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_the_example_of_a_picture_coder_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    poster(3, 176).save("photos/p3.png")
    monkeypatch.setattr(sys, "argv", ["example", "photos", "figure", "10"])
    runpy.run_path(ROOT / "examples/own_picture_coder.py")
    names = [line.split()[0] for line in capsys.readouterr().out.splitlines()]
    assert names == ["linear", "codec:code=ldpc", "codec:code=capacity"]
    assert Path("figure/figures/ms_ssim-snr_db.pdf").exists()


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


def test_the_raspberry_pi_names_a_missing_port_or_video(index, tmp_path, monkeypatch):
    main = runpy.run_path(ROOT / "examples/raspberry-pi/camera.py")["main"]
    monkeypatch.chdir(tmp_path)
    index.export_kit("kit")
    ends = os.openpty()
    for device, cause in (("lost", "could not open port"), (os.ttyname(ends[1]), "video cannot")):
        monkeypatch.setattr(sys, "argv", ["camera.py", "kit", device, "--webcam", "lost.avi"])
        with pytest.raises(SystemExit, match=cause):
            main()
    for end in ends:
        os.close(end)
