"""`airglance remove`."""

from typing import Annotated

import typer

import airglance
from airglance.cli.options import IndexFile, Json
from airglance.cli.output import count, progress_bars, say
from airglance.core.errors import SettingsError


def run(
    path: IndexFile,
    labels: Annotated[list[str] | None, typer.Argument(help="Labels to remove whole.")] = None,
    photo: Annotated[int | None, typer.Option(metavar="ID", help="One photo to remove.")] = None,
    as_json: Json = False,
) -> None:
    """Remove labels, or one photo. Kits in the field stay valid."""
    if not labels and photo is None:
        raise SettingsError("give a label to remove, or --photo ID")
    with airglance.Index.open(path) as index, progress_bars() as progress:
        removed = index.remove(*labels or [], photo=photo, progress=progress)
    say(as_json, {"removed": removed}, f"{path}: {count(removed, 'photo')} removed")
