"""`airglance encode`."""

from pathlib import Path
from typing import Annotated

import typer

import airglance
from airglance.cli.options import BoxText, Bytes, Json, parse_box
from airglance.cli.output import complain, for_each_photo, say
from airglance.core.errors import PhotoError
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
        try:
            message = camera.encode(photo, max_bytes, parse_box(box))
        except PhotoError:
            if len(photos) > 1 and not as_json:
                print()  # The lines stay in step with the photos.
            raise
        if not message:
            complain(f"{photo} is blank or tiny, or the kit needs more bytes: no message")
        fields = {"photo": str(photo), "kit": camera.kit_id, "bytes": len(message)}
        say(as_json, {**fields, "message": message.hex()}, message.hex())

    for_each_photo(photos, encode)
