"""Draw the README's chart of top-1 against bytes, from the measured table in docs/schemes.md.

It has no background, and its colours read on both a light and a dark page.
"""

import argparse
import json
from itertools import takewhile
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
GREY = "#7a828c"
# Each row's colour and marker, and where its name starts, in bytes and top-1.
STYLES = {
    "glance": ("#2f81f7", "o", (4.3, 0.86)),
    "ITQ on glance's embedding": ("#1f9d8f", "s", (19, 0.89)),
    "RaBitQ on DINOv2's class token": ("#a371f7", "D", (8.5, 0.53)),
    "Vocabulary tree": ("#d1701c", "^", (66, 0.725)),
    "AVIF thumbnail": ("#db5a8f", "v", (300, 0.825)),
}


def measured() -> dict[str, list[list[float]]]:
    """Return each row's points, as bytes and top-1."""
    lines = (DOCS / "schemes.md").read_text().splitlines()
    start = next(n for n, line in enumerate(lines) if line.startswith("| Bytes for a top-1 of"))
    table = takewhile(bool, lines[start:])
    head, _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in table)
    return {
        name.replace("`", ""): [
            [float(size), float(top1)]
            for size, top1 in zip(sizes, head[2:], strict=True)
            if size != "-"
        ]
        for name, _, *sizes in rows
    }


def draw(curves: dict[str, list[list[float]]]) -> Figure:
    figure = Figure((7, 3), layout="constrained")
    axes = figure.subplots()
    for name, points in curves.items():
        if points:
            colour, marker, place = STYLES[name]
            ours = name == "glance"
            axes.plot(
                *zip(*points, strict=True), color=colour, marker=marker, lw=3 if ours else 1.5
            )
            axes.text(*place, name, color=colour, weight="bold", size=13 if ours else 9.5)
    below = " and ".join(name for name, points in curves.items() if not points)
    axes.text(1150, 0.452, f"{below} stays under 0.5", ha="right", size=9, color=GREY)
    axes.set(xscale="log", xlim=(1.9, 1200), ylim=(0.44, 0.96))
    axes.set_xlabel("Bytes sent for a photo", color=GREY)
    axes.set_ylabel("Top-1 accuracy", color=GREY)
    sizes = (3, 10, 30, 100, 300, 1000)
    axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
    axes.tick_params(which="both", colors=GREY, length=0)
    axes.grid(color=GREY, alpha=0.25)
    axes.spines[:].set_visible(False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=DOCS / "top1-bytes.svg")
    output, curves = parser.parse_args().output, measured()
    # The file carries its points, so that a test can hold it to the table.
    notes = {"Date": None, "Creator": None, "Description": json.dumps(curves)}
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "airglance"}):
        draw(curves).savefig(output, transparent=True, metadata=notes)


if __name__ == "__main__":
    main()
