"""The camera: a kit, and photos in, messages out."""

from numbers import Integral

import numpy as np

from airglance.core import photos
from airglance.core.errors import FormatError, SettingsError
from airglance.core.files import Array, PathLike, existing_file
from airglance.core.kit import MAX_KIT_BYTES, Kit
from airglance.core.messages import DEFAULT_BYTES, scramble
from airglance.core.photos import Box, Photo, Pixels
from airglance.core.symbols import DEFAULT_SYMBOLS, MAX_QUERY_SYMBOLS, turned
from airglance.features.frames import is_blank
from airglance.schemes import registry
from airglance.schemes.contract import SymbolEncoder


class Camera:
    """Turns photos into messages for the index that its kit came from."""

    def __init__(self, kit: Kit) -> None:
        self.kit_id = kit.id
        self._key = kit.key
        self._scheme = kit.scheme
        self._encoder = registry.encoder(kit.scheme, kit.model, kit.backbone)
        self.sends_bytes = hasattr(self._encoder, "encode")
        self.stops_early: bool = getattr(self._encoder, "stops_early", False)
        """Whether the start of a message is often enough, so that it pays to stop and listen."""
        self.sends_symbols = isinstance(self._encoder, SymbolEncoder)
        self.symbols: int = getattr(self._encoder, "symbols", DEFAULT_SYMBOLS)
        """How many symbols are sent where no number is given."""

    @classmethod
    def load(cls, path: PathLike) -> "Camera":
        """Open a kit file."""
        file = existing_file(path, "kit")
        if file.stat().st_size > MAX_KIT_BYTES:
            raise FormatError(f"{file} is not an Airglance kit: it is too large")
        return cls(Kit.read(file.read_bytes(), str(file)))

    def encode(self, photo: Photo, max_bytes: int = DEFAULT_BYTES, box: Box | None = None) -> bytes:
        """Return a message of at most `max_bytes`; an empty one if the photo shows nothing.

        `box` is where the subject is: left, top, right, bottom, in pixels of the upright photo.
        """
        _check_size(max_bytes)
        if not self.sends_bytes:
            raise SettingsError(f"{self._scheme} sends channel symbols, and not bytes")
        picture = photos.load(photo, box)
        if is_blank(picture):
            return b""
        message = self._encoder.encode(picture, int(max_bytes), framed=box is not None)
        return scramble(message, self._key)

    def encode_symbols(
        self, photo: Photo, max_symbols: int | None = None, box: Box | None = None
    ) -> Array:
        """Return at most `max_symbols` complex symbols of unit mean power, to send with no code.

        There are none if the photo shows nothing, or if the scheme needs more.
        """
        count = _check_size(self.symbols if max_symbols is None else max_symbols)
        if not isinstance(encoder := self._encoder, SymbolEncoder):
            raise SettingsError(f"{self._scheme} sends bytes, and not symbols")
        picture = photos.load(photo, box)
        if is_blank(picture):
            return np.zeros(0, np.complex64)
        measured = encoder.measure(picture, framed=box is not None)
        return turned(encoder.write_symbols(measured, min(count, MAX_QUERY_SYMBOLS)), self._key)

    def frames(self, picture: Pixels) -> list[Array]:
        """Say where a message's keypoints are measured from, as `GlanceEncoder.frames` does."""
        frames = getattr(self._encoder, "frames", None)
        return frames(picture) if frames and not is_blank(picture) else []


def _check_size(size: int) -> int:
    if not isinstance(size, Integral) or size < 1:
        raise SettingsError(f"a message's size is a whole number from 1 up, not {size!r}")
    return int(size)
