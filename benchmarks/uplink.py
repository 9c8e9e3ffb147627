"""The NR uplink beside Sionna's, on one thread each: speed, and the SNR of 10% block errors.

PEER is a Python file whose class `Uplink(snr_db)` holds Sionna's `transmitter`, `channel` and
`receiver` at the settings of `SPEC`, and whose `run(batch)` returns bit and block errors.
"""

import argparse
import runpy
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from airglance import open_link
from airglance.links.nr.uplink import Uplink
from airglance.study.sweep import measure

SPEC = "nr:prb=52,mcs=21,channel=cdl-a,doppler_hz=300,rx=2,csi=perfect,harq=1"
BATCHES = (1, 2, 4, 8, 16)
SNRS_DB = {"awgn": np.arange(9.0, 9.71, 0.1), "cdl-a": np.array([15.0, 16.0, 17.0])}


def peer_speed(peer: Any, batch: int, seconds: float) -> tuple[float, int, int]:
    """Return Mb/s, block errors and slots."""
    peer.run(batch)
    start, errors, slots = time.perf_counter(), 0, 0
    while time.perf_counter() - start < seconds:
        errors, slots = errors + peer.run(batch)[1], slots + batch
    return slots * peer.block_bits / (time.perf_counter() - start) / 1e6, errors, slots


def speed(make_peer: Callable[[float], Any]) -> None:
    for snr_db in (15, 3):
        link, peer = open_link(SPEC, snr_db=snr_db), make_peer(snr_db)
        theirs = {batch: peer_speed(peer, batch, 4) for batch in BATCHES}
        best = max(theirs, key=lambda batch: theirs[batch][0])
        _, errors, slots = np.sum(list(theirs.values()), axis=0)
        ours, both = (measure(link, 4000, threads=threads) for threads in (1, 2))
        assert ours.block_bits == peer.block_bits
        print(
            f"{snr_db} dB: Sionna {theirs[best][0]:.3f} Mb/s at batch {best}, BLER "
            f"{errors / slots:.3f} of {slots:.0f}; ours {ours.mbit_per_s:.1f} Mb/s, BLER "
            f"{ours.bler:.3f} of {ours.blocks}; ratio {ours.mbit_per_s / theirs[best][0]:.0f}; "
            f"two threads {1e6 * both.mbit_per_s / both.block_bits:.0f} slots a second",
            flush=True,
        )


def paired_errors(link: Uplink, peer: Any, slots: int) -> tuple[int, int]:
    """Count both sides' block errors on the same draws of the channel, with their own noise."""

    def channel(sent: torch.Tensor, variance: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        rng, silence = np.random.default_rng(slot), np.zeros(sent.shape[2:], np.complex64)
        gains = link.air.on_grid(silence, link.fading.draw(rng), 0, 0, rng).response
        response = torch.from_numpy(gains)[None, None, :, None]
        heard = response[:, :, :, 0, 0] * sent
        return heard + variance.sqrt() * torch.randn_like(heard), response

    peer.channel, ours, theirs = channel, 0, 0
    for slot in range(slots):
        message = np.random.default_rng([1, slot]).bytes(link.fits.bytes)
        ours += not link.connect(np.random.default_rng(slot)).send(message).reception.complete
        theirs += peer.run(1)[1]
    return ours, theirs


def errors(make_peer: Callable[[float], Any], slots: int) -> None:
    for channel, snrs_db in SNRS_DB.items():
        rates = []
        for snr_db in snrs_db:
            link = open_link(SPEC, channel=channel, snr_db=snr_db)
            count = slots // 4 if channel == "awgn" else slots
            rates.append(np.divide(paired_errors(link, make_peer(snr_db), count), count))
            print(f"{channel} {snr_db:.1f} dB: BLER {rates[-1][0]:.3f}, Sionna {rates[-1][1]:.3f}")
        ours, theirs = (
            np.interp(-np.log(0.1), -np.log(side + 1e-3), snrs_db, np.nan, np.nan)
            for side in np.transpose(rates)
        )
        print(f"{channel}: 10% at {ours:.2f} dB, Sionna {theirs:.2f} dB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["speed", "errors"])
    parser.add_argument("peer", type=Path, metavar="PEER")
    parser.add_argument("--slots", type=int, default=500, help="at each SNR, for errors")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    make_peer = runpy.run_path(str(arguments.peer))["Uplink"]
    if arguments.what == "speed":
        speed(make_peer)
    else:
        errors(make_peer, arguments.slots)


if __name__ == "__main__":
    main()
