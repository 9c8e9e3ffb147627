"""Accuracy and calibration of `glance` over channel symbols, by the protocol of accuracy.py."""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from accuracy import half_of
from common import Outcome, gather, label_of, report

from airglance import Camera, Index, open_link
from airglance.core.symbols import at_unit_power

LINKS = (
    *(f"awgn:snr_db={snr}" for snr in (-6, 0, 10)),
    *(f"fading:snr_db={snr}" for snr in (0, 10)),
    "awgn:symbols=16,snr_db=10",
    "awgn:symbols=256,snr_db=-6",
    "nr:prb=1,snr_db=0",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, nargs="+", help="folders with gallery/ and queries/")
    parser.add_argument("--backbone", type=Path)
    arguments = parser.parse_args()
    folders = [f for s in arguments.sets for f in sorted(s.glob("gallery/*"))]
    photos = [p for s in arguments.sets for p in sorted(s.glob("queries/*/*"))]
    outcomes: dict[str, list[Outcome]] = defaultdict(list)

    def ask(index: Index, sent: dict[Path, np.ndarray], *, strangers: bool) -> None:
        for spec in LINKS:
            link = open_link(spec)
            connection, count = link.connect(np.random.default_rng(0)), getattr(link, "symbols", 64)
            for photo, symbols in sent.items():
                heard = connection.send_symbols(at_unit_power(symbols[:count])).reception
                answer, group = index.search(heard), photo.parents[2].name
                first = answer.matches[0].label == label_of(photo.parent)
                named = answer.label is not None
                outcomes[spec].append(
                    Outcome(group, count, strangers, first, named, answer.confidence)
                )

    for half in (0, 1):
        with tempfile.TemporaryDirectory() as name:
            work = Path(name)
            first = gather((f for f in folders if half_of(f) != half), work / "first")
            index = Index.build(first, work / "pool.index", backbone=arguments.backbone)
            camera = Camera(index.kit())
            sent = {p: camera.encode_symbols(p, 256) for p in photos if half_of(p.parent) == half}
            ask(index, sent, strangers=True)
            index.add(gather((f for f in folders if half_of(f) == half), work / "later"))
            ask(index, sent, strangers=False)
    for spec, own in outcomes.items():
        report(spec, own)


if __name__ == "__main__":
    main()
