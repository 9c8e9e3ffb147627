import numpy as np
import pytest
from skimage import metrics
from sklearn.metrics import jaccard_score
from support import sample

from airglance.offload.findings import Box, Findings
from airglance.study.offloading import likeness
from airglance.study.offloading.scores import Tally

PHOTO = sample("astronaut.png")[:192, :256]
NOISY = (PHOTO + np.random.default_rng(0).normal(0, 20, PHOTO.shape)).clip(0, 255).astype(np.uint8)


@pytest.fixture(autouse=True)
def in_many_bands(monkeypatch):
    monkeypatch.setattr(likeness, "_BAND_PIXELS", 11_000)


def test_bands_give_what_scikit_image_does_on_the_whole():
    error = likeness.mse(PHOTO, NOISY)
    assert likeness.psnr_db(error) == pytest.approx(metrics.peak_signal_noise_ratio(PHOTO, NOISY))
    whole = metrics.structural_similarity(PHOTO, NOISY, channel_axis=2)
    assert likeness.ssim(PHOTO, NOISY) == pytest.approx(whole, abs=1e-4)
    assert likeness.ssim(PHOTO[:6], NOISY[:6]) is likeness.ms_ssim(PHOTO[:99], NOISY[:99]) is None


def test_ms_ssim_agrees_with_its_peer():
    torch, peer = pytest.importorskip("torch"), pytest.importorskip("pytorch_msssim")
    pair = (torch.tensor(x).permute(2, 0, 1)[None].float() for x in (PHOTO, NOISY))
    assert likeness.ms_ssim(PHOTO, NOISY) == pytest.approx(float(peer.ms_ssim(*pair)), abs=1e-4)


def test_iou_is_pooled_over_photos_and_skips_void():
    rng, tally = np.random.default_rng(0), Tally()
    truths = rng.choice(np.uint8([0, 1, 7, 255]), (3, 20, 30))
    found = np.where(rng.random(truths.shape) < 0.6, truths % 255, np.uint8(2))
    for own, truth in zip(found, truths, strict=True):
        tally.add(Findings((), own), Findings((), truth))
    known = truths != 255
    expected = jaccard_score(truths[known], found[known], average="macro")
    assert tally.scores() == {"iou": pytest.approx(expected), "map50": None, "map": None}


def test_map_of_a_case_worked_by_hand():
    truth = Box("cat", 1, 0, 0, 100, 100), Box("dog", 1, 200, 0, 300, 100)
    # The cat overlaps by 0.72, which passes 5 of the 10 thresholds. A false dog comes first.
    found = (
        Box("dog", 0.9, 400, 0, 500, 100),
        Box("dog", 0.8, 200, 0, 300, 100),
        Box("cat", 0.7, 0, 0, 100, 72),
        Box("fox", 0.6, 0, 0, 100, 100),
    )
    tally, blind = Tally(), Tally()
    tally.add(Findings((), boxes=found), Findings((), boxes=truth))
    blind.add(Findings((), boxes=()), Findings((), boxes=truth))
    assert tally.scores() == pytest.approx({"iou": None, "map50": 0.75, "map": 0.5})
    assert blind.scores()["map"] == 0
