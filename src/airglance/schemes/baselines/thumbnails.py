"""The camera's side of `thumbnail`. A message is a byte for the format and side, then the body."""

import numpy as np

from airglance.core import codecs
from airglance.core.errors import MessageError
from airglance.core.files import Array, Arrays
from airglance.core.photos import Pixels
from airglance.features.frames import Region, cut, square

SIDES_PX = np.unique(np.geomspace(4, 400, 72).round().astype(int)).tolist()

_JUDGED_SIDE_PX = 96
_TRIES = 5


class Thumbnails:
    """The headers in a kit, and the pictures that they complete."""

    def __init__(self, model: Arrays) -> None:
        self._heads = [part.tobytes() for part in np.split(model["headers"], model["ends"][:-1])]
        self._formats = model["formats"].tolist()
        self._qualities = model["qualities"].tolist()

    def write(self, picture: Pixels, max_bytes: int) -> bytes:
        """Return the largest picture that fits, in the format that leaves it least changed."""
        reference = square(picture, _JUDGED_SIDE_PX).astype(np.float32)

        def error(message: bytes) -> float:
            return float(np.mean((square(self.read(message), _JUDGED_SIDE_PX) - reference) ** 2))

        fitting = (self._largest(picture, n, max_bytes) for n in range(len(self._formats)))
        return min(filter(None, fitting), key=error, default=b"")

    def read(self, message: bytes) -> Pixels:
        """Decode a message."""
        if message[0] >= len(self._heads):
            raise MessageError("the message is damaged, or was made with another kit")
        kind = self._formats[message[0] // len(SIDES_PX)]
        return codecs.restored(message[1:], kind, self._heads[message[0]])

    def _largest(self, picture: Pixels, number: int, max_bytes: int) -> bytes:
        """Home in on the side, taking the bytes to grow a little more slowly than the area."""
        kind, best = self._formats[number], b""
        fits, fails, aim = -1, len(SIDES_PX), (8 * max_bytes) ** 0.5
        for _ in range(_TRIES):
            if fits + 1 == fails:
                break
            step = int(np.clip(np.searchsorted(SIDES_PX, aim) - 1, fits + 1, fails - 1))
            code, side = number * len(SIDES_PX) + step, SIDES_PX[step]
            file = codecs.compress(square(picture, side), kind, self._qualities[number])
            if (body := codecs.stripped(file, kind, self._heads[code])) is None:
                break
            if len(body) < max_bytes:
                fits, best = step, bytes([code]) + body
            else:
                fails = step
            aim = side * (max_bytes / (len(body) + 1)) ** 0.75
        return best


def framing(picture: Pixels, share: float) -> Array:
    """Return the middle `share` of each side, where the subject most likely is."""
    edge = (1 - share) / 2
    return square(cut(picture, Region(edge, edge, 1 - edge, 1 - edge)), SIDES_PX[-1])


class ThumbnailEncoder:
    """Needs no backbone: the server does the looking."""

    def __init__(self, model: Arrays, backbone: bytes) -> None:
        self._thumbnails, self._share = Thumbnails(model), float(model["crop"])

    def encode(self, picture: Pixels, max_bytes: int, *, framed: bool) -> bytes:
        """Crop the picture, and return at most `max_bytes` of it."""
        return self._thumbnails.write(framing(picture, 1 if framed else self._share), max_bytes)
