"""`airglance retire`."""

from typing import Annotated

import typer

import airglance
from airglance.cli.options import IndexFile, Json
from airglance.cli.output import say


def run(
    path: IndexFile,
    kit: Annotated[str, typer.Argument(help="The kit's id, as `info` lists it.")],
    as_json: Json = False,
) -> None:
    """Delete a kit that no camera holds any more."""
    with airglance.Index.open(path) as index:
        index.retire(kit)
    say(as_json, {"retired": kit}, f"{path}: kit {kit} retired")
