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
    return plan.model_dump(mode="json", exclude={"link", "send", "restore", "task"}) | {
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
    page = pages.page(
        "offloading/report.html.jinja", label=label, state=state, duration=duration, **values
    )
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
            if clean.get(metric) is not None:
                axes.axhline(clean[metric], color="black", linewidth=0.8, label="no link")
            axes.set(xlabel=_AXES[key], ylabel=title)
            axes.set_title(f"Over {state(rows[0] | {key: None})}{ratio}", fontsize=10)
            axes.grid(alpha=0.3)
            figure.legend(loc="outside lower center", fontsize=7, ncols=3)
            yield f"{metric}-{key}", figure


def _strip(frames: list[Frame]) -> list[dict[str, Any]]:
    """Return a line for each photo and sender, at the first state of the link and the last."""
    states = list(dict.fromkeys(state(frame.row) for frame in frames))
    lines: dict[tuple[str, ...], list[Frame]] = defaultdict(list)
    for frame in frames:
        if (own := state(frame.row)) in (states[0], states[-1]):
            lines[frame.row["photo"], own, frame.row["sender"]].append(frame)
    return [
        {
            "title": ": ".join(names),
            "sent": pages.inline(line[0].sent, "jpeg"),
            "received": any(frame.row["restorer"] != "none" for frame in line)
            and pages.inline(line[0].received, "jpeg"),
            "found": line[0].found,
            "restored": [(frame.row, pages.inline(frame.restored, "jpeg")) for frame in line],
        }
        for names, line in lines.items()
    ]
