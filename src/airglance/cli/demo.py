"""`airglance demo`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from airglance.cli.options import Json
from airglance.cli.output import progress_bars, say


def run(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A new folder; airglance-demo by default.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Index some sample photos, ask about them from new viewpoints, and draw the result."""
    from airglance.study.demo import run_demo

    with progress_bars() as progress:
        picture, trials = run_demo(output, progress)
    for trial in trials:
        for size, answer in trial.answers.items():
            fields = {"photo": str(trial.query), "truth": trial.truth, "bytes": size}
            line = f"{trial.query.stem:<20}{size:4} B  {trial.verdict(size):<30}"
            say(as_json, {**fields, **asdict(answer)}, f"{line}confidence {answer.confidence:.2f}")
    say(as_json, {"picture": str(picture)}, f"The queries and their matches: {picture}")
