"""`airglance add`."""

from pathlib import Path
from typing import Annotated

import typer

import airglance
from airglance.cli.options import Cluster, Device, IndexFile, Json, placed
from airglance.cli.output import progress_bars, say_summary


def run(
    path: IndexFile,
    photos: Annotated[list[Path], typer.Argument(help="Folders of photos, or single photos.")],
    label: Annotated[str | None, typer.Option(help="One label for all of them.")] = None,
    cluster: Cluster = None,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Add photos. Kits in the field stay valid."""
    with airglance.Index.open(path) as index:
        with placed(cluster, device), progress_bars() as progress:
            index.add(list(photos), label, progress=progress)
        say_summary(as_json, index.summary, index.info())
