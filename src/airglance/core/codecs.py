"""Pictures in JPEG, WebP or AVIF, without the headers that both ends already know."""

import io
import struct
from contextlib import suppress
from functools import cache

import numpy as np
from PIL import Image

from airglance.core import numbers, photos
from airglance.core.errors import MessageError, PhotoError
from airglance.core.photos import Pixels

FORMATS = ("jpeg", "webp", "avif")
AV1_LEVELS = 64
"""Of quality, from 0 for the worst. The last is lossless but for the change of colour space."""

_OPTIONS = {"jpeg": {}, "webp": {"method": 6}, "avif": {"speed": 6, "max_threads": 1}}
_FRAME_OBU = 6
_DELIMITER = b"\x12\x00"


def compress(pixels: Pixels, kind: str, quality: int) -> bytes:
    """Return a whole file."""
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind, quality=quality, **_OPTIONS[kind])
    return file.getvalue()


def header(kind: str, side_px: int, quality: int) -> bytes:
    """Return what starts every square picture of these settings, but for its length fields."""
    file = compress(np.zeros((side_px, side_px, 3), np.uint8), kind, quality)
    return file[: _body_start(file, kind)]


def stripped(file: bytes, kind: str, head: bytes) -> bytes | None:
    """Return what `head` lacks of the file; None if another encoder's header does not suit it."""
    body = file[_body_start(file, kind) :]
    if kind == "jpeg":
        body = body[:-2]
    elif kind == "webp":
        # Only the length of the first partition varies in the frame's header.
        size = struct.unpack_from("<I", file, 16)[0] - 10
        body = numbers.write(int.from_bytes(file[20:23], "little") >> 5) + body[:size]
    else:
        body = numbers.read(body)[1]
    return body if _rebuilt(body, kind, head) == file else None


def restored(body: bytes, kind: str, head: bytes) -> Pixels:
    """Decode what `stripped` gave."""
    with suppress(PhotoError, IndexError, OverflowError):
        return photos.load(_rebuilt(body, kind, head))
    raise MessageError("the message is cut, or was made with another kit")


def to_av1(pixels: Pixels, level: int, speed: int) -> bytes:
    """Return an AVIF file's coded picture, tuned for PSNR. Speeds run from 0 to 10."""
    file = _sharpest(pixels, level, speed)
    return file[file.index(b"mdat") + 4 + len(_DELIMITER) :]


def from_av1(data: bytes, width: int, height: int) -> Pixels:
    """Decode what `to_av1` gave for a picture of this size."""
    head = bytearray(_container())
    struct.pack_into(">II", head, head.index(b"ispe") + 8, width, height)
    with suppress(PhotoError):
        return photos.load(_avif(bytes(head), _DELIMITER + data), side_px=max(width, height))
    raise MessageError("the picture is broken")


def _body_start(file: bytes, kind: str) -> int:
    if kind == "jpeg":
        return file.index(b"\xff\xda") + 14
    if kind == "webp":
        return 30
    at = file.index(b"mdat") + 4
    while file[at] >> 3 != _FRAME_OBU:
        size, rest = numbers.read(file[at + 1 :])
        at = len(file) - len(rest) + size
    return at + 1


def _rebuilt(body: bytes, kind: str, head: bytes) -> bytes:
    if kind == "jpeg":
        return head + body + b"\xff\xd9"
    if kind == "webp":
        first, body = numbers.read(body)
        tag = (first << 5 | head[20] & 31).to_bytes(3, "little")
        chunk = struct.pack("<I", len(body) + 10) + tag + head[23:] + body + bytes(len(body) % 2)
        return b"RIFF" + struct.pack("<I", len(chunk) + 8) + head[8:16] + chunk
    return _avif(head, numbers.write(len(body)) + body)


@cache
def _container() -> bytes:
    file = _sharpest(np.zeros((8, 8, 3), np.uint8), 0, 10)
    return file[: file.index(b"mdat") + 4]


def _sharpest(pixels: Pixels, level: int, speed: int) -> bytes:
    file, quality = io.BytesIO(), round(100 * level / (AV1_LEVELS - 1))
    options = {"subsampling": "4:4:4", "advanced": {"tune": "psnr"}, "max_threads": 1}
    Image.fromarray(pixels).save(file, "avif", quality=quality, speed=speed, **options)
    return file.getvalue()


def _avif(head: bytes, rest: bytes) -> bytes:
    file = bytearray(head + rest)
    data, places = head.index(b"mdat") - 4, head.index(b"iloc") - 4
    struct.pack_into(">I", file, data, len(file) - data)
    # The box of places ends with the one item's length.
    end = places + struct.unpack_from(">I", head, places)[0]
    struct.pack_into(">I", file, end - 4, len(file) - data - 8)
    return bytes(file)
