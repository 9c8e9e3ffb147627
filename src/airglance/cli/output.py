"""What commands print: results on standard output, notes and progress on standard error."""

import json
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from airglance.core.errors import PhotoError

if TYPE_CHECKING:
    from airglance.core.work import Progress
    from airglance.index.index import Info
    from airglance.index.intake import Summary
    from airglance.links.contract import Cost


def say(as_json: bool, fields: Mapping[str, Any], *lines: str) -> None:
    """Print one result."""
    print(json.dumps(fields) if as_json else "\n".join(map(_plain, lines)), flush=True)


def complain(text: str) -> None:
    """Print one line on standard error."""
    print(f"airglance: {_plain(text)}", file=sys.stderr)


def count(number: int, noun: str) -> str:
    """Write `1 photo` or `2 photos`."""
    return f"{number} {noun}{'' if number == 1 else 's'}"


def say_summary(as_json: bool, summary: "Summary", info: "Info") -> None:
    """Print what became of the files of `index` or `add`."""
    counts = {
        "already there": summary.already_there,
        "broken or blank, skipped": len(summary.broken),
        "stored under another label, skipped": len(summary.conflicts),
        "given a numbered label": len(summary.renamed),
        "not photos, passed over": summary.passed_over,
    }
    rest = "".join(f"; {number} {what}" for what, number in counts.items() if number)
    now = f"It now has {count(info.photos, 'photo')} of {count(info.labels, 'label')}."
    say(
        as_json, asdict(summary), f"{info.path}: {count(summary.added, 'photo')} added{rest}. {now}"
    )


def cost_line(cost: "Cost") -> str:
    """Say what a message cost, in the measures that its link has."""
    parts = [count(cost.packets, "packet")]
    parts += [count(cost.symbols, "symbol")] * bool(cost.symbols)
    parts += [f"{1000 * cost.airtime_s:,.1f} ms on air"] * bool(cost.airtime_s)
    parts += [count(cost.credits, "credit")] * bool(cost.credits)
    parts += [f"{cost.busy_s:,.1f} s until the next"] * (cost.busy_s > cost.airtime_s)
    return ", ".join(parts)


def calibration_line(info: "Info") -> str:
    """Say how an index is calibrated."""
    return (
        f"false-match rate {info.false_match_rate:g}; confidence assumes {info.stranger_share:.0%} "
        f"strangers; calibrated on the gallery and {info.calibration_queries} of your queries"
    )


def for_each_photo(photos: Sequence[Path], work: Callable[[Path], None]) -> None:
    """Go on past a bad photo, and fail at the end."""
    failed = False
    for photo in photos:
        try:
            work(photo)
        except PhotoError as error:
            complain(str(error))
            failed = True
    if failed:
        raise typer.Exit(1)


@contextmanager
def progress_bars(*, lines: bool = True) -> Iterator["Progress"]:
    """Show a bar for each task on a terminal; elsewhere, a few `lines` for each long one."""
    if not sys.stderr.isatty():
        yield _progress_line if lines else lambda *_: None
        return
    from rich import progress
    from rich.console import Console

    columns = (*progress.Progress.get_default_columns(), progress.MofNCompleteColumn())
    tasks: dict[str, progress.TaskID] = {}
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bars:

        def report(task: str, done: int, total: int) -> None:
            if task not in tasks:
                tasks[task] = bars.add_task(task)
            bars.update(tasks[task], completed=done, total=total)

        yield report


def _progress_line(task: str, done: int, total: int) -> None:
    if done and done % max(total // 1000 * 100, 100) == 0:
        print(f"{task}: {done} of {total}", file=sys.stderr)


def _plain(text: str) -> str:
    """Show control characters in names as escapes, so that none can drive the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda c: ascii(c[0])[1:-1], text)
