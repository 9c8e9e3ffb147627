from functools import cache

import numpy as np
import pytest
from scipy import ndimage
from skimage.metrics import peak_signal_noise_ratio as psnr
from support import sample

from airglance import AirglanceError, open_link
from airglance.features.frames import resized
from airglance.features.runtime import Graph
from airglance.links.contract import Cost
from airglance.offload.contract import PASSED, WEIGHTS, Allowance, Received
from airglance.offload.registry import open_restorer
from airglance.offload.restorers.soft import Rounds
from airglance.offload.restorers.tiles import tiled
from airglance.offload.senders.raw import Raw

PHOTO = resized(sample("chelsea.png"), 203, 135)


@cache
def received(snr_db):
    camera = Raw().over(open_link("nr", snr_db=snr_db, doppler_hz=300))
    return camera.send(PHOTO, Allowance(), np.random.default_rng(1))


def restored(spec, snr_db):
    return open_restorer(spec).restore(received(snr_db))


def test_the_filters_agree_with_scipy():
    noisy, inner = received(3).pixels, np.s_[2:-2, 2:-2]
    mean = ndimage.uniform_filter(noisy.astype(float), (5, 5, 1))
    assert np.abs(restored("mean", 3) - mean)[inner].max() <= 0.5 + 1e-6
    assert np.array_equal(
        restored("median", 3)[inner], ndimage.median_filter(noisy, (5, 5, 1))[inner]
    )


@pytest.mark.parametrize("snr_db", [1, 10])
def test_soft_beats_nr_net_which_beats_the_median(snr_db):
    names = ("none", "median", "nr-net", "soft")
    scores = [psnr(PHOTO, restored(name, snr_db)) for name in names]
    assert all(np.diff(scores) > 1), scores


def test_soft_leaves_blocks_that_passed_untouched():
    passed = (np.abs(received(8).soft[..., 0]) == PASSED).transpose(1, 2, 0)
    assert 0.1 < passed.mean() < 0.9
    assert np.array_equal(restored("soft", 8)[passed], PHOTO[passed])


@pytest.mark.parametrize("snr_db", [1, 10])
def test_softs_compiled_rule_gives_what_the_trained_graph_does(snr_db):
    soft, path = received(snr_db).soft[:, :128, :200], WEIGHTS / "soft.onnx"
    levels = 255 * abs(Rounds(path).run(soft) - Graph(path, 1, "soft").run(soft[None])[0][0])
    assert levels.mean() < 0.03 and np.quantile(levels, 0.999) < 0.5


def test_soft_fills_in_lost_packets():
    gaps = Raw().over(open_link("pipe:loss=0.2")).send(PHOTO, Allowance(), np.random.default_rng(0))
    assert psnr(PHOTO, open_restorer("soft").restore(gaps)) > psnr(PHOTO, gaps.pixels) + 12


@pytest.mark.parametrize("shape", [(1, 1), (3, 530), (13, 7)])
@pytest.mark.parametrize("name", ["soft", "nr-net", "median"])
def test_any_shape_is_restored(name, shape):
    noise = np.random.default_rng(0).integers(-40, 40, (3, *shape, 8), np.int8)
    given = Received(np.zeros((*shape, 3), np.uint8), Cost(), 1, noise)
    assert open_restorer(name).restore(given).shape == (*shape, 3)


def test_tiles_are_bounded_and_leave_no_seam():
    big, sides = resized(PHOTO, 1100, 905), []

    def blurred(window):
        sides.extend(big[window].shape)
        return ndimage.maximum_filter(big[window], (41, 41, 1))

    assert np.array_equal(tiled(big, blurred), ndimage.maximum_filter(big, (41, 41, 1)))
    assert max(sides) <= 512


def test_bm3d_helps():
    pytest.importorskip("bm3d")
    small = Received(received(3).pixels[:40, :48], Cost(), 1)
    clean = PHOTO[:40, :48]
    assert psnr(clean, open_restorer("bm3d").restore(small)) > psnr(clean, small.pixels) + 3


def test_the_shipped_weights_are_small_and_name_no_machine():
    files = [path.read_bytes() for path in WEIGHTS.glob("*.onnx")]
    assert len(files) == 3 and sum(map(len, files)) <= 15_000_000
    assert not any(b"site-packages" in file for file in files)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("mprnet", "airglance train restorer:network=mprnet"),
        (f"mprnet:model={WEIGHTS / 'soft.onnx'}", "give it as soft:model="),
        (f"soft:model={WEIGHTS / 'segmenter.onnx'}", "is no model of soft"),
        (f"soft:model={__file__}", "not an ONNX model"),
        ("soft:model=absent.onnx", "no model at absent.onnx"),
        ("nrnet", "the nearest is nr-net"),
        ("median:side_px=4", "3, 5, 7"),
    ],
    ids=range(7),
)
def test_a_wrong_restorer_is_named(spec, words):
    with pytest.raises(AirglanceError, match=words):
        open_restorer(spec)
