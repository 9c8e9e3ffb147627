"""`airglance backup`."""

from pathlib import Path
from typing import Annotated

import typer

from airglance.cli.options import IndexFile, Json, Overwrite
from airglance.cli.output import say


def run(
    path: IndexFile,
    output: Annotated[Path, typer.Option("--output", "-o", help="The copy, or a folder for it.")],
    replica: Annotated[
        bool, typer.Option("--replica", help="The index alone, read-only, for another server.")
    ] = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Copy an index and its sightings, even while they are served or changed."""
    from airglance.server.backup import backup

    files = [str(file) for file in backup(path, output, overwrite=overwrite, replica=replica)]
    say(as_json, {"files": files}, f"Wrote {' and '.join(files)}")
