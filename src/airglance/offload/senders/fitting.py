"""The best AV1 picture within a number of bytes."""

import math

from airglance.core.codecs import AV1_LEVELS, to_av1
from airglance.core.photos import Pixels
from airglance.features.frames import resized
from airglance.offload.senders.cutting import GRID_PX, Detail

DRAFT_SPEED = 8

_CLOSE = 1.1
_LEVELS_A_NAT = 22
# The next level is about this much larger, so it is not tried.
_FULL = 0.96


def scaled_for(photo: Pixels, detail: Detail, max_bytes: int) -> tuple[Pixels, Detail]:
    """Shrink a photo that has too much detail for its bytes."""
    picture, scale = photo, 1.0
    while (
        excess := detail.least_bytes / max(max_bytes, 1)
    ) > _CLOSE and picture.size > 3 * GRID_PX**2:
        scale /= excess**0.5
        picture = resized(photo, round(photo.shape[1] * scale), round(photo.shape[0] * scale))
        detail = Detail(picture)
    return picture, detail


def fitted(pixels: Pixels, max_bytes: int, speed: int) -> bytes | None:
    """Return the finest coding that fits; None if even the coarsest is too long."""
    # A fast encoder finds the neighbourhood, and the slow one then needs a try or two.
    bits_a_pixel = 8 * max_bytes / (pixels.shape[0] * pixels.shape[1])
    level = 33 + round(16 * math.log(bits_a_pixel))
    if speed < DRAFT_SPEED:
        level = _search(pixels, max_bytes, DRAFT_SPEED, level, 2)[0]
    return _search(pixels, max_bytes, speed, level, AV1_LEVELS)[1]


def _search(
    pixels: Pixels, max_bytes: int, speed: int, level: int, tries: int
) -> tuple[int, bytes | None]:
    """Return the level to try next, and the best coding that fitted."""
    fits, overflows, best = -1, AV1_LEVELS, None
    for _ in range(tries):
        level = min(max(level, fits + 1), overflows - 1)
        data = to_av1(pixels, level, speed)
        if len(data) <= max_bytes:
            fits, best = level, data
        else:
            overflows = level
        if overflows - fits == 1 or _FULL * max_bytes <= len(data) <= max_bytes:
            break
        level += math.floor(_LEVELS_A_NAT * math.log(max_bytes / len(data)))
    return level, best
