"""Finding the photos in a folder, and their labels."""

import os
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from airglance.core import photos
from airglance.core.errors import GalleryError, MissingError
from airglance.core.files import files_below
from airglance.core.photos import Photo


@dataclass(frozen=True)
class Source:
    """A photo to be read."""

    photo: Photo
    label: str
    path: str = ""
    named_by_stem: bool = False


def as_text(name: str) -> str:
    """Give a name one spelling: macOS splits accents, and old archives hold non-UTF-8 bytes."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="backslashreplace"))


def find(given: Photo, label: str | None = None) -> tuple[list[Source], int]:
    """Return the photos of a folder, or the one photo given, and how many other files there are."""
    if label is not None and not label.strip():
        raise GalleryError("a label cannot be empty")
    label = label and as_text(label)
    if not isinstance(given, str | os.PathLike):
        if label is None:
            raise GalleryError("a photo that is not a file needs a label")
        return [Source(given, label)], 0
    top = Path(given)
    if not top.exists():
        raise MissingError(f"no folder or photo at {top}")
    if not top.is_dir():
        return [_source(top, top.parent, label)], 0
    files = files_below(top)
    sources = [_source(f, top, label) for f in files if f.suffix.lower() in photos.SUFFIXES]
    if not sources:
        raise GalleryError(f"no photos in {top}: it takes {', '.join(photos.FORMATS)} files")
    return sources, len(files) - len(sources)


def _source(file: Path, top: Path, label: str | None) -> Source:
    at_top = file.parent == top
    own = as_text(file.stem if at_top else file.parent.relative_to(top).as_posix())
    return Source(file, label or own, as_text(str(file.absolute())), at_top and label is None)
