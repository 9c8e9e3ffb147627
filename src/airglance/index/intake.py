"""Taking photos into the index: each stored once, under a label that merges nothing unasked."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count, tee
from pathlib import Path

from airglance.core import photos
from airglance.core.carried import Carried
from airglance.core.errors import PhotoError
from airglance.core.work import Progress, batches, counted, in_parallel, spread
from airglance.features.frames import SMALLEST_SIDE_PX, is_blank
from airglance.features.runtime import checked_device
from airglance.index.sources import Source
from airglance.index.store import Store

PICTURE_SIDE_PX = 640
PICTURE_QUALITY = 88

# A phone's keyboard types the second.
_APOSTROPHES = "'\N{RIGHT SINGLE QUOTATION MARK}"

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


def take_in(store: Store, sources: Sequence[Source], others: int, progress: Progress) -> Summary:
    """Store a picture of each new photo; `others` counts the files that were not photos."""
    checked_device()
    ahead, digests = tee(in_parallel(_file_digest, sources))
    seen = (store.value("SELECT 1 FROM photos WHERE file_sha256 = ?", digest) for digest in ahead)
    new = (None if old else Carried(s.photo) for s, old in zip(sources, seen, strict=True))
    read = zip(spread(_picture, new), sources, digests, strict=True)
    summary = Summary(passed_over=others)
    for batch in batches(counted(read, "Reading", len(sources), progress)):
        with store.transaction():
            for picture, source, digest in batch:
                if isinstance(picture, str):
                    _report(summary.broken, f"skipped {picture}")
                else:
                    _keep(store, source, digest, picture, summary)
    return summary


def _picture(photo: Carried | None) -> bytes | str:
    """Return the JPEG to keep, or why there is none. A file that was seen before needs none."""
    if photo is None:
        return b""
    try:
        picture = photo.load()
    except PhotoError as error:
        return str(error)
    if is_blank(picture):
        small = min(picture.shape[:2]) < SMALLEST_SIDE_PX
        why = f"under {SMALLEST_SIDE_PX} pixels a side" if small else "blank, with no edges"
        return f"{photo.name}: {why}"
    return photos.to_jpeg(picture, PICTURE_SIDE_PX, PICTURE_QUALITY)


def _file_digest(source: Source) -> bytes | None:
    """Hash the file, so that one seen before need not be decoded. Loading reports any error."""
    if not isinstance(source.photo, Path):
        return None
    try:
        with source.photo.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError:
        return None


def _keep(
    store: Store, source: Source, file_sha256: bytes | None, jpeg: bytes, summary: Summary
) -> None:
    digest = hashlib.sha256(jpeg).digest()
    name = source.path or "the photo"
    twins = store.run(
        "SELECT label, path FROM photos WHERE file_sha256 = ? OR picture_sha256 = ?",
        file_sha256,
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
    if not store.has_label(label) and (alike := _spelt_alike(store, label)):
        log.warning("%r is a new label beside %r: labels must match exactly", label, alike)
    row = (label, source.path, source.named_by_stem, file_sha256, digest)
    number = store.value("INSERT INTO photos VALUES (NULL, ?, ?, ?, ?, ?) RETURNING id", *row)
    store.run("INSERT INTO pictures VALUES (?, ?)", number, jpeg)
    summary.added += 1


def _free_label(store: Store, stem: str) -> str:
    """Return `stem`, or `stem (2)` and so on where a label of that name is there already."""
    labels = (stem if n == 1 else f"{stem} ({n})" for n in count(1))
    return next(x for x in labels if not store.has_label(x))


def _spelt_alike(store: Store, label: str) -> str | None:
    """Find a label that differs only in case or apostrophes, by a few look-ups for each letter."""
    first_from = "SELECT min(label) FROM photos WHERE label >= ?"
    starts = [""]
    for letter in label:
        forms = _APOSTROPHES if letter in _APOSTROPHES else {letter, letter.lower(), letter.upper()}
        starts = [start + form for start in starts for form in forms]
        if len(forms) > 1:
            starts = [x for x in starts if (store.value(first_from, x) or "").startswith(x)]
    return min(filter(store.has_label, starts), default=None)


def _report(notes: list[str], note: str) -> None:
    notes.append(note)
    log.warning("%s", note)
