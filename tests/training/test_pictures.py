import numpy as np
import pytest
import torch
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio as psnr
from skimage.metrics import structural_similarity
from support import poster

from airglance import AirglanceError, open_link
from airglance.core.work import silent
from airglance.features.runtime import Graph
from airglance.offload.contract import Allowance
from airglance.offload.recipes import NETWORKS
from airglance.offload.registry import open_restorer, open_task
from airglance.offload.senders.raw import Raw
from airglance.study.learning import train
from airglance.training import export
from airglance.training.pictures import layers, losses
from airglance.training.pictures.errors import Pairs
from airglance.training.pictures.restorer import KINDS
from airglance.training.pictures.soft import Soft

SPEC = "restorer:width=8,steps=100,batch=2,crop_px=24,transmissions=2,learning_rate=0.01"
LINK = "nr:snr_db=3,doppler_hz=300"


def received(picture, seed=0):
    return Raw().over(open_link(LINK)).send(picture, Allowance(), np.random.default_rng(seed))


@pytest.mark.parametrize("name", NETWORKS)
def test_every_network_learns_under_its_loss(name):
    torch.manual_seed(0)
    kind, clean = KINDS[name], torch.full((1, 3, 16, 24), 0.7)
    network, given = kind.build(8), torch.zeros(1, 3, 16, 24, 8) if name == "soft" else clean - 0.2
    optimiser, history = torch.optim.Adam(network.parameters(), 0.002), []
    for _ in range(4):
        optimiser.zero_grad()
        (loss := kind.loss(network(given), clean)).backward()
        optimiser.step()
        history.append(loss.item())
    assert history[-1] < history[0]
    assert all(weight.grad is not None for weight in network.parameters())


def test_denoisenet_changes_luma_alone():
    network, noisy = KINDS["denoisenet"].build(4), torch.rand(1, 3, 8, 8)
    torch.nn.init.normal_(network.layers[0].weight)
    change = network(noisy)[-1] - noisy
    assert change.abs().mean() > 0.01 and change.std(dim=1).max() < 1e-6


def test_attention_stays_in_its_window_and_exports_for_any_size():
    torch.manual_seed(0)
    swin, x = layers.Swin(32, 7, 1).eval(), torch.rand(1, 32, 16, 23)
    poked = x.clone()
    poked[0, :, 8, 15] += 50
    changed = (swin(poked) != swin(x)).any(dim=1)[0]
    assert changed[7:14, 14:21].all() and changed.sum() == 49
    graph = export.file_of(export.graph_for_any_size(swin, torch.zeros(1, 32, 9, 9)), {})
    assert np.allclose(Graph(graph, 1, "it").run(x.numpy())[0], swin(x).detach(), atol=1e-5)


def test_the_losses_are_the_papers():
    one, other = torch.rand(2, 1, 3, 20, 20)
    assert losses.charbonnier([one] * 3, one).item() == pytest.approx(3e-3)
    pair = one[0].numpy(), (one + other)[0].numpy() / 2
    peer = structural_similarity(*pair, data_range=1, channel_axis=0, use_sample_covariance=False)
    assert losses.ssim(one, (one + other) / 2).item() == pytest.approx(peer, abs=1e-4)
    # An even error has one line in its spectrum, which is spread over the real and imaginary parts.
    assert losses.with_spectrum([one + 0.5], one).item() == pytest.approx(0.5 + 0.1 * 0.25, 1e-3)


def test_softs_bayes_step_equals_the_sum_over_every_value():
    rng, step = np.random.default_rng(0), Soft(4).rounds[-1]
    odds, mean = rng.normal(0, 5, (5, 200)).clip(-15, 15), rng.uniform(-0.5, 0.45, 200)
    variance = np.geomspace(step.least_variance, 1, 200)
    values = np.arange(0, 256, 8, dtype=np.uint8)
    bits, worth = np.unpackbits(values[:, None], axis=1)[:, :5], values[:, None] / 255 - 0.5
    logs = -(bits @ odds) - (worth - mean) ** 2 / (2 * variance)
    chances = np.exp(logs - logs.max(axis=0))
    found, _ = step.weigh(*(torch.tensor(x).float() for x in (odds, mean, variance)))
    assert np.allclose(found, (chances * worth).sum(axis=0) / chances.sum(axis=0), atol=1e-3)


def test_errors_laid_over_another_picture_are_like_its_own():
    dark = np.full((120, 224, 3), 30, np.uint8)
    link = "nr:snr_db=3,channel=awgn"
    pairs = Pairs([255 - dark], [open_link(link)], 1, 56, 0, silent)
    pairs._photos = [dark]
    clean, noisy, _ = pairs.draw(16)
    own = Raw().over(open_link(link)).send(dark, Allowance(), np.random.default_rng(1))
    assert psnr(clean.numpy(), noisy.numpy()) == pytest.approx(psnr(dark, own.pixels), abs=0.3)


def test_a_restorer_resumes_after_a_stop_and_then_restores(photos, tmp_path):
    def stop(task, done, total):
        if task == "soft steps" and done == 70:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(SPEC, photos, tmp_path / "cut.onnx", link=LINK, progress=stop)
    with pytest.raises(AirglanceError, match="no checkpoint of these settings"):
        train(SPEC, photos, tmp_path / "cut.onnx", link="nr:snr_db=4,doppler_hz=300")
    steps = []
    cut = train(SPEC, photos, tmp_path / "cut.onnx", link=LINK, progress=lambda *a: steps.append(a))
    whole = train(SPEC, photos, tmp_path / "whole.onnx", link=LINK)
    assert min(done for task, done, _ in steps if task == "soft steps") == 51
    assert cut.losses == whole.losses and not list(tmp_path.glob("*.checkpoint"))

    picture = np.asarray(poster(50, 100))
    restored = open_restorer(f"soft:model={cut.path}").restore(noisy := received(picture))
    assert psnr(picture, restored) > psnr(picture, noisy.pixels) + 5


def test_a_segmenter_learns_from_images_and_masks(tmp_path):
    def example(number):
        mask = np.zeros((96, 96), np.uint8)
        mask[:, 10 * number : 10 * number + 40] = 1
        return np.where(mask[..., None], np.asarray(poster(number, 96)), np.uint8(90)), mask

    for part, folder in enumerate(("images", "masks")):
        (tmp_path / folder).mkdir()
        for number in range(4):
            Image.fromarray(example(number)[part]).save(tmp_path / folder / f"{number}.png")
    made = train("segmenter:epochs=25,crop_px=96", tmp_path, tmp_path / "own.onnx")
    picture, mask = example(5)
    assert np.mean(open_task(f"segment:model={made.path}").find(picture).mask == mask) > 0.8
    with pytest.raises(AirglanceError, match="masks beside it"):
        train("segmenter", tmp_path / "masks", tmp_path / "other.onnx")
