"""`airglance calibrate`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import airglance
from airglance.cli.options import FalseMatchRate, IndexFile, Json
from airglance.cli.output import calibration_line, progress_bars, say


def run(
    path: IndexFile,
    queries: Annotated[
        Path | None, typer.Argument(help="Real queries, in a folder for each label.")
    ] = None,
    strangers: Annotated[
        Path | None, typer.Option(help="Photos of things that are not in the gallery.")
    ] = None,
    false_match_rate: FalseMatchRate = None,
    stranger_share: Annotated[
        float | None, typer.Option(help="The share of strangers that confidence assumes.")
    ] = None,
    forget: Annotated[
        bool, typer.Option("--forget", help="Drop the queries given before.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Move the false-match rate, or calibrate on your own queries."""
    with airglance.Index.open(path) as index, progress_bars() as progress:
        index.calibrate(
            queries,
            strangers=strangers,
            false_match_rate=false_match_rate,
            stranger_share=stranger_share,
            forget=forget,
            progress=progress,
        )
        info = index.info()
    say(as_json, asdict(info), f"{path}: {calibration_line(info)}")
