"""Where a camera's photos come from: files, a watched folder, or a webcam."""

import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image

from airglance.core import photos
from airglance.core.errors import MissingError, StorageError
from airglance.core.files import PathLike, files_below
from airglance.core.photos import Photo

# A webcam's first frames come before it has found its exposure.
_WARMING_S = 2


class Shot(NamedTuple):
    """A photo, and what is known of it."""

    photo: Photo
    name: str
    captured_at: float
    signature: bytes | None = None
    """Of a watched file, so that it is taken once."""


def shot_of(photo: Photo) -> Shot:
    """Date a file by its EXIF data, or else by its last change. Other photos are taken now."""
    captured_at = time.time()
    if isinstance(photo, str | os.PathLike):
        # Loading the photo reports whatever is wrong with it.
        with suppress(OSError, ValueError, KeyError, SyntaxError, Image.DecompressionBombError):
            captured_at = Path(photo).stat().st_mtime
            with Image.open(photo, formats=photos.FORMATS) as image:
                tags = image.getexif().get_ifd(ExifTags.IFD.Exif)
            zone = str(tags.get(ExifTags.Base.OffsetTimeOriginal, "")).strip(" :\0")
            text = str(tags[ExifTags.Base.DateTimeOriginal]).strip("\0") + zone
            captured_at = datetime.strptime(
                text, "%Y:%m:%d %H:%M:%S" + "%z" * bool(zone)
            ).timestamp()
    return Shot(photo, photos.name_of(photo), captured_at)


def watched(folder: PathLike, every_s: float = 1.0) -> Iterator[Shot | None]:
    """Yield each photo below a folder once it has stopped changing, and None after each round."""
    if not Path(folder).is_dir():
        raise MissingError(f"no folder at {folder}")
    before: dict[bytes, bool] = {}
    while True:
        found = {}
        for path in files_below(Path(folder)):
            if path.suffix.lower() in photos.SUFFIXES:
                with suppress(FileNotFoundError):
                    facts = path.stat()
                    whose = f"{path.absolute()!a} {facts.st_size} {facts.st_mtime_ns}"
                    found[hashlib.sha256(whose.encode()).digest()[:16]] = facts.st_mtime, path
        for signature, (_, path) in sorted(found.items(), key=lambda item: item[1]):
            if before.get(signature) is False:
                yield shot_of(path)._replace(signature=signature)
        before = {signature: signature in before for signature in found}
        yield None
        time.sleep(every_s)


def filmed(source: int | str = 0, every_s: float = 1.0) -> Iterator[Shot]:
    """Yield a frame every so often from a webcam's number, a stream's address or a video file."""
    video = cv2.VideoCapture(source)
    try:
        if not video.isOpened():
            raise MissingError("the webcam, stream or video cannot be opened")
        recorded = Path(str(source)).is_file()
        due_s = -np.inf if recorded else time.monotonic() + _WARMING_S
        # Every frame is taken in, or the driver would hand over stale ones.
        while video.grab():
            now_s = video.get(cv2.CAP_PROP_POS_MSEC) / 1000 if recorded else time.monotonic()
            if now_s >= due_s and (read := video.retrieve())[0]:
                due_s = now_s + every_s
                yield Shot(
                    np.ascontiguousarray(read[1][:, :, ::-1], np.uint8), "webcam", time.time()
                )
        if not recorded:
            raise StorageError("the webcam or stream has stopped")
    finally:
        video.release()
