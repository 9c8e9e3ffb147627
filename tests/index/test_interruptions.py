"""kill -9 and a full disk lose nothing, and the same call carries on."""

import signal
import subprocess
import sys

import pytest
from support import TINY, poster, posters, retaken

from airglance import Camera, Index
from airglance.schemes.glance.scheme import Glance

RUN = """
import os, resource, signal, sys
from airglance import Index
job, folder, path, scheme, backbone, stop, at = sys.argv[1:]
def progress(task, done, total):
    if task == stop and done >= int(at):
        os.kill(os.getpid(), signal.SIGKILL)
if stop == "disk":
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(at), int(at)))
if job == "add":
    Index.open(path).add(folder, progress=progress)
else:
    Index.build(folder, path, scheme, backbone=backbone, overwrite=True, progress=progress)
"""


def interrupted(job, folder, path, stop, at):
    command = [sys.executable, "-c", RUN, job, folder, path, *TINY.values(), stop, str(at)]
    result = subprocess.run(command, capture_output=True, text=True)
    if stop == "disk":
        assert "StorageError" in result.stderr
        assert "make room" in result.stderr
    else:
        assert result.returncode == -signal.SIGKILL, result.stderr


def finds(index, number):
    answer = index.search(Camera(index.kit()).encode(retaken(poster(number)), 240))
    return answer.matches[0].label == f"p{number}"


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    work = tmp_path_factory.mktemp("whole")
    folder = posters(work / "photos", range(20, 44))
    return folder, Index.build(folder, work / "i", **TINY).kit().id


@pytest.mark.parametrize(
    ("stop", "at", "most_described"),
    [("Reading", 20, 24), ("Describing", 20, 8), ("Enrolling", 20, 0), ("disk", 600_000, 24)],
)
def test_an_interrupted_build_resumes_to_the_same_kit(
    path, uninterrupted, monkeypatch, stop, at, most_described
):
    (folder, kit), old = uninterrupted, path.read_bytes()
    interrupted("build", folder, path, stop, at)
    assert path.read_bytes() == old
    describe, calls = Glance.describe, []
    monkeypatch.setattr(Glance, "describe", lambda *given: calls.append(1) or describe(*given))
    index = Index.build(folder, path, overwrite=True, **TINY)
    assert (index.kit().id, len(index.labels())) == (kit, 24)
    assert (index.summary.added, index.summary.already_there) == (24, 0)
    assert len(calls) <= most_described
    assert finds(index, 43)
    assert [file.name for file in path.parent.iterdir()] == ["site.index"]


def test_a_draft_of_other_photos_is_not_resumed(path, uninterrupted, tmp_path, camera, caplog):
    interrupted("build", uninterrupted[0], path, "Enrolling", 20)
    index = Index.build(posters(tmp_path / "other", range(6)), path, overwrite=True, **TINY)
    assert len(index.labels()) == 6
    assert f"drops its kits ({camera.kit_id})" in caplog.text


@pytest.mark.parametrize("stop", ["Reading", "Enrolling", "Calibrating", "disk"])
def test_an_interrupted_add_loses_nothing_and_resumes(path, uninterrupted, stop):
    folder, _ = uninterrupted
    interrupted("add", folder, path, stop, path.stat().st_size + 50_000 if stop == "disk" else 20)
    index = Index.open(path)
    assert all(finds(index, number) for number in (0, 5, 11))
    index.add(folder)
    assert (index.info().photos, index.info().unfinished) == (36, 0)
    assert all(finds(index, number) for number in (0, 20, 43))
