import subprocess
import sys

import numpy as np
import pytest
from support import ONLY_THE_CAMERAS_LIBRARIES, poster, retaken

from airglance import Camera
from airglance.core.errors import FormatError, MissingError, SettingsError
from airglance.core.files import pack, unpack

BARE_CAMERA = """
from airglance import Camera
from airglance.links.frames import Splitter
assert len(Splitter(51).split(bytes(240))) == 6
print(Camera.load(sys.argv[1]).encode(sys.argv[2], 240).hex())
"""


@pytest.fixture
def kit(index, tmp_path):
    index.export_kit(tmp_path / "site.kit")
    return tmp_path / "site.kit"


def test_a_camera_runs_on_its_own_libraries_and_the_server_reads_it(index, kit, tmp_path):
    retaken(poster(4)).save(tmp_path / "query.jpg")
    command = [
        sys.executable,
        "-c",
        ONLY_THE_CAMERAS_LIBRARIES + BARE_CAMERA,
        kit,
        tmp_path / "query.jpg",
    ]
    assert index.search(bytes.fromhex(subprocess.check_output(command, text=True))).label == "p4"


def test_every_budget_gives_a_prefix_of_one_message(kit):
    camera = Camera.load(kit)
    whole = camera.encode(poster(1), 10_000)
    assert 240 < len(whole) <= 496
    for size in (1, 10, 48, 49, 50, 240):
        assert camera.encode(poster(1), size) == whole[:size]


def test_a_box_gives_what_the_rest_of_the_photo_cannot_change(kit):
    camera, messages = Camera.load(kit), []
    for background in (5, 6):
        scene = poster(background, 600)
        scene.paste(poster(1), (300, 20))
        messages.append(camera.encode(scene, 240, box=(300, 20, 556, 276)))
    assert messages[0] == messages[1]


@pytest.mark.parametrize("kind", ["black", "tiny", "noise", "gradient"])
def test_a_photo_that_shows_nothing_gets_no_match(index, kit, kind):
    photo = {
        "black": np.zeros((480, 640, 3)),
        "tiny": np.asarray(poster(1).resize((9, 9))),
        "noise": np.random.default_rng(0).normal(30, 5, (480, 640, 3)),
        "gradient": np.broadcast_to(np.linspace(60, 200, 640)[:, None], (480, 640, 3)),
    }[kind]
    message = Camera.load(kit).encode(photo.astype(np.uint8))
    answer = index.search(message)
    assert (message, answer.label) == (b"", None)
    assert answer.confidence < 0.1


@pytest.mark.parametrize("size", [0, -1, 2.5, None])
def test_a_bad_budget_is_refused(kit, size):
    with pytest.raises(SettingsError, match="whole number"):
        Camera.load(kit).encode(poster(1), size)


def test_a_cut_damaged_or_foreign_kit_is_refused(kit, path):
    data = kit.read_bytes()
    flipped = data[:9000] + bytes([data[9000] ^ 1]) + data[9001:]
    for bad in (b"", data[:100], data[:-40], flipped, path.read_bytes(), pack({"a": np.ones(1)})):
        kit.write_bytes(bad)
        with pytest.raises(FormatError, match=r"site\.kit is not an Airglance kit"):
            Camera.load(kit)
    for name in ("airglance_kit", "model.version"):
        kit.write_bytes(pack(unpack(data) | {name: np.array(2)}))
        with pytest.raises(FormatError, match="newer Airglance"):
            Camera.load(kit)
    with pytest.raises(MissingError):
        Camera.load(kit.parent)


def test_a_command_on_a_bare_camera_names_what_to_install():
    script = ONLY_THE_CAMERAS_LIBRARIES.replace("Error(name)", "Error(name=name)")
    script += "from airglance.__main__ import main; main()"
    said = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    [line] = said.stderr.splitlines()
    assert said.returncode == 1 and line.endswith("pip install typer")
