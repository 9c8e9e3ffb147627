"""The results as tables: one for each job."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from rich.table import Table

INTERFACES = ("library", "shell", "server", "peer")
_HEADER = ("Work", "Library", "Shell", "Server", "Peer", "Peer over ours", "Note")


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}" if value >= 1 else f"{value:.2f}"


def _cells(result: dict[str, Any]) -> list[str]:
    """A time is wall and CPU. The shell's and the server's have their ratio to the library's."""
    library, peer, times = result["library"], result["peer"], []
    for name in INTERFACES:
        text = ""
        if own := result[name]:
            scale, unit = (1, "s") if own["wall_s"] >= 1 else (1000, "ms")
            text = f"{_number(scale * own['wall_s'])} / {_number(scale * own['cpu_s'])} {unit}"
            if name in ("shell", "server") and library and library["wall_s"] >= 1e-5:
                text += f" ({_number(own['wall_s'] / library['wall_s'])}x)"
        times.append(text)
    ratio = peer and _number(peer["wall_s"] / (library or result["shell"])["wall_s"])
    beside = f"{ratio}x: {result['peer_name']}" if peer else ""
    return [result["work"], *times, beside, result["note"]]


def _tables(results: Sequence[dict[str, Any]]) -> list[list[Sequence[str]]]:
    """Return each job's header and rows, without the columns that are empty."""
    tables = []
    for job, own in groupby(results, lambda result: result["job"]):
        rows = [[job.capitalize(), *_HEADER], *([f"`{r['name']}`", *_cells(r)] for r in own)]
        columns = (column for column in zip(*rows, strict=True) if any(column[1:]))
        tables.append(list(zip(*columns, strict=True)))
    return tables


def markdown(results: Sequence[dict[str, Any]]) -> str:
    """Write them for a page of the manual."""
    return "\n".join(
        "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))
        for header, *rows in _tables(results)
    )


def for_terminal(results: Sequence[dict[str, Any]]) -> list[Table]:
    """Lay them out for Rich."""
    tables = []
    for header, *rows in _tables(results):
        tables.append(Table(*header, box=None))
        for row in rows:
            tables[-1].add_row(*(cell.replace("`", "") for cell in row))
    return tables
