"""`airglance refit`."""

from typing import Annotated

import typer

import airglance
from airglance.cli.options import BackboneFile, IndexFile, Json
from airglance.cli.output import progress_bars, say


def run(
    path: IndexFile,
    scheme: Annotated[
        str | None, typer.Option(metavar="SPEC", help="The newest kit's by default.")
    ] = None,
    backbone: BackboneFile = None,
    as_json: Json = False,
) -> None:
    """Fit a new kit on today's gallery. The old kits keep working."""
    with airglance.Index.open(path) as index, progress_bars() as progress:
        kit = index.refit(scheme, backbone=backbone, progress=progress)
    say(as_json, {"kit": kit}, f"{path}: new kit {kit}; write it with `airglance kit`")
