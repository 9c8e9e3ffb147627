"""Stopping, resuming and failing."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from support import TINY, identities

from airglance.core.errors import ExistsError, SettingsError, TrainingError
from airglance.core.work import silent
from airglance.schemes.learned.model import Model
from airglance.study.learning import train
from airglance.training import jscc, loop
from airglance.training.checkpoint import Checkpoint
from airglance.training.networks import FeatureEncoder

SPEC = "jscc-ae:symbols=8,epochs=2"


def stopping_at(stage, step):
    def progress(task, done, total):
        if (task, done) == (f"{stage} steps", step):
            raise KeyboardInterrupt

    return progress


@pytest.mark.parametrize("preset", ["quick", "paper"])
@pytest.mark.parametrize("stage", ["T2", "T3"])
def test_a_resumed_run_writes_the_same_file(people, tmp_path, monkeypatch, stage, preset):
    monkeypatch.setattr(loop, "_SECONDS_BETWEEN_SAVES", 0)
    spec, steps = f"{SPEC},preset={preset}", []
    step = {"quick": 2, "paper": 30}[preset]
    train(spec, people, tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        train(spec, people, tmp_path / "cut", progress=stopping_at(stage, step))
    assert not (tmp_path / "cut").exists()
    train(spec, people, tmp_path / "cut", progress=lambda *now: steps.append(now[:2]))
    assert steps[0] == (f"{stage} steps", {"quick": 2, "paper": 21}[preset])
    assert (tmp_path / "cut").read_bytes() == (tmp_path / "whole").read_bytes()
    assert not (tmp_path / "cut.checkpoint").exists()


def test_a_convolution_resumes_with_its_own_moments(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_SECONDS_BETWEEN_SAVES", 0)

    def weights(name, progress):
        torch.manual_seed(0)
        layer = torch.nn.Conv2d(3, 4, 3).to(memory_format=torch.channels_last)
        pictures = torch.randn(8, 3, 5, 5)
        loss = lambda rows, _: layer(pictures[rows]).square().mean()  # noqa: E731
        stage = loop.Stage("T1", loop.Plan(3, 4, 0.01), {layer: 1}, loss)
        loop.Trainer(Checkpoint(tmp_path / name, "job"), 0, progress).run([stage], 8)
        return layer.weight

    with pytest.raises(KeyboardInterrupt):
        weights("cut", stopping_at("T1", 3))
    assert torch.equal(weights("cut", silent), weights("whole", silent))


def test_nothing_is_replaced_unasked(people, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        train(SPEC, people, tmp_path / "m", progress=stopping_at("T2", 3))
    saved = (tmp_path / "m.checkpoint").read_bytes()
    for spec, data in (
        (f"{SPEC},snr_db=3", people),
        (SPEC, identities(tmp_path / "o.npz", each=7)),
    ):
        with pytest.raises(ExistsError, match="no checkpoint of these settings"):
            train(spec, data, tmp_path / "m")
    assert (tmp_path / "m.checkpoint").read_bytes() == saved
    train(f"{SPEC},snr_db=3", people, tmp_path / "m", overwrite=True)
    with pytest.raises(ExistsError):
        train(SPEC, people, tmp_path / "m")
    assert "snr_db=3" in Model.read(tmp_path / "m").options


def test_a_diverging_loss_is_named_and_the_last_good_checkpoint_resumes(
    people, tmp_path, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(jscc.Classifier, "loss", lambda self, features, _: features.sum() * np.nan)
        with pytest.raises(TrainingError, match=r"epoch 1 of T3.*last good checkpoint is .*m\."):
            train(SPEC, people, tmp_path / "m")
    tasks = set()
    slower = f"{SPEC},learning_rate=1e-4"
    train(slower, people, tmp_path / "m", progress=lambda task, *_: tasks.add(task))
    assert tasks == {"T3 steps"}
    with pytest.raises(TrainingError, match=r"diverged.*learning_rate"):
        train("digital:preset=paper,learning_rate=1e4", people, tmp_path / "n")
    with pytest.raises(TrainingError, match="diverged"):
        train("jscc-fc:learning_rate=5,epochs=15", people, tmp_path / "o")
    assert not (tmp_path / "n").exists()


def test_what_cannot_be_trained_is_refused(people, tmp_path):
    with pytest.raises(TrainingError, match=r"5 identities or more.*there are 3"):
        train(SPEC, identities(tmp_path / "few.npz", people=3), tmp_path / "m")
    with pytest.raises(TrainingError, match="there are 0"):
        train(SPEC, identities(tmp_path / "once.npz", each=1), tmp_path / "m")
    for spec, cause in (
        ("backbone", "only vectors"),
        ("jscc", "nearest is jscc-ae"),
        ("jscc-fc:design=a", "unknown setting"),
        ("digital:model=x", "with -o"),
    ):
        with pytest.raises(SettingsError, match=cause):
            train(spec, people, tmp_path / "m")
    assert not list(tmp_path.glob("m*"))


def test_a_missing_extra_is_named_in_one_line(people, tmp_path):
    code = "import sys; sys.modules['torch'] = None; from airglance.cli.main import main; main()"
    for arguments in (["train", "jscc-ae", people], ["compare", people, "--scheme", "digital"]):
        command = [sys.executable, "-c", code, *arguments, "-o", tmp_path / arguments[0]]
        result = subprocess.run(command, capture_output=True, text=True)
        [line] = result.stderr.splitlines()
        assert result.returncode == 1 and "[train]" in line


def test_a_broken_photo_is_skipped_as_the_others_are_read(photos, tmp_path, monkeypatch, caplog):
    data = shutil.copytree(photos, tmp_path / "data")
    (data / "p0" / "broken.png").write_text("no photo")
    monkeypatch.setattr(FeatureEncoder, "start_from_imagenet", lambda *_: None)
    monkeypatch.setattr(FeatureEncoder, "exported", lambda *_: b"")
    for spec, backbone in (("jscc-fc:epochs=1", TINY["backbone"]), ("backbone:epochs=1", None)):
        assert train(spec, data, tmp_path / spec[:4], backbone=backbone).examples == 18
    assert caplog.text.count("broken.png") == 2
