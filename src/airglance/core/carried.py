"""A photo that can be loaded on a cluster's worker, which has none of this machine's files."""

from pathlib import Path
from typing import Any

from airglance.core import photos
from airglance.core.errors import PhotoError


class Carried:
    """Pickled, it takes its file's bytes along. Its errors name the file wherever it is loaded."""

    def __init__(self, photo: photos.Photo) -> None:
        self._photo, self._fault, self.name = photo, "", photos.name_of(photo)

    def __getstate__(self) -> dict[str, Any]:
        if not isinstance(self._photo, Path):
            return vars(self)
        try:
            return vars(self) | {"_photo": self._photo.read_bytes()}
        except OSError as error:
            return vars(self) | {"_fault": f"{self.name}: {error.strerror}"}

    def load(
        self, box: photos.Box | None = None, side_px: int = photos.WORKING_SIDE_PX
    ) -> photos.Pixels:
        """As `photos.load`."""
        if self._fault:
            raise PhotoError(self._fault)
        try:
            return photos.load(self._photo, box, side_px)
        except PhotoError as error:
            raise PhotoError(
                str(error).replace(photos.name_of(self._photo), self.name, 1)
            ) from None
