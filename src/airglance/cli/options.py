"""Arguments and options that several commands share."""

from decimal import Decimal
from pathlib import Path
from typing import Annotated

import typer

from airglance.core.errors import SettingsError

IndexFile = Annotated[Path, typer.Argument(metavar="INDEX", help="The index file.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the output if it exists.")]
KitId = Annotated[str | None, typer.Option("--kit", metavar="ID", help="One of the index's kits.")]
Bytes = Annotated[int, typer.Option("--bytes", min=1, help="The most bytes to send.")]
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
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same luck on a link.")]
FalseMatchRate = Annotated[
    float | None, typer.Option(help="The most of the strangers to name, such as 0.01.")
]

_MOST_POINTS = 1000


def parse_snrs(text: str) -> list[float]:
    """Read `--snr-db`: values, or FIRST:LAST:STEP with the last included, parted by commas."""
    values: list[float] = []
    for part in text.split(","):
        try:
            first, *rest = (Decimal(number) for number in part.split(":"))
            last, step = [*rest, Decimal(1)][:2] if rest else (first, Decimal(1))
            count = int((last - first) / step + 1) if len(rest) < 3 else 0
        except (ArithmeticError, ValueError):
            count = 0
        if count < 1:
            raise SettingsError(
                f"--snr-db is 15, or 0,5,15, or 0:20:2 (in steps of 2), not {text!r}"
            )
        if len(values) + count > _MOST_POINTS:
            raise SettingsError(
                f"--snr-db {text} has over {_MOST_POINTS} values: take longer steps"
            )
        values += [float(first + n * step) for n in range(count)]
    return values


def parse_box(text: str | None) -> list[float] | None:
    """Read the value of `--box`."""
    try:
        return None if text is None else [float(edge) for edge in text.replace(",", " ").split()]
    except ValueError:
        raise SettingsError(f"--box is LEFT,TOP,RIGHT,BOTTOM in pixels, not {text!r}") from None
