"""`airglance index`."""

from pathlib import Path
from typing import Annotated

import typer

import airglance
from airglance.cli.options import BackboneFile, Cluster, Device, Json, Overwrite, placed
from airglance.cli.output import progress_bars, say_summary


def run(
    photos: Annotated[Path, typer.Argument(help="A folder. Its folders' names are the labels.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The index file to make.")],
    scheme: Annotated[str, typer.Option(metavar="SPEC", help="Such as glance:views=0.")] = "glance",
    backbone: BackboneFile = None,
    cluster: Cluster = None,
    device: Device = "auto",
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Index a folder of photos. If it is stopped, run it again to carry on."""
    with placed(cluster, device), progress_bars() as progress:
        index = airglance.Index.build(
            photos, output, scheme, backbone=backbone, overwrite=overwrite, progress=progress
        )
    with index:
        say_summary(as_json, index.summary, index.info())
