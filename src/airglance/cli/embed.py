"""`airglance embed`."""

from pathlib import Path
from typing import Annotated

import typer

from airglance.cli import options
from airglance.cli.output import progress_bars, say


def run(
    dataset: Annotated[Path, typer.Argument(help="A set of photos, as for compare.")],
    output: Annotated[Path, typer.Option("-o", "--output", help="The .npz file to write.")],
    backbone: options.BackboneFile = None,
    cluster: options.Cluster = None,
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Save a data set as frozen features, on which training and sweeps are quick."""
    from airglance.study.frozen import embed

    with options.placed(cluster, device), progress_bars() as progress:
        counts = embed(dataset, output, backbone=backbone, overwrite=overwrite, progress=progress)
    parts = ", ".join(f"{count} in {part}" for part, count in counts.items())
    say(as_json, {"path": str(output), **counts}, f"{output}: {parts}")
