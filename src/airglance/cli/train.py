"""`airglance train`."""

import os
import re
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from airglance.cli import options
from airglance.cli.output import progress_bars, say


def run(
    spec: Annotated[
        str,
        typer.Argument(
            metavar="WHAT",
            help="backbone, digital, jscc-ae, jscc-fc, restorer or segmenter[:key=value,...]",
        ),
    ],
    dataset: Annotated[Path, typer.Argument(help="A folder of photos, or a set as for compare.")],
    output: Annotated[Path, typer.Option("-o", "--output", help="The file to write.")],
    backbone: Annotated[
        Path | None,
        typer.Option(help="What gives the frozen features, or what a network= starts from."),
    ] = None,
    link: Annotated[
        str | None, typer.Option(metavar="SPEC", help="Whose errors a restorer learns: nr.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Of the weights, batches and noise.")] = 0,
    device: options.Device = "auto",
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the output, and another job's checkpoint.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Train a network. If it is stopped, run it again to carry on."""
    # OpenMP's threads wait by spinning, which on a busy machine costs twenty times the work.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    from airglance.study.learning import train

    with options.placed(device=device), progress_bars() as progress:
        made = train(
            spec,
            dataset,
            output,
            backbone=backbone,
            link=link,
            seed=seed,
            overwrite=overwrite,
            progress=progress,
        )
    name, _, settings = made.spec.partition(":")
    network = re.sub(r"network=|(-v\d)?,.*", "", settings)
    use = {
        "backbone": f"--backbone {output}",
        "restorer": f"--send raw --restore {network}:model={output}",
        "segmenter": f"--task segment:model={output}",
    }.get(name, f"--scheme {name}:model={output}")
    identities = f" of {made.identities} identities" * bool(made.identities)
    say(
        as_json,
        asdict(made),
        f"{output}: trained on {made.examples} examples{identities}",
        *(
            f"  {name}: loss {own[0]:.3f}" + f" to {own[-1]:.3f}" * (len(own) > 1)
            for name, own in made.losses.items()
        ),
        f"Use it with {use}",
    )
