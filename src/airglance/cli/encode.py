"""`airglance encode`."""

from pathlib import Path
from typing import Annotated

import typer

import airglance
from airglance.cli.options import BoxText, Bytes, Json, parse_box
from airglance.cli.output import complain, for_each_photo, say
from airglance.core.messages import DEFAULT_BYTES


def run(
    kit: Annotated[Path, typer.Argument(help="The kit file.")],
    photos: Annotated[list[Path], typer.Argument(help="Photos to encode.")],
    max_bytes: Bytes = DEFAULT_BYTES,
    box: BoxText = None,
    as_json: Json = False,
) -> None:
    """Turn photos into messages, one line of hex each."""
    camera = airglance.Camera.load(kit)

    def encode(photo: Path) -> None:
        message = camera.encode(photo, max_bytes, parse_box(box))
        if not message:
            complain(f"{photo} is blank or too small, so its message is empty")
        fields = {"photo": str(photo), "kit": camera.kit_id, "bytes": len(message)}
        say(as_json, {**fields, "message": message.hex()}, message.hex())

    for_each_photo(photos, encode)
