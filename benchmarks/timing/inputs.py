"""What the jobs run on. Each thing is made when first asked for, and kept in the work folder."""

import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from airglance import Index
from airglance.core.files import written_whole
from airglance.study.learning import KINDS, train

USUAL_PHOTOS = 100
_TILE_PX = 224
_TRAINED_LABELS = 8


class Inputs:
    """`data` is a set with gallery/ and queries/."""

    def __init__(self, data: Path, work: Path, sionna: Path | None, *, slow: bool) -> None:
        self.work, self.sionna, self.slow = work, sionna, slow
        work.mkdir(parents=True, exist_ok=True)
        self.photos, self.queries = (
            sorted(data.glob(f"{part}/*/*")) for part in ("gallery", "queries")
        )
        if len(self.photos) < USUAL_PHOTOS or not self.queries:
            raise SystemExit(f"{data} needs queries/, and a gallery/ of {USUAL_PHOTOS} photos")

    def kept(self, name: str, make: Callable[[Path], object]) -> Path:
        """Return a file of the work folder, which `make` writes if it is not there."""
        if not (path := self.work / name).exists():
            with written_whole(path, overwrite=False) as scratch:
                make(scratch)
        return path

    def photo(self, width: int, height: int) -> Path:
        """Return a mosaic of the queries, which has real detail at any size."""

        def make(path: Path) -> None:
            mosaic, rng = Image.new("RGB", (width, height)), np.random.default_rng(width)
            for top in range(0, height, _TILE_PX):
                for left in range(0, width, _TILE_PX):
                    with Image.open(rng.choice(self.queries)) as tile:
                        mosaic.paste(ImageOps.fit(tile, (_TILE_PX, _TILE_PX)), (left, top))
            mosaic.save(path, "JPEG", quality=90)

        return self.kept(f"{width}x{height}.jpg", make)

    def gallery(self, photos: int) -> Path:
        """Return a folder of the gallery's first photos."""
        return self._folder(f"{photos} photos", self.photos[:photos])

    def scheme(self, name: str) -> str:
        """Return a scheme's spelling, with a briefly trained model if it needs one."""
        if name not in KINDS:
            return name
        labels = sorted({photo.parent.name for photo in self.queries})[:_TRAINED_LABELS]
        photos = [p for p in self.photos + self.queries if p.parent.name in labels]
        return f"{name}:model={self._trained(f'{name}:epochs=40', name, photos)}"

    def restorer(self, name: str) -> Path:
        """Return a network after one step of training: its time does not depend on its weights."""
        spec = f"restorer:network={name},steps=1,transmissions=2"
        return self._trained(spec, name, self.photos[:_TRAINED_LABELS])

    def index(self, name: str, photos: int = USUAL_PHOTOS) -> Path:
        """Return a scheme's index. Past the usual gallery, its rows are copies under new labels."""
        if not (path := self.work / f"{name}.index").exists():
            Index.build(self.gallery(USUAL_PHOTOS), path, self.scheme(name)).close()
        copies = photos // USUAL_PHOTOS - 1
        return self.kept(f"{name}-{photos}.index", partial(_copy, path, copies)) if copies else path

    def kit(self, name: str) -> Path:
        """Return the kit of that index."""

        def export(path: Path) -> None:
            with Index.open(self.index(name)) as index:
                index.export_kit(path)

        return self.kept(f"{name}.kit", export)

    def _trained(self, spec: str, name: str, photos: list[Path]) -> Path:
        if not (path := self.work / f"{name}.model").exists():
            train(spec, self._folder(f"{len(photos)} to train on", photos), path)
        return path

    def _folder(self, name: str, photos: list[Path]) -> Path:
        for number, photo in enumerate(photos):
            copy = f"{name}/{photo.parent.name}/{number}{photo.suffix}"
            self.kept(copy, lambda path, photo=photo: shutil.copyfile(photo, path))
        return self.work / name


def _copy(source: Path, copies: int, path: Path) -> None:
    with closing(sqlite3.connect(shutil.copyfile(source, path))) as db, db:
        [(last,)] = db.execute("SELECT max(id) FROM photos")
        for shift in range(last, last * (copies + 1), last):
            for table, columns in (
                ("photos", "id + ?1, label || ' ' || ?1, '', 0, NULL, randomblob(32)"),
                ("records", "photo + ?1, kit, vector, NULL"),
                ("details", "photo + ?1, kit, arrays"),
            ):
                rows = f"SELECT {columns} FROM {table} WHERE {columns.split()[0]} <= ?2"
                db.execute(f"INSERT INTO {table} {rows}", (shift, last))
        db.execute(
            "UPDATE calibrations SET photos = photos * ?, last_photo = ?",
            (copies + 1, shift + last),
        )
