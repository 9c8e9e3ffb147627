"""The NR uplink beside Sionna's, on the same draws of the channel: the SNR of 10% block errors.

PEER is a Python file whose class `Uplink(snr_db)` holds Sionna's `transmitter`, `channel` and
`receiver` at the settings of `SPEC`, and whose `run(batch)` returns bit and block errors.
"""

import argparse
import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from airglance import open_link
from airglance.links.nr.uplink import Uplink

SPEC = "nr:prb=52,mcs=21,channel=cdl-a,doppler_hz=300,rx=2,csi=perfect,harq=1"
SNRS_DB = {"awgn": np.arange(9.0, 9.71, 0.1), "cdl-a": np.array([15.0, 16.0, 17.0])}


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
    parser.add_argument("peer", type=Path, metavar="PEER")
    parser.add_argument("--slots", type=int, default=500, help="at each SNR")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    errors(runpy.run_path(str(arguments.peer))["Uplink"], arguments.slots)


if __name__ == "__main__":
    main()
