import numpy as np
import onnx
import pytest
from skimage.metrics import peak_signal_noise_ratio as psnr
from support import graph, sample

from airglance import AirglanceError, open_link
from airglance.features.frames import resized
from airglance.offload.contract import Allowance
from airglance.offload.senders.symbols import Codec, Own

PHOTO = resized(sample("astronaut.png"), 64, 64)


def sent(sender, link, symbols_a_pixel=0.5, seed=0):
    allowance = Allowance(symbols_a_pixel=symbols_a_pixel)
    return sender.over(open_link(link)).send(PHOTO, allowance, np.random.default_rng(seed))


def test_the_codec_fills_the_capacity_and_ldpc_comes_near():
    bound, real = (sent(Codec(code=c, speed=8), "awgn:snr_db=10") for c in ("capacity", "ldpc"))
    capacity = 2048 * np.log2(11) / 8
    assert 0.9 * capacity < bound.cost.bytes <= capacity and bound.cost.symbols == 2048
    assert 0.65 * capacity < real.cost.bytes < bound.cost.bytes
    assert 22 < psnr(PHOTO, real.pixels) < psnr(PHOTO, bound.pixels)


def test_under_fading_only_a_sender_that_knows_the_gain_follows_it():
    codec, sizes = Codec(code="capacity", speed=8), {}
    for csi in ("receiver", "both"):
        runs = [sent(codec, f"fading:snr_db=20,csi={csi}", seed=seed) for seed in range(3)]
        sizes[csi] = {received.cost.bytes for received in runs}
    assert len(sizes["receiver"]) == 1 and len(sizes["both"]) == 3
    assert max(sizes["both"]) > max(sizes["receiver"])


@pytest.mark.parametrize("snr_db", [20, 30])
def test_bare_pixels_as_symbols_meet_the_closed_form(snr_db):
    power = 2 * np.mean((PHOTO / 255 - 0.5) ** 2)
    own = Own(encoder=lambda x: x - 0.5, decoder=lambda y: y * power**0.5 + 0.5)
    picture = sent(own, f"awgn:snr_db={snr_db}", 1.5).pixels
    assert psnr(PHOTO, picture) == pytest.approx(snr_db - 10 * np.log10(power / 2), abs=0.5)


def test_a_photo_is_padded_to_a_coders_stride():
    shapes = []
    own = Own(encoder=lambda x: shapes.append(x.shape) or x, decoder=lambda y: y, multiple_px=48)
    assert sent(own, "awgn", 1.5).pixels.shape == PHOTO.shape and shapes == [(1, 3, 96, 96)]


def test_onnx_files_serve_over_the_uplink_too(tmp_path):
    gain = np.float32(np.sqrt(2 * np.mean((PHOTO / 255) ** 2)))
    for name, factor in (("encoder", np.float32(7)), ("decoder", gain)):
        node = onnx.helper.make_node("Mul", ["x", "by"], ["y"])
        (tmp_path / name).write_bytes(graph([node], {"by": np.array(factor)}, [1, 3, 64, 64]))
    own = Own.parse(f"encoder={tmp_path}/encoder,decoder={tmp_path}/decoder")
    assert psnr(PHOTO, sent(own, "nr:snr_db=40,channel=awgn", 1.5).pixels) > 40


@pytest.mark.parametrize(
    ("encoder", "decoder", "words"),
    [
        (lambda x: x, lambda y: y, "1.5 symbols a pixel, and 0.5 are allowed"),
        (lambda x: x[:, 0] * np.nan, lambda y: y, "finite real"),
        (lambda x: x[:, 0], lambda y: y, r"must give finite \(1, 3, 64, 64\)"),
    ],
)
def test_a_coder_that_breaks_the_rules_is_refused(encoder, decoder, words):
    with pytest.raises(AirglanceError, match=words):
        sent(Own(encoder=encoder, decoder=decoder), "awgn")
