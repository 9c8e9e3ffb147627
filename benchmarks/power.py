"""How much less SNR each scheme of a study needs for the top-1 that one of them has.

Between the study's SNRs, top-1 is taken to be linear in dB.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import numpy as np


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="a report's results.jsonl")
    parser.add_argument("--against", default="jscc-ae")
    parser.add_argument("--snr-db", type=float, nargs="+", default=[-6, -3, 0])
    arguments = parser.parse_args()
    curves: dict[tuple[str, str], dict[float, float]] = defaultdict(dict)
    for row in map(json.loads, arguments.results.read_text().splitlines()):
        curves[row["link"], row["scheme"]][row["snr_db"]] = row["top1"]
    for (link, scheme), curve in sorted(curves.items()):
        if scheme != arguments.against:
            wanted = [curves[link, arguments.against][snr] for snr in arguments.snr_db]
            snrs, top1 = np.transpose(sorted(curve.items()))
            needed = np.interp(wanted, np.maximum.accumulate(top1), snrs, np.nan, np.nan)
            print(link, scheme, (arguments.snr_db - needed).round(1), "dB less")


if __name__ == "__main__":
    main()
