"""Arguments and options that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import airglance
from airglance.core.errors import SettingsError

if TYPE_CHECKING:
    from airglance.links.contract import Link

IndexFile = Annotated[Path, typer.Argument(metavar="INDEX", help="The index file.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the output if it exists.")]
KitId = Annotated[str | None, typer.Option("--kit", metavar="ID", help="One of the index's kits.")]
Symbols = Annotated[
    int | None, typer.Option(min=1, help="Send at most this many channel symbols, and no bytes.")
]
BackboneFile = Annotated[
    Path | None,
    typer.Option("--backbone", help="An ONNX file, or a folder with DINOv2's model.safetensors."),
]
BoxText = Annotated[
    str | None,
    typer.Option(
        "--box", metavar="LEFT,TOP,RIGHT,BOTTOM", help="Where the subject is, in upright pixels."
    ),
]
Sizes = Annotated[
    list[str] | None,
    typer.Option("--bytes", metavar="N,N...", help="Sizes of message, frame headers included."),
]
Snrs = Annotated[
    str | None, typer.Option("--snr-db", metavar="FIRST:LAST:STEP", help="Or values, with commas.")
]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same luck on a link.")]
FalseMatchRate = Annotated[
    float | None, typer.Option(help="The most of the strangers to name, such as 0.01.")
]
Cluster = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="A Dask scheduler to run on: tcp://10.0.0.5:8786."),
]
Device = Annotated[
    str, typer.Option(metavar="NAME", help="auto, cpu, cuda or cuda:N. auto takes a GPU if any.")
]


@contextmanager
def placed(cluster: str | None = None, device: str = "auto") -> Iterator[None]:
    """Run the block where `--cluster` and `--device` say."""
    import logging

    # It would add a traceback to our one line on a scheduler that has gone.
    logging.getLogger("distributed.client").disabled = True
    with airglance.device(device), nullcontext() if cluster is None else airglance.cluster(cluster):
        yield


def parse_box(text: str | None) -> list[float] | None:
    """Read the value of `--box`."""
    try:
        return None if text is None else [float(edge) for edge in text.replace(",", " ").split()]
    except ValueError:
        raise SettingsError(f"--box is LEFT,TOP,RIGHT,BOTTOM in pixels, not {text!r}") from None


def room(link: "Link", budget: int) -> int:
    """Return the longest message within `--bytes`. Refuse a budget that holds none."""
    if not (size := link.room(budget)):
        raise SettingsError("--bytes 1 is all frame header; the nearest valid one is 2")
    return size
