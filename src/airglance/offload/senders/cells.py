"""A picture as cells of bytes, each of which decodes alone. docs/formats.md describes them."""

import binascii
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress

import cv2
import numpy as np

from airglance.core import numbers
from airglance.core.codecs import from_av1
from airglance.core.errors import MessageError
from airglance.core.files import Array
from airglance.core.messages import Reception
from airglance.core.photos import Pixels
from airglance.core.work import in_parallel
from airglance.features.frames import resized
from airglance.offload.contract import MAX_SIDE_PX
from airglance.offload.senders.cutting import GRID_PX, Detail, Place
from airglance.offload.senders.fitting import fitted, scaled_for

LEAST_BYTES = 48
OVERHEAD_BYTES = 50
"""What cutting costs each patch, in its header and in what the codec cannot predict."""
SLOPE = 1.3
"""A photo's error falls as this power of its bytes."""

# The error is so many times larger where a patch is lost.
_HOLE = 50
_CELL_BYTES = 96, 500
_CHECK_BYTES, _FIELDS, _MOST_HALVINGS = 2, 10, 12


def grouping(block_bytes: int, loss: float) -> tuple[int, float]:
    """Return the best number of blocks for a cell, and a measure of the photo's error then.

    The error is that of one block's bytes, each block being lost with the chance `loss`.
    """

    def error(count: int) -> float:
        useful, kept = block_bytes - OVERHEAD_BYTES / count, (1 - loss) ** count
        return float(useful**-SLOPE * (1 + _HOLE * (1 - kept)) / max(kept, 1e-9))

    fewest, most = (-(-size // block_bytes) for size in _CELL_BYTES)
    best = min(range(fewest, most + 1), key=error)
    return best, error(best)


def write(
    picture: Pixels, detail: Detail, sizes: Sequence[int], speed: int, *, backdrop: bool = False
) -> bytes:
    """Return cells of these sizes, or of the first of them if the picture is tiny.

    With `backdrop`, the first is the whole picture in rough, which shows where a patch is lost.
    """
    jobs = []
    if backdrop:
        rough = scaled_for(picture, detail, sizes[0] - OVERHEAD_BYTES)[0]
        halvings = round(math.log2(picture.size / rough.size) / 2)
        jobs, sizes = [(Place(0, 0, detail.columns, detail.rows), sizes[0], halvings, 1)], sizes[1:]
    places = detail.cut(len(sizes), sum(sizes))
    jobs += [(place, size, 0, 0) for place, size in zip(places, sizes, strict=False)]
    return b"".join(in_parallel(lambda job: _cell(picture, speed, *job), jobs))


def read(reception: Reception) -> tuple[Pixels, float] | None:
    """Return the picture with its holes filled, and the share in holes; None if no cell came."""
    picture, known, backed = None, np.zeros((0, 0), bool), False
    for (width, height, *edges, halvings, backdrop), data in _cells(reception):
        if picture is None:
            picture, known = np.zeros((height, width, 3), np.uint8), np.zeros((height, width), bool)
        place = Place(*edges).pixels
        rows, columns = known[place].shape
        if known.shape == (height, width) and rows and columns:
            with suppress(MessageError):
                patch = from_av1(data, *_halved(columns, rows, halvings))
                picture[place], known[place] = resized(patch, columns, rows), not backdrop
                backed = backed or bool(backdrop)
    if picture is None or not (backed or known.any()):
        return None
    return picture if backed or known.all() else _filled(picture, known), 1 - float(known.mean())


def _cell(
    picture: Pixels, speed: int, place: Place, size: int, fewest: int, backdrop: int
) -> bytes:
    patch = picture[place.pixels]
    for halvings in range(fewest, _MOST_HALVINGS):
        fields = size, *picture.shape[1::-1], *place, halvings, backdrop
        head = b"".join(map(numbers.write, fields))
        room = size - _CHECK_BYTES - len(head) - numbers.size_of(size)
        small = resized(patch, *_halved(patch.shape[1], patch.shape[0], halvings))
        if data := fitted(small, max(room, 1), speed):
            body = head + numbers.write(len(data)) + data
            return (_check(body) + body).ljust(size, b"\0")
    return bytes(size)


def _halved(width: int, height: int, halvings: int) -> tuple[int, int]:
    return max(width >> halvings, 1), max(height >> halvings, 1)


def _check(body: bytes) -> bytes:
    return binascii.crc_hqx(body, 0xFFFF).to_bytes(_CHECK_BYTES)


def _cells(reception: Reception) -> Iterator[tuple[list[int], bytes]]:
    """Look for a cell at the start of each intact segment, and just after each cell."""
    intact = tuple(segment for segment in reception.segments if segment.intact)
    message, reached = memoryview(Reception(intact).best_guess()), 0
    here = np.zeros(len(message), bool)
    for segment in intact:
        here[segment.offset : segment.end] = True
    for start in sorted(segment.offset for segment in intact):
        with suppress(MessageError):
            while start >= reached:
                fields, end = [], start + _CHECK_BYTES
                for _ in range(_FIELDS):
                    fields.append(numbers.read(bytes(message[end : end + 4]))[0])
                    end += numbers.size_of(fields[-1])
                size, width, height, *rest, length = fields
                cell, data = bytes(message[start : end + length]), message[end : end + length]
                sound = len(cell) <= size and max(width, height, GRID_PX) <= MAX_SIDE_PX
                sound = sound and bool(here[start : end + length].all())
                if not sound or _check(cell[_CHECK_BYTES:]) != cell[:_CHECK_BYTES]:
                    break
                yield [width, height, *rest], bytes(data)
                start = reached = start + size


def _filled(picture: Pixels, known: Array) -> Pixels:
    """Fill the holes from ever blurrier copies of what surrounds them."""

    def spread(sums: Array, weights: Array) -> Array:
        own = sums / np.maximum(weights, 1e-6)[..., None]
        if weights.min() > 0.5 or weights.size == 1:
            return np.asarray(own)
        wider = spread(cv2.pyrDown(sums), cv2.pyrDown(weights))
        wider = cv2.resize(wider, weights.shape[::-1], interpolation=cv2.INTER_LINEAR)
        return np.asarray(wider + np.minimum(4 * weights, 1)[..., None] * (own - wider))

    filled = spread(picture.astype(np.float32), known.astype(np.float32))
    return np.asarray(filled.round().clip(0, 255), np.uint8)
