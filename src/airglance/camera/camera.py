"""The camera: a kit, and photos in, messages out."""

from numbers import Integral

from airglance.core import photos
from airglance.core.errors import FormatError, SettingsError
from airglance.core.files import PathLike, existing_file
from airglance.core.kit import MAX_KIT_BYTES, Kit
from airglance.core.messages import DEFAULT_BYTES, scramble
from airglance.core.photos import Box, Photo
from airglance.features.frames import is_blank
from airglance.schemes import registry


class Camera:
    """Turns photos into messages for the index that its kit came from."""

    def __init__(self, kit: Kit) -> None:
        self.kit_id = kit.id
        self._key = kit.key
        self._encoder = registry.encoder(kit.scheme, kit.model, kit.backbone)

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
        if not isinstance(max_bytes, Integral) or max_bytes < 1:
            raise SettingsError(f"a message's size is a whole number from 1 up, not {max_bytes!r}")
        picture = photos.load(photo, box)
        if is_blank(picture):
            return b""
        message = self._encoder.encode(picture, int(max_bytes), framed=box is not None)
        return scramble(message, self._key)
