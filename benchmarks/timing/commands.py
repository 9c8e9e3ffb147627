"""How soon the commands answer, and what a camera's process costs."""

import sys
from collections.abc import Iterator

from airglance.cli.main import COMMANDS
from timing.clock import Cases, Row
from timing.inputs import Inputs
from timing.interfaces import process, shell

_CAMERA = """
import pathlib, re, sys
from airglance import Camera
camera = Camera.load(sys.argv[1])
for photo in sys.argv[2:]:
    camera.encode(photo, 240)
print(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
"""


def cases(inputs: Inputs) -> Cases:
    """Help is timed for every command."""

    def helps() -> Iterator[Row]:
        floor = process(sys.executable, "-c", "import typer", runs=5)
        beside = {"peer": floor, "peer_name": "Importing Typer"}
        yield Row("`airglance --help`", shell=shell("--help", runs=5), **beside)
        times = {name: shell(name, "--help", runs=3) for name in COMMANDS}
        slowest = max(times, key=lambda name: times[name].wall_s)
        yield Row("`COMMAND --help`, the slowest", shell=times[slowest], note=slowest, **beside)

    def starts() -> Iterator[Row]:
        yield Row("`info`", shell=shell("info", inputs.index("glance"), runs=3))
        yield Row("`link lorawan`", shell=shell("link", "lorawan", runs=3))
        yield Row("`link nr`, one slot", shell=shell("link", "nr:mcs=9,snr_db=9", "--slots=1"))
        camera = sys.executable, "-c", _CAMERA, inputs.kit("glance")
        peak = process(*camera, inputs.photo(640, 480), inputs.photo(4032, 3024)).result
        note = f"{int(peak) * 1024 / 1e6:.0f} MB at most, on 12 megapixels"
        yield Row("A new process loads a `Camera`", process(*camera, runs=3), note=note)

    return {"help": helps, "start": starts}
