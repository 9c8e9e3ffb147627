"""`airglance encode`."""

from pathlib import Path
from typing import Annotated

import typer

import airglance
from airglance.cli.messages import as_text, in_symbols, size_fields, why_empty
from airglance.cli.options import BoxText, Json, Symbols, parse_box
from airglance.cli.output import complain, for_each_photo, say
from airglance.core.errors import PhotoError
from airglance.core.messages import DEFAULT_BYTES


def run(
    kit: Annotated[Path, typer.Argument(help="The kit file.")],
    photos: Annotated[list[Path], typer.Argument(help="Photos to encode.")],
    max_bytes: Annotated[
        int | None, typer.Option("--bytes", min=1, help=f"The most bytes to send: {DEFAULT_BYTES}.")
    ] = None,
    symbols: Symbols = None,
    box: BoxText = None,
    as_json: Json = False,
) -> None:
    """Turn photos into messages, one line each: bytes in hex, or complex symbols."""
    camera = airglance.Camera.load(kit)
    analog = in_symbols(camera, max_bytes, symbols, bare=False)

    def encode(photo: Path) -> None:
        try:
            message = (
                camera.encode_symbols(photo, symbols, parse_box(box))
                if analog
                else camera.encode(photo, max_bytes or DEFAULT_BYTES, parse_box(box))
            )
        except PhotoError:
            if len(photos) > 1 and not as_json:
                print()  # The lines stay in step with the photos.
            raise
        size, text = size_fields(message)[0], as_text(message)
        if not text:
            complain(f"{photo}: no message: {why_empty(photo, parse_box(box), min(size))}")
        say(as_json, {"photo": str(photo), "kit": camera.kit_id, **size, "message": text}, text)

    for_each_photo(photos, encode)
