"""Messages as the commands print and read them: bytes in hex, and symbols as complex numbers."""

from pathlib import Path
from typing import TYPE_CHECKING

from airglance.core.errors import MessageError, SettingsError

if TYPE_CHECKING:
    from airglance.camera.camera import Camera
    from airglance.core.files import Array


def in_symbols(camera: "Camera", max_bytes: int | None, symbols: int | None, bare: bool) -> bool:
    """Choose the form. A camera that has both sends symbols on a `bare` channel."""
    if max_bytes and symbols:
        raise SettingsError("give --bytes or --symbols: one of the two")
    if max_bytes or symbols:
        return bool(symbols)
    return camera.sends_symbols and (bare or not camera.sends_bytes)


def size_fields(message: "bytes | Array") -> tuple[dict[str, int], str]:
    """Return a message's size as a field, and in words."""
    if isinstance(message, bytes):
        return {"bytes": len(message)}, f"{len(message)} B"
    return {"symbols": len(message)}, f"{len(message)} symbols"


def why_empty(photo: Path, box: list[float] | None, unit: str) -> str:
    """Say why a photo gave no message. `unit` is bytes or symbols."""
    from airglance.core import photos
    from airglance.features.frames import SMALLEST_SIDE_PX, is_blank

    picture, what = photos.load(photo, box), "the box" if box else "the photo"
    if min(picture.shape[:2]) < SMALLEST_SIDE_PX:
        return f"{what} is tiny, under {SMALLEST_SIDE_PX} pixels a side"
    return f"{what} is blank" if is_blank(picture) else f"too few {unit} for this kit"


def as_text(message: "bytes | Array") -> str:
    """Write a message on one line."""
    if isinstance(message, bytes):
        return message.hex()
    return ",".join(f"{symbol:.4f}" for symbol in message.tolist())


def from_text(text: str) -> "bytes | Array":
    """Read what `as_text` wrote, or what people make of it."""
    import numpy as np

    try:
        if "j" in text:
            return np.array(text.replace(",", " ").split(), np.complex64)
        return bytes.fromhex(text.lower().replace("0x", " ").replace(":", " ").replace(",", " "))
    except ValueError:
        raise MessageError(
            "--message is hex, two digits a byte, such as 3fa09c; or symbols, such as 0.6-0.8j,1+0j"
        ) from None
