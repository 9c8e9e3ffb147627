"""Opening any data set by its path."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from airglance.core import photos
from airglance.core.errors import GalleryError, MissingError, PhotoError
from airglance.study.cache import Cache
from airglance.study.data import own, published
from airglance.study.data.dataset import DataSet, Item, Shot

log = logging.getLogger("airglance")


def read(path: Path, seed: int = 0, cross_camera: bool | None = None) -> DataSet:
    """Read a folder, a CSV or an .npz. `cross_camera` overrides the set's own protocol."""
    if not path.exists():
        raise MissingError(f"no data set at {path}")
    path = path.absolute()
    if path.is_dir():
        readers = (published.reidentification, published.oxford, published.zubud)
        data = next(filter(None, (reader(path) for reader in readers)), None)
        if not data and (lists := _lists_alone_in(path)):
            raise GalleryError(f"{path} has no photos: give its {' or '.join(lists)}")
        data = data or own.from_folder(path.resolve(), seed)
    else:
        data = own.from_arrays(path) if path.suffix.lower() == ".npz" else own.from_csv(path, seed)
    if cross_camera and not any(item.camera for item in data.queries):
        raise GalleryError(f"{data.name} does not say which camera took each photo")
    return data if cross_camera is None else replace(data, cross_camera=cross_camera)


def _lists_alone_in(folder: Path) -> list[str]:
    entries = sorted(folder.iterdir())
    if any(entry.is_dir() or entry.suffix.lower() in photos.SUFFIXES for entry in entries):
        return []
    return [entry.name for entry in entries if entry.suffix.lower() in (".npz", ".csv")]


def to_train_on(path: Path) -> DataSet:
    """Read a set whose `train` is its own, or its gallery, or all of one labelled folder."""
    data = read(path)
    items = [*(data.train or data.gallery), *(data.queries if data.was_split else ())]
    if not items:
        raise GalleryError(f"{data.name} has no photo that can be trained on")
    return replace(data, train=items)


def _problem(shot: Shot) -> bytes:
    try:
        shot.load()
    except PhotoError as error:
        return os.fsencode(str(error))
    return b""


def cleaned(data: DataSet, cache: Cache) -> DataSet:
    """Leave out broken photos, and any copy of a query from what is fitted on."""

    def sound(items: Sequence[Item]) -> list[Item]:
        if not items or not isinstance(items[0].source, Path):
            return list(items)
        jobs = ((("problem", item.source, cache.digest(item)), item.shot) for item in items)
        problems = list(map(os.fsdecode, cache.each(_problem, jobs)))
        for text in filter(None, problems):
            log.warning("skipped %s", text)
            notes.append(f"Skipped {text}.")
        return [item for item, text in zip(items, problems, strict=True) if not text]

    notes = list(data.notes)
    if not data.gallery:
        raise GalleryError(f"{data.name} has no gallery photos")
    gallery, queries, train = map(sound, (data.gallery, data.queries, data.train))
    asked = set(map(cache.digest, queries))
    unasked = [item for item in train or gallery if cache.digest(item) not in asked]
    if copies := len(train or gallery) - len(unasked):
        if not unasked:
            raise GalleryError(f"every photo to fit on in {data.name} is also a query")
        notes.append(f"{copies} photos are also queries, so nothing was fitted on them.")
        train = unasked
    twins = frozenset(item for item in gallery if cache.digest(item) in asked)
    data = replace(data, gallery=gallery, queries=queries, train=train, copies=twins)
    return replace(data, notes=tuple(notes)).answerable()
