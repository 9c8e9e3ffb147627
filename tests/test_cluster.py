"""A real Dask scheduler and worker processes, which may open none of the client's files."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
import types
from contextlib import ExitStack, closing
from pathlib import Path
from sqlite3 import connect
from string import ascii_lowercase

import pytest
from support import TINY, poster, posters, retaken_posters

import airglance
from airglance import Index
from airglance.core.errors import ExtraError, NetworkError, SettingsError
from airglance.core.work import Shared, spread
from airglance.links.radios.pipe import Pipe
from airglance.offload.contract import WEIGHTS
from airglance.study.offloading.run import offload
from airglance.study.plan import Study
from airglance.study.report import compare
from airglance.study.sweep import measure

EXAMPLE = Path(__file__).parents[1] / "examples" / "own_scheme.py"
BLIND = """
import sys
def refuse(event, arguments):
    if event == "open" and str(arguments[0]).startswith({hidden!r}):
        raise FileNotFoundError(arguments[0])
sys.addaudithook(refuse)
"""
BARE = """
class NoAirglance:
    def find_spec(self, name, path, target=None):
        if name == "airglance":
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
sys.meta_path.insert(0, NoAirglance())
"""


class Farm(ExitStack):
    def __init__(self, folder, hidden):
        super().__init__()
        self.folder, self.hidden, self.workers = folder, hidden, []
        self.scheduler = self._start("scheduler", "--port", "0", first=BARE)
        card = folder / "scheduler.json"
        while not (card.exists() and card.read_text().endswith("}")):
            assert self.scheduler.poll() is None
            time.sleep(0.05)
        self.address = json.loads(card.read_text())["address"]

    def add_worker(self, first=""):
        options = "--nthreads", "2", "--no-nanny", "--memory-limit", "0"
        self.workers.append(self._start("worker", *options, first=first))

    def wait(self):
        from distributed import Client

        with Client(self.address, set_as_default=False) as client:
            while len(client.nthreads()) != len(self.workers):
                assert all(worker.poll() is None for worker in self.workers)
                time.sleep(0.05)

    def kill(self, place):
        worker = self.workers.pop(place)
        worker.kill()
        worker.wait()

    def _start(self, kind, *options, first):
        code = BLIND.format(hidden=self.hidden) + first
        code += f"\nfrom distributed.cli.dask_{kind} import main; main()"
        local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        command = [sys.executable, "-c", code, *local, "--scheduler-file", "scheduler.json"]
        offline = {"HF_HOME": str(self.folder), "HF_HUB_OFFLINE": "1"}
        process = subprocess.Popen([*command, *options], cwd=self.folder, env=os.environ | offline)
        self.enter_context(process)
        self.callback(process.kill)
        return process


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    hidden = tuple(map(str, (tmp_path_factory.getbasetemp() / "test_", TINY["backbone"], EXAMPLE)))
    with Farm(tmp_path_factory.mktemp("farm"), hidden) as started:
        yield started


@pytest.fixture
def working(farm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if not farm.workers:
        farm.add_worker()
    farm.wait()
    return farm


def enter(address):
    with airglance.cluster(address):
        pass


def test_a_cluster_that_cannot_work_is_named(farm, monkeypatch):
    for wait in ("_CONNECT_S", "_FIRST_WORKER_S"):
        monkeypatch.setattr(f"airglance.core.cluster.{wait}", 1)
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        with pytest.raises(NetworkError, match="no Dask scheduler answers"):
            enter(f"127.0.0.1:{held.getsockname()[1]}")
    while farm.workers:
        farm.kill(0)
    farm.wait()
    with pytest.raises(NetworkError, match="has no workers"):
        enter(farm.address)
    farm.add_worker(BARE)
    farm.wait()
    with pytest.raises(ExtraError, match="has no Airglance"):
        enter(farm.address)
    farm.kill(0)


def test_what_workers_lack_is_named(working, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("airglance.core.cluster.identity", lambda: "Airglance 9")
        with pytest.raises(
            ExtraError, match=r"this is Airglance 9, and the worker .* has Airglance 0"
        ):
            enter(working.address)
    module = types.ModuleType("only_here")
    module.Carrier = type("Carrier", (Pipe,), {"__module__": "only_here"})
    monkeypatch.setitem(sys.modules, "only_here", module)
    with airglance.cluster(working.address):
        with pytest.raises(ExtraError, match=r"cannot import .*only_here"):
            measure(module.Carrier(), 2)
        with (
            pytest.raises(SettingsError, match="cannot embed on cuda:99"),
            airglance.device("cuda:99"),
        ):
            Index.build(posters(Path("photos"), [1]), "site.index", **TINY)
    monkeypatch.delitem(sys.modules, "airglance.core.cluster")
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ExtraError, match="cluster extra"):
        enter(working.address)


def test_what_is_shared_goes_to_a_worker_once(working):
    class Counter(Shared):
        def __init__(self):
            self.calls = []

        def call(self, item):
            self.calls.append(item)
            return os.getpid(), len(self.calls)

    counter = Counter()
    with airglance.cluster(working.address):
        results = [result for _ in range(3) for result in spread(counter.call, [0])]
    assert results == [(working.workers[0].pid, count) for count in (1, 2, 3)]
    assert not counter.calls


def test_results_that_die_with_their_worker_are_made_again(working):
    with airglance.cluster(working.address):
        results = spread(abs, range(-6, 0))
        first = next(results)
        time.sleep(0.5)  # The others are done too, and wait on the worker.
        working.kill(0)
        working.add_worker()
        assert [first, *results] == [6, 5, 4, 3, 2, 1]


def test_an_index_is_the_same_though_every_worker_is_killed(working):
    def tables(path):
        with closing(connect(path)) as file:
            # Each change has a random stamp.
            return [line for line in file.iterdump() if 'INTO "changes"' not in line]

    def progress(task, done, total):
        if (task, done) == ("Describing", 1):
            working.kill(0)
            working.add_worker()

    def indexed(path, **more):
        with Index.build("photos", path, **TINY, **more) as index:
            summary = index.summary
            index.add("more")
        return summary, tables(path)

    posters(Path("photos"), range(10))
    posters(Path("more"), [20, 21])
    Path("photos/broken.jpg").write_text("no photo")
    first = working.workers[0]
    with airglance.cluster(working.address):
        remote = indexed("remote.index", progress=progress)
    assert remote == indexed("local.index")
    assert "photos/broken.jpg: not a photo" in remote[0].broken[0] and first.poll() == -9


def test_a_comparison_with_a_users_module_is_the_same(working, monkeypatch):
    monkeypatch.setattr("airglance.study.report._figures", lambda *_: [])  # They are slow.
    retaken_posters(Path("data"), range(6), 2)
    given = {"dataset": "data", "bytes": 20, "backbone": TINY["backbone"], "modules": EXAMPLE}
    study = Study(schemes=[TINY["scheme"], "signs:views=2"], links="pigeon", **given)
    with airglance.cluster(working.address):
        remote = compare(study, "remote").rows
    for one, other in zip(remote, compare(study, "local").rows, strict=True):
        assert one | {"encode_ms": 0} == other | {"encode_ms": 0}


@pytest.mark.parametrize("limit", [{"slots": 2}, {"deadline_ms": 900}])
def test_offloading_is_the_same_and_resumes(working, limit):
    def run(folder, **more):
        task = "segment:side_px=32,model=own.onnx,classes=names.txt"
        settings = {
            "link": "pipe:loss=0.2,bit_per_s=4000,payload_bytes=200",
            "send": "patches:speed=10",
            "task": task,
            **limit,
        }
        offload("photos", folder, **settings, **more)
        lines = Path(folder, "photos.jsonl").read_text().splitlines()
        files = {path.name: path.read_bytes() for path in sorted(Path(folder).rglob("*.png"))}
        return list(map(json.loads, lines)), files

    def stop(row):
        told.append(row)
        if len(told) == 3:
            raise KeyboardInterrupt

    told = []
    shutil.copyfile(WEIGHTS / "segmenter.onnx", "own.onnx")
    Path("names.txt").write_text("\n".join(ascii_lowercase))
    Path("photos").mkdir()
    for number in range(9):
        poster(number, 32 + 2 * number).save(f"photos/{number}.png")
    with airglance.cluster(working.address):
        with pytest.raises(KeyboardInterrupt):
            run("remote", on_photo=stop)
        rows, files = run("remote")
    local_rows, local_files = run("local")
    assert rows[:2] == told[:2], "a photo that was done again would have another restore_ms"
    assert files == local_files and len(files) == 18
    unlike = {"encode_ms": 0, "decode_ms": 0, "restore_ms": 0, "picture": 0}
    assert [row | unlike for row in rows] == [row | unlike for row in local_rows]
    assert not Path("remote/offload.unfinished").exists()


def test_a_links_figures_are_the_same(working, capsys):
    from airglance.cli.link import run

    for cluster in (working.address, None):
        run(["awgn:code=capacity"], "0,3", 120, cluster=cluster, as_json=True)
    points = [json.loads(line) | {"mbit_per_s": 0} for line in capsys.readouterr().out.splitlines()]
    assert points[:2] == points[2:] and len(points) == 4
