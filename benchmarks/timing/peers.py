"""What a user would run instead. Each function gives a peer's time and name, if there is one."""

import io
import runpy
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeAlias

import cv2
import numpy as np
import torch
import transformers
from PIL import Image

from airglance.features import dinov2
from airglance.features.backbone import DEFAULT_SIDE_PX, normalised
from airglance.features.frames import middle, resized, square
from airglance.links.channels import Channel
from airglance.offload.classes import VOC
from airglance.offload.contract import Received
from airglance.offload.registry import open_restorer
from airglance.training.pictures import mobilenet, restorer, segmenter
from timing.clock import Time, once, warm

Peer: TypeAlias = tuple[Time | None, str]

_NONE = None, ""
_NR_BATCHES, _CHANNEL_BATCHES = (1, 2, 4, 8, 16), (16, 128)
_ON_THE_CLASS_TOKEN = ("digital", "jscc-ae", "jscc-fc", "faiss", "features")


@cache
def _dinov2() -> Any:
    transformers.logging.disable_progress_bar()
    weights = dinov2.WEIGHTS
    return transformers.AutoModel.from_pretrained(weights.repository, revision=weights.revision)


@torch.inference_mode()
def _run(network: Any, pictures: list[np.ndarray]) -> Any:
    batch = torch.from_numpy(normalised(np.stack(pictures)))
    return network(batch.permute(0, 3, 1, 2))


def _avif(pixels: np.ndarray, speed: int) -> None:
    Image.fromarray(pixels).save(io.BytesIO(), "avif", quality=40, speed=speed)


@cache
def _looking(photo: Path, passes: int, keypoints: int, sift_side_px: int) -> Time:
    """Float32 transformers on one batch, and OpenCV's SIFT at the size at which we run it."""

    def encode() -> None:
        pixels = cv2.imread(str(photo), cv2.IMREAD_COLOR_RGB)
        pixels = resized(pixels, 640, 480) if len(pixels) > 480 else pixels
        if parts := [pixels, middle(pixels, 0.62), middle(pixels, 0.45)][:passes]:
            _run(_dinov2(), [square(part, DEFAULT_SIDE_PX) for part in parts])
        if keypoints:
            grey = cv2.cvtColor(square(pixels, sift_side_px), cv2.COLOR_RGB2GRAY)
            cv2.SIFT.create(keypoints).detectAndCompute(grey, None)

    return warm(encode)


def encoding(scheme: str, photo: Path) -> Peer:
    """The libraries' share of an encoder: they make features, and no message."""
    if scheme == "glance":
        return _looking(photo, 3, 350, 300), "transformers and SIFT"
    if scheme == "on-device":
        return _looking(photo, 3, 0, 0), "transformers"
    if scheme in _ON_THE_CLASS_TOKEN:
        return _looking(photo, 1, 0, 0), "transformers"
    if scheme in ("tree", "bow", "sparse"):
        return _looking(photo, 0, 1023, 400), "SIFT alone"
    if scheme == "thumbnail":
        return warm(lambda: _avif(square(cv2.imread(str(photo)), 48), 6)), "One AVIF"
    return _NONE


def searching(scheme: str, photos: int) -> Peer:
    """A bare scan of as many class tokens, with no decoding, labels or verdict."""
    import faiss

    if scheme not in ("faiss", "features"):
        return _NONE
    vectors = np.random.default_rng(0).standard_normal((photos, 384), np.float32)
    flat = faiss.IndexFlatIP(384)
    flat.add(vectors)
    return warm(partial(flat.search, vectors[:1], 5)), "faiss's flat scan"


def _at_its_best_batch(run: Any, batches: tuple[int, ...]) -> tuple[Time, str]:
    """Return Sionna's time for a block, on one thread."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        run(1)
        times = [once(partial(run, batch)).scaled(1 / batch) for batch in batches]
    finally:
        torch.set_num_threads(threads)
    return min(times, key=lambda time: time.wall_s), "Sionna"


def uplink(file: Path | None, snr_db: float, block_bits: int) -> Peer:
    """Sionna's whole uplink, from the file that uplink.py describes."""
    if file is None:
        return _NONE
    peer = runpy.run_path(str(file))["Uplink"](snr_db)
    if peer.block_bits != block_bits:
        raise RuntimeError(f"the peer's blocks have {peer.block_bits} bits, not {block_bits}")
    return _at_its_best_batch(peer.run, _NR_BATCHES)


def channel(link: Channel, bits: int) -> Peer:
    """Sionna's 5G LDPC code on 16-QAM, under the link's gain and noise."""
    from sionna.phy import mapping
    from sionna.phy.channel import AWGN
    from sionna.phy.fec.ldpc import LDPC5GDecoder, LDPC5GEncoder

    encoder, rng = LDPC5GEncoder(bits, 4 * link.symbols), np.random.default_rng(0)
    decoder, noise = LDPC5GDecoder(encoder, cn_update="offset-minsum", num_iter=10), AWGN()
    mapper, demapper = mapping.Mapper("qam", 4), mapping.Demapper("maxlog", "qam", 4)

    @torch.inference_mode()
    def run(batch: int) -> None:
        powers = torch.tensor([[abs(link.draw_gain(rng)) ** 2] for _ in range(batch)]).float()
        variance = 10 ** (-link.snr_db / 10) / powers
        sent = mapper(encoder(torch.randint(2, (batch, bits)).float()))
        decoder(demapper(noise(sent, variance), variance))

    return _at_its_best_batch(run, _CHANNEL_BATCHES)


def sending(sender: str, pixels: np.ndarray) -> Peer:
    """One try of the codec, which meets no budget and crosses no link."""
    speed = {"patches": 6, "codec": 5}.get(sender)
    return (warm(partial(_avif, pixels, speed)), "One AVIF") if speed else _NONE


def restoring(name: str, received: Received, clock: Callable[[Any], Time]) -> Peer:
    """SciPy's filters; the same network in torch; and for `soft`, the shipped NR-Net."""
    from scipy import ndimage

    if kernel := {"mean": ndimage.uniform_filter, "median": ndimage.median_filter}.get(name):
        return clock(partial(kernel, received.pixels, (5, 5, 1))), "SciPy"
    if name == "soft":
        return clock(partial(open_restorer("nr-net").restore, received)), "`nr-net`"
    if not (kind := restorer.KINDS.get({"nr-net": "nr-net-v1"}.get(name, name))):
        return _NONE
    network = kind.build(24 if name == "nr-net" else kind.width).eval()
    network.to(memory_format=torch.channels_last)
    return clock(partial(_run, network, [received.pixels])), "torch"


def finding(task: str, pixels: np.ndarray) -> Peer:
    """The same network in torch, at the size at which we run it."""
    if task == "detect":
        trunk = transformers.ResNetConfig(out_features=["stage4"])
        settings = transformers.DetrConfig(backbone_config=trunk, num_labels=91)
        network, size = transformers.DetrForObjectDetection(settings).eval(), (640, 480)
    elif task == "segment":
        network, size = mobilenet.Segmenter(len(VOC)).eval(), (segmenter.SIDE_PX, 256)
    else:
        return _NONE
    name = "transformers" if task == "detect" else "torch"
    return warm(lambda: _run(network, [resized(pixels, *size)])), name
