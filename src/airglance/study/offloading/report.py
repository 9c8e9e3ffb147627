"""An offloading study's report: the paper's tables III to VI, curves, and a strip of pictures."""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from airglance.study import pages
from airglance.study.asking import Row
from airglance.study.charts import MARKERS
from airglance.study.offloading import intervals
from airglance.study.offloading.outcomes import Column
from airglance.study.offloading.plan import Offloading

_METRICS = {
    "psnr_db": "PSNR (dB)",
    "ssim": "SSIM",
    "ms_ssim": "MS-SSIM",
    "iou": "IoU",
    "map50": "mAP@.5",
    "map": "mAP@.5:.95",
}
_AXES = {"snr_db": "SNR (dB)", "doppler_hz": "Doppler shift (Hz)"}
_UNITS = (3600, "h"), (60, "min"), (1, "s"), (0.001, "ms")


class Frame(NamedTuple):
    """One photo's pictures for the strip, as small JPEGs."""

    row: Row
    found: list[str]
    """On the sent picture."""
    sent: bytes
    received: bytes
    restored: bytes


def spelt(plan: Offloading) -> Row:
    """Return the study's settings, and the link's first state as each sender uses it."""
    first = [way for way in plan.ways if way.link is plan.ways[0].link]
    omitted = {"link", "send", "restore", "task", *["repeats"] * (plan.repeats == 1)}
    return plan.model_dump(mode="json", exclude=omitted) | {
        "photos": str(plan.photos.absolute()),
        "task": plan.opened_task.spec,
        "link": plan.link if isinstance(plan.link, str) else plan.link.spec,
        "first_states": {way.sender.spec: way.sender.over(way.link).link.spec for way in first},
        "restorers": list(dict.fromkeys(own.spec for way in first for own in way.restorers)),
    }


def label(row: Row) -> str:
    """Name a row's sender and restorer."""
    return str(row["sender"] + f" + {row['restorer']}" * (row["restorer"] != "none"))


def duration(seconds: float) -> str:
    """Write a time in the unit that suits it."""
    size, unit = next(pair for pair in _UNITS if seconds >= 2 * pair[0] or pair[1] == "ms")
    return f"{seconds / size:,.1f} {unit}"


def state(row: Row) -> str:
    """Name a row's link, with its SNR and Doppler shift."""
    units = {"snr_db": "dB", "doppler_hz": "Hz"}
    parts = (f"{row[key]:g} {unit}" for key, unit in units.items() if row[key] is not None)
    return ", ".join((row["link"], *parts))


def coding(row: Row) -> str:
    """Name how the uplink coded a row's pictures; nothing on any other link."""
    if row["least_mcs"] != row["most_mcs"]:
        return f"MCS {row['least_mcs']} to {row['most_mcs']}"
    if not row["modulation"]:
        return ""
    scheme = f"{row['modulation'].upper()} {1024 * row['code_rate']:.4g}/1024"
    return scheme if row["mcs"] is None else f"MCS {row['mcs']}, {scheme}"


def caution(row: Row) -> str:
    """Say so if the photos are too few."""
    if not intervals.too_few(row):
        return ""
    return (
        "Too few photos to tell senders or states from luck: one deep fade can move PSNR by 10 dB, "
        "and the intervals miss those that no photo met. "
        f"Add photos, or --repeats {-(-intervals.ENOUGH // row['photos'])} or more."
    )


def write(
    folder: Path, plan: Row, columns: list[Column], rows: list[Row], clean: Row, strip: list[Frame]
) -> None:
    """Write the page, with the results and figures beside it."""
    metrics = {k: title for k, title in _METRICS.items() if any(r[k] is not None for r in rows)}
    sweeps = {
        key: own
        for key in _AXES
        if (own := [row for row, c in zip(rows, columns, strict=True) if key in c.sweeps])
    }
    ratio = f", at {plan['symbols_a_pixel']:g} symbols a pixel" if plan["symbols_a_pixel"] else ""
    charts = [
        {"name": name, "uri": pages.saved(figure, folder / "figures" / name)}
        for name, figure in _charts(sweeps, metrics, clean, ratio)
    ]
    lines = "".join(json.dumps(row) + "\n" for column in columns for row in column.rows)
    pages.write(folder / "photos.jsonl", lines.encode())
    pages.write(folder / "results.csv", pages.as_csv(rows))
    values = {"plan": plan, "rows": rows, "clean": clean, "metrics": metrics, "charts": charts}
    values |= {"tables": [_table(key, own) for key, own in sweeps.items()], "strip": _strip(strip)}
    words: Row = {"label": label, "state": state, "duration": duration, "coding": coding}
    words |= {"caution": caution, "leads": intervals.leads, "inline": pages.inline}
    page = pages.page("offloading/report.html.jinja", **words, **values)
    pages.write(folder / "report.html", page)


def _table(key: str, rows: list[Row]) -> dict[str, Any]:
    points: dict[float, list[Row]] = defaultdict(list)
    for row in rows:
        points[row[key]].append(row)
    return {
        "key": key,
        "title": _AXES[key],
        "at": state(rows[0] | {key: None}),
        "points": dict(sorted(points.items())),
    }


def _charts(
    sweeps: dict[str, list[Row]], metrics: dict[str, str], clean: Row, ratio: str
) -> Iterator[tuple[str, Figure]]:
    for key, rows in sweeps.items():
        lines: dict[str, list[Row]] = defaultdict(list)
        for row in sorted(rows, key=lambda row: row[key]):
            lines[label(row)].append(row)
        for metric, title in metrics.items():
            figure = Figure((7, 3.8), layout="constrained")
            axes = figure.subplots()
            for place, (name, line) in enumerate(lines.items()):
                points = [row[key] for row in line], [row[metric] for row in line]
                style: dict[str, Any] = {
                    "marker": MARKERS[place % 10],
                    "linestyle": "-:"[place // 10 % 2],
                }
                axes.plot(*points, markersize=4, label=name.replace("$", r"\$"), **style)
                for row in line:
                    if (low := row[f"{metric}_low"]) is not None:
                        axes.vlines(row[key], low, row[f"{metric}_high"], f"C{place}", alpha=0.5)
            if clean.get(metric) is not None:
                axes.axhline(clean[metric], color="black", linewidth=0.8, label="no link")
            axes.set(xlabel=_AXES[key], ylabel=title)
            axes.set_title(f"Over {state(rows[0] | {key: None})}{ratio}", fontsize=10)
            axes.grid(alpha=0.3)
            figure.legend(loc="outside lower center", fontsize=7, ncols=3)
            yield f"{metric}-{key}", figure


def _strip(frames: list[Frame]) -> list[dict[str, Any]]:
    """Return a line for each photo and sender, with its frames at each state of the link."""
    lines: dict[tuple[str, str], dict[str, list[Frame]]] = defaultdict(lambda: defaultdict(list))
    for frame in frames:
        lines[frame.row["photo"], frame.row["sender"]][state(frame.row)].append(frame)
    return [
        {"title": ": ".join(names), "first": next(iter(states.values()))[0], "states": states}
        for names, states in lines.items()
    ]
