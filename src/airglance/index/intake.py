"""Taking photos into the index: each stored once, under a label that merges nothing unasked."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from airglance.core import photos
from airglance.core.errors import PhotoError
from airglance.core.work import Progress, batches, counted, in_parallel
from airglance.features.frames import SMALLEST_SIDE_PX, is_blank
from airglance.index.sources import Source
from airglance.index.store import Store

PICTURE_SIDE_PX = 640
PICTURE_QUALITY = 88

log = logging.getLogger("airglance")


@dataclass
class Summary:
    """What became of each file of a `build` or an `add`. The lists of text are also logged."""

    added: int = 0
    already_there: int = 0
    broken: list[str] = field(default_factory=list)
    """Photos that were skipped, each with the reason."""
    conflicts: list[str] = field(default_factory=list)
    """Photos that were skipped because they are stored under another label."""
    renamed: list[str] = field(default_factory=list)
    """Photos that got a numbered label because another photo has their stem."""
    passed_over: int = 0
    """Files that are not photos."""


@dataclass(frozen=True)
class _Read:
    source: Source
    file_sha256: bytes | None = None
    jpeg: bytes = b""
    problem: str = ""


def take_in(store: Store, sources: Sequence[Source], others: int, progress: Progress) -> Summary:
    """Store a picture of each new photo; `others` counts the files that were not photos."""

    def read(source: Source) -> _Read:
        digest = _file_digest(source)
        if store.value("SELECT 1 FROM photos WHERE file_sha256 = ?", digest):
            return _Read(source, digest)
        try:
            picture = photos.load(source.photo)
        except PhotoError as error:
            return _Read(source, problem=str(error))
        if is_blank(picture):
            small = min(picture.shape[:2]) < SMALLEST_SIDE_PX
            why = f"under {SMALLEST_SIDE_PX} pixels a side" if small else "blank, with no edges"
            return _Read(source, problem=f"{photos.name_of(source.photo)}: {why}")
        return _Read(source, digest, photos.to_jpeg(picture, PICTURE_SIDE_PX, PICTURE_QUALITY))

    summary = Summary(passed_over=others)
    for batch in batches(counted(in_parallel(read, sources), "Reading", len(sources), progress)):
        with store.transaction():
            for photo in batch:
                _keep(store, photo, summary)
    return summary


def _file_digest(source: Source) -> bytes | None:
    """Hash the file, so that one seen before need not be decoded. Loading reports any error."""
    if not isinstance(source.photo, Path):
        return None
    try:
        with source.photo.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError:
        return None


def _keep(store: Store, photo: _Read, summary: Summary) -> None:
    if photo.problem:
        _report(summary.broken, f"skipped {photo.problem}")
        return
    source, digest = photo.source, hashlib.sha256(photo.jpeg).digest()
    name = source.path or "the photo"
    twins = store.run(
        "SELECT label, path FROM photos WHERE file_sha256 = ? OR picture_sha256 = ?",
        photo.file_sha256,
        digest,
    )
    if twins:
        label, path = twins[0]
        if label == source.label or (source.named_by_stem and path == source.path):
            summary.already_there += 1
        else:
            _report(
                summary.conflicts,
                f"skipped {name} as {source.label!r}: the same photo is stored as {label!r}",
            )
        return
    label = _free_label(store, source.label) if source.named_by_stem else source.label
    if label != source.label:
        _report(summary.renamed, f"labelled {name} {label!r}: another photo is {source.label!r}")
    row = (label, source.path, source.named_by_stem, photo.file_sha256, digest)
    number = store.value("INSERT INTO photos VALUES (NULL, ?, ?, ?, ?, ?) RETURNING id", *row)
    store.run("INSERT INTO pictures VALUES (?, ?)", number, photo.jpeg)
    summary.added += 1


def _free_label(store: Store, stem: str) -> str:
    """Return `stem`, or `stem (2)` and so on where a label of that name is there already."""
    labels = (stem if n == 1 else f"{stem} ({n})" for n in count(1))
    return next(x for x in labels if not store.value("SELECT 1 FROM photos WHERE label = ?", x))


def _report(notes: list[str], note: str) -> None:
    notes.append(note)
    log.warning("%s", note)
