"""A study's charts: each metric against bytes, symbols, SNR and airtime; and training losses."""

import math
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

from airglance.study.advice import size_of, where
from airglance.study.asking import Row
from airglance.study.comparison import Result

METRICS = {
    "top1": "Top-1",
    "top5": "Top-5",
    "map": "mAP",
    "p_at_k": "P@{k}",
    "false_matches": "False matches",
}
LOSS = "loss"
_AXES = {
    "mean_bytes": ("bytes", "Bytes sent"),
    "symbols": ("symbols", "Symbols sent"),
    "snr_db": ("snr", "SNR (dB)"),
    "airtime_s": ("airtime", "Airtime (s)"),
}
MARKERS = "osD^vP*X<>"
# One column of a paper, in inches, with type that needs no scaling.
_WIDTH, _HEIGHT, _LEGEND_ROW, _POINTS = 3.5, 2.5, 0.135, 8
_SHORT_LABEL, _MOST_TICKS = 22, 11
# A scheme of one size, this many times the others' largest, is drawn as a level.
_FAR = 8


class Chart(NamedTuple):
    """A figure, with a name for its files."""

    name: str
    metric: str
    figure: Figure


def file_names(texts: Iterable[str]) -> list[str]:
    """Turn each text into a name that any file system takes, and that none of the others has."""
    names: list[str] = []
    for text in texts:
        name = re.sub(r"[^\w.=-]+", "-", text)[:100].rstrip(".")
        taken = name.casefold() in map(str.casefold, names)
        names.append(f"{name}_{len(names)}" if taken else name)
    return names


def charts(rows: list[Row]) -> Iterator[Chart]:
    """Yield the charts that the rows have a spread for, top-1 first."""
    schemes = list(dict.fromkeys(row["scheme"] for row in rows))
    links = list(dict.fromkeys(row["link"] for row in rows))
    for metric in METRICS:
        for link, suffix in zip(links, file_names(links), strict=True):
            own = [row for row in rows if row["link"] == link and row[metric] is not None]
            swept = len({row["snr_db"] for row in own}) > 1
            for across, (word, _) in _AXES.items():
                if across == "snr_db" and not swept:
                    continue
                if across == "symbols" and len({r[across] for r in own if r["bytes"] is None}) < 2:
                    continue
                # Over a sweep, sizes are charted at its best SNR.
                best = max((row["snr_db"] for row in own), default=None) if swept else None
                shown = [
                    row
                    for row in own
                    if across == "snr_db" or (row[across] and best in (None, row["snr_db"]))
                ]
                # Beside a sweep, a chart of lone points would say nothing new.
                lone = swept and len({row["scheme"] for row in shown}) == len(shown)
                if shown and not (lone and across != "airtime_s"):
                    name = f"{metric}-{word}" + f"-{suffix}" * (len(links) > 1)
                    yield Chart(name, metric, _chart(shown, across, metric, schemes))


def training(results: list[Result]) -> Iterator[Chart]:
    """Yield the loss in the last stage of training, of each scheme's first model."""
    curves = {r.row["scheme"]: r.losses for r in reversed(results) if r.losses}
    if curves:
        figure = Figure((7, 3.8), layout="constrained")
        axes = figure.subplots()
        for scheme, losses in reversed(curves.items()):
            stage = max(losses)
            label = f"{scheme}: {stage}".replace("$", r"\$")
            axes.plot(range(1, len(losses[stage]) + 1), losses[stage], ".-", label=label)
        axes.set(xlabel="Epoch", ylabel="Loss", yscale="log")
        axes.grid(alpha=0.3)
        figure.legend(loc="outside lower center", fontsize=7)
        yield Chart(f"{LOSS}-epochs", LOSS, figure)


def _chart(rows: list[Row], across: str, metric: str, schemes: list[str]) -> Figure:
    lines: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: (schemes.index(row["scheme"]), row[across])):
        sized = across == "snr_db" and (row["budget"] or row["bytes"] is None)
        lines[row["scheme"], size_of(row) if sized else ""].append(row)
    figure = Figure(layout="constrained")
    axes, drawn = figure.subplots(), []
    sized_up_to = max((row[across] for row in rows if row["budget"]), default=math.inf)
    for (scheme, budget), line in lines.items():
        place = schemes.index(scheme)
        x, y, low, high = (
            [row[n] for row in line] for n in (across, metric, f"{metric}_low", f"{metric}_high")
        )
        budgets = [other for name, other in reversed(lines) if name == scheme]
        style = ("-", "--", ":", "-.")[(budgets.index(budget) + place // 10) % 4]
        label = scheme.replace("$", r"\$") + (f", {budget}" if budget else "")
        if across != "snr_db" and len(x) == 1 and x[0] > _FAR * sized_up_to:
            label += f", {size_of(line[0])}"
            axes.axhline(y[0], color=f"C{place}", linestyle="--", linewidth=1, label=label)
            continue
        drawn += x
        axes.plot(
            x,
            y,
            style,
            marker=MARKERS[place % 10],
            color=f"C{place}",
            markersize=3,
            linewidth=1.2,
            label=label,
        )
        axes.vlines(x, low, high, f"C{place}", alpha=0.5, linewidth=1)
    if across != "snr_db":
        axes.set_xscale("log")
        wide = max(drawn) > 100 * min(drawn)
        axes.xaxis.set_major_locator(LogLocator(subs=(1,) if wide else (1, 2, 5)))
        axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
        axes.xaxis.set_minor_formatter(NullFormatter())
    elif len(set(drawn)) <= _MOST_TICKS:
        axes.set_xticks(sorted(set(drawn)))
    title = f"over {rows[0]['link']}" if across == "snr_db" else where(rows[0])
    axes.set_title(title[0].upper() + title[1:], fontsize=_POINTS, parse_math=False, wrap=True)
    axes.set_xlabel(_AXES[across][1], fontsize=_POINTS)
    axes.set_ylabel(METRICS[metric].format(k=rows[0]["k"]), fontsize=_POINTS)
    axes.tick_params(labelsize=_POINTS)
    axes.set_ylim(0, None if metric in ("false_matches", "p_at_k") else 1.02)
    axes.grid(alpha=0.3)
    handles, labels = axes.get_legend_handles_labels()
    columns = 2 if max(map(len, labels)) <= _SHORT_LABEL else 1
    labels = ["\n".join(textwrap.wrap(label, 2 * _SHORT_LABEL + 8)) for label in labels]
    figure.legend(
        handles,
        labels,
        loc="outside lower center",
        fontsize=_POINTS - 1,
        ncols=columns,
        frameon=False,
    )
    legend_rows = math.ceil(sum(1 + label.count("\n") for label in labels) / columns)
    figure.set_size_inches(_WIDTH, _HEIGHT + _LEGEND_ROW * legend_rows)
    return figure
