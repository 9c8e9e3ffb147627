"""Each restorer's time on a damaged picture, as a ratio to `soft` in the same run.

python benchmarks/restorers.py PHOTO [RESTORER...]
"""

import sys
import time

import numpy as np

from airglance import open_link
from airglance.core import photos
from airglance.features.frames import square
from airglance.offload.contract import Allowance
from airglance.offload.registry import open_restorer
from airglance.offload.senders.raw import Raw

photo, specs = photos.load(sys.argv[1]), ["soft", *(sys.argv[2:] or ["nr-net", "median"])]
camera = Raw().over(open_link("nr:snr_db=1,doppler_hz=300"))
restorers = {spec: open_restorer(spec) for spec in specs}
for side_px, repeats in ((224, 9), (708, 2)):
    received = camera.send(square(photo, side_px), Allowance(), np.random.default_rng(0))
    times = {spec: [] for spec in specs}
    for spec, restorer in restorers.items():
        for _ in range(repeats + 1):
            started = time.perf_counter()
            restorer.restore(received)
            times[spec].append(time.perf_counter() - started)
    middles = {spec: np.median(own[1:]) for spec, own in times.items()}
    for spec, seconds in middles.items():
        print(f"{side_px} px, {spec}: {1000 * seconds:.1f} ms, {seconds / middles['soft']:.1f}x")
