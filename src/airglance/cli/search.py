"""`airglance search`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import airglance
from airglance.cli import options
from airglance.cli.output import for_each_photo, say
from airglance.core.errors import MessageError, SettingsError
from airglance.core.messages import DEFAULT_BYTES


def run(
    path: options.IndexFile,
    photos: Annotated[list[Path] | None, typer.Argument(help="Photos to ask about.")] = None,
    message: Annotated[str | None, typer.Option(metavar="HEX", help="A camera's message.")] = None,
    max_bytes: Annotated[
        int | None,
        typer.Option("--bytes", min=1, help=f"Bytes to use: {DEFAULT_BYTES}, or all of --message."),
    ] = None,
    box: options.BoxText = None,
    kit: options.KitId = None,
    top: Annotated[int, typer.Option(min=1, help="How many labels to list.")] = 5,
    false_match_rate: options.FalseMatchRate = None,
    as_json: options.Json = False,
) -> None:
    """Say which item is in each photo, or in a message."""
    if bool(photos) == (message is not None):
        raise SettingsError("give photos or --message HEX: one of the two")

    def ask(data: bytes, kit: str | None, photo: Path | None = None) -> None:
        answer = index.search(data, kit=kit, top=top, false_match_rate=false_match_rate)
        verdict = "no match" if answer.label is None else answer.label
        say(
            as_json,
            {"photo": photo and str(photo), "bytes": len(data), **asdict(answer)},
            f"{photo or 'message'}: {verdict} (confidence {answer.confidence:.2f}, {len(data)} B)",
            *(f"  {match.score:6.3f}  {match.label}  {match.path}" for match in answer.matches),
        )

    with airglance.Index.open(path) as index:
        if message is not None:
            ask(_from_hex(message)[:max_bytes], kit)
            return
        camera, size, edges = index.camera(kit), max_bytes or DEFAULT_BYTES, options.parse_box(box)
        for_each_photo(photos or [], lambda p: ask(camera.encode(p, size, edges), camera.kit_id, p))


def _from_hex(text: str) -> bytes:
    try:
        return bytes.fromhex(text.lower().replace("0x", " ").replace(":", " ").replace(",", " "))
    except ValueError:
        raise MessageError("--message is hex, two digits a byte, such as 3fa09c") from None
