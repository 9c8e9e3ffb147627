"""`airglance kit`."""

from pathlib import Path
from typing import Annotated

import typer

import airglance
from airglance.cli.options import IndexFile, Json, KitId, Overwrite
from airglance.cli.output import say


def run(
    path: IndexFile,
    output: Annotated[Path, typer.Option("--output", "-o", help="The kit file to make.")],
    kit: KitId = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write the one file that a camera needs; the newest kit by default."""
    with airglance.Index.open(path) as index:
        kit = index.export_kit(output, kit=kit, overwrite=overwrite)
    say(as_json, {"kit": kit, "path": str(output)}, f"{output}: kit {kit}")
