"""The chart of a link's error rates and throughput against SNR."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from airglance.core.errors import SettingsError
from airglance.core.files import PathLike, refuse_existing, written_whole
from airglance.study.sweep import Point

SUFFIXES = (".png", ".svg", ".pdf")


def check_path(path: Path, *, overwrite: bool) -> None:
    """Refuse a file that cannot take the chart, before the time is spent."""
    if path.suffix.lower() not in SUFFIXES:
        raise SettingsError(f"a chart's name ends in {', '.join(SUFFIXES)}, and {path} does not")
    if not overwrite:
        refuse_existing(path)


def draw(points: Sequence[Point], path: PathLike, title: str, *, overwrite: bool = False) -> None:
    """Write the chart. Bands are 95% intervals; a triangle bounds a rate with no errors."""
    from matplotlib.figure import Figure

    path = Path(path)
    check_path(path, overwrite=overwrite)
    points = sorted(points, key=lambda point: point.snr_db or 0)
    snrs = np.array([point.snr_db for point in points], float)
    figure = Figure((11, 3.6), dpi=150, layout="constrained")
    if len({point.block_bits for point in points}) > 1:
        title += " (each block as long as fits its SNR)"
    figure.suptitle(title, parse_math=False, wrap=True)
    labels = {
        "ber": "BER",
        "bler": "BLER",
        "throughput": f"Throughput ({points[0].throughput_unit})",
    }
    if any(point.ber is None for point in points):
        del labels["ber"]
    for axes, (name, label) in zip(figure.subplots(1, len(labels)), labels.items(), strict=True):
        value, low, high = (
            np.array([getattr(point, name + end) for point in points], float)
            for end in ("", "_low", "_high")
        )
        seen = np.ones(len(points), bool) if name == "throughput" else value > 0
        axes.plot(snrs[seen], value[seen], "o-", markersize=4)
        axes.plot(
            snrs[~seen], high[~seen], "v", color="C0", fillstyle="none", label="No errors: at most"
        )
        if not seen.all():
            axes.legend(fontsize=8)
        axes.vlines(snrs[seen], low[seen], high[seen], alpha=0.5)
        axes.fill_between(snrs, low, high, where=seen.tolist(), alpha=0.2, linewidth=0)
        if name != "throughput":
            axes.set(yscale="log", ylim=(np.nanmin(np.where(seen, value, high)) / 3, 1.3))
        axes.set(xlabel="SNR (dB)", ylabel=label)
        axes.grid(which="major", alpha=0.3)
    with written_whole(path, overwrite=overwrite) as scratch:
        figure.savefig(scratch, format=path.suffix[1:].lower())
