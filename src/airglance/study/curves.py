"""The chart of links' error rates and throughput against SNR or Doppler shift."""

from collections.abc import Mapping, Sequence
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from airglance.core.errors import SettingsError
from airglance.core.files import PathLike, refuse_existing, written_whole
from airglance.study.sweep import Point

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SUFFIXES = (".png", ".svg", ".pdf")
_ACROSS = {"snr_db": "SNR (dB)", "doppler_hz": "Doppler shift (Hz)"}


def check_path(path: Path, *, overwrite: bool) -> None:
    """Refuse a file that cannot take the chart, before the time is spent."""
    if path.suffix.lower() not in SUFFIXES:
        raise SettingsError(f"a chart's name ends in {', '.join(SUFFIXES)}, and {path} does not")
    if not overwrite:
        refuse_existing(path)


def draw(
    curves: Mapping[str, Sequence[Point]],
    path: PathLike,
    across: str = "snr_db",
    *,
    overwrite: bool = False,
) -> None:
    """Write the chart. Bands are 95% intervals; a triangle bounds a rate with no errors."""
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    path = Path(path)
    check_path(path, overwrite=overwrite)
    figure = Figure((11, 3.6 + 0.2 * len(curves)), dpi=150, layout="constrained")
    if any(len({point.block_bits for point in points}) > 1 for points in curves.values()):
        figure.suptitle("Each block is as long as fits the link at that point")
    panels: dict[tuple[str, str], dict[str, list[Point]]] = {}
    for name in ("ber", "bler", "throughput"):
        for place, points in enumerate(curves.values()):
            if all(getattr(point, name) is not None for point in points):
                unit = points[0].throughput_unit
                label = f"Throughput ({unit})" if name == "throughput" else name.upper()
                ordered = sorted(points, key=attrgetter(across))
                panels.setdefault((name, label), {})[f"C{place}"] = ordered
    row = figure.subplots(1, len(panels))
    for axes, ((name, label), lines) in zip(row, panels.items(), strict=True):
        least = min(_plot(axes, points, across, name, colour) for colour, points in lines.items())
        if name != "throughput":
            axes.set(yscale="log", ylim=(least / 3, 1.3))
        axes.set(xlabel=_ACROSS[across], ylabel=label)
        axes.grid(which="major", alpha=0.3)
    keys = [
        Line2D([], [], color=f"C{place}", marker="o", label=title.replace("$", r"\$"))
        for place, title in enumerate(curves)
    ]
    if any(not point.bler for points in curves.values() for point in points):
        bound = "No errors: at most"
        keys += [Line2D([], [], color="k", marker="v", fillstyle="none", ls="", label=bound)]
    figure.legend(handles=keys, loc="outside lower center", fontsize=8)
    with written_whole(path, overwrite=overwrite) as scratch:
        figure.savefig(scratch, format=path.suffix[1:].lower())


def _plot(axes: "Axes", points: Sequence[Point], across: str, name: str, colour: str) -> float:
    """Draw one figure of one link, and return the least value that is marked."""
    places, value, low, high = (
        np.array([getattr(point, field) for point in points], float)
        for field in (across, name, f"{name}_low", f"{name}_high")
    )
    seen = np.ones(len(points), bool) if name == "throughput" else value > 0
    axes.plot(places[seen], value[seen], "o-", color=colour, markersize=4)
    axes.plot(places[~seen], high[~seen], "v", color=colour, fillstyle="none")
    axes.vlines(places[seen], low[seen], high[seen], colour, alpha=0.5)
    axes.fill_between(places, low, high, where=seen.tolist(), color=colour, alpha=0.2, linewidth=0)
    return float(np.where(seen, value, high).min())
