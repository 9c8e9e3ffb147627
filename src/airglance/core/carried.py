"""Files that go along to a cluster's worker, which has none of this machine's."""

import os
from pathlib import Path
from typing import Any

from airglance.core import photos
from airglance.core.errors import PhotoError
from airglance.core.settings import Settings


def files_of(settings: Settings) -> dict[str, Path]:
    """Return the file that each setting names, such as a model or a log."""
    values = {name: getattr(settings, name) for name in type(settings).model_fields}
    paths = {k: os.path.expanduser(v) for k, v in values.items() if isinstance(v, str | Path)}  # noqa: PTH111
    return {name: Path(path) for name, path in paths.items() if os.path.isfile(path)}  # noqa: PTH113


class Carried:
    """A photo. Pickled, it takes its file's bytes along, and its errors still name the file."""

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
