"""Unrestored PSNR beside the offloading paper's, under other readings of what it leaves unsaid.

python benchmarks/unrestored.py PHOTOS
"""

import sys
from pathlib import Path

import numpy as np

from airglance import open_link
from airglance.core import photos
from airglance.offload.contract import Allowance
from airglance.offload.senders.raw import Raw
from airglance.study.offloading.likeness import mse, psnr_db

PAPER = {1: 13.5, 3: 14.6, 6: 16.6, 10: 19.9, 15: 26.4, 20: 36.2}
pictures = [photos.load(path) for path in sorted(Path(sys.argv[1]).iterdir())]


def errors(snr_db, harq=1):
    camera = Raw().over(open_link("nr", snr_db=snr_db, doppler_hz=300, harq=harq))
    sent = (
        camera.send(p, Allowance(), np.random.default_rng([0, n])) for n, p in enumerate(pictures)
    )
    return [mse(photo, received.pixels) for photo, received in zip(pictures, sent, strict=True)]


ours = [errors(snr_db) for snr_db in PAPER]
rows = {
    "The paper": PAPER.values(),
    "Ours": [psnr_db(np.mean(own)) for own in ours],
    "The worst photo": [psnr_db(max(own)) for own in ours],
    "The best photo": [psnr_db(min(own)) for own in ours],
    "With 3 dB more": [psnr_db(np.mean(errors(snr_db + 3))) for snr_db in PAPER],
    "With two transmissions": [psnr_db(np.mean(errors(snr_db, 2))) for snr_db in PAPER],
}
for name, values in rows.items():
    print(f"| {name} |", " | ".join(f"{value:.1f}" for value in values), "|")
