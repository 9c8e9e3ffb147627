"""The file beside a large index that says which of its photos are worth scoring.

It only ever suggests ids: vectors, labels and keypoints are read from the index. It names the last
change that it knows by number and by random mark. So the file of another index, or of a copy that
has gone its own way, is never taken, and the changes since are read from the index before a search.
"""

import json
import logging
import shutil
import zipfile
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from airglance.core.errors import FormatError, StorageError
from airglance.core.files import Array, pack, prefixed, under, written_whole
from airglance.core.kit import arrays_of
from airglance.core.work import Progress, silent
from airglance.features.pooling import unit
from airglance.index.kits import StoredKit
from airglance.index.store import Store
from airglance.schemes.contract import Aim, Aimer

if TYPE_CHECKING:
    from airglance.index.sieve import Sieve

VERSION = 1
LARGE_PHOTOS = 30_000
"""From here on, finding a few photos is quicker than scoring all."""
LABEL_PHOTOS = 32
"""A label's mean is then that of its first photos, so many at most."""
# Opening reads the changes that the file lacks, so it is written anew after so many.
_LAG_PHOTOS, _LAG_SHARE = 1000, 0.01
_SAMPLE_PHOTOS = 4096
_CHUNK_PHOTOS = 16_384
# Each label's first photo is in a sieve of its own, so that no few labels can fill a short list.
# The mean of a label of several photos goes by the id of the last.
_PARTS = ("first", "later", "means")
_KIN = "FROM photos AS kin WHERE label = photos.label"
_RECORDS = (
    f"SELECT id, vector, id > (SELECT min(id) {_KIN}), id = (SELECT max(id) {_KIN}), label "
    "FROM photos CROSS JOIN records ON id = photo WHERE kit = ?"
)

log = logging.getLogger("airglance")


class Suggestion(NamedTuple):
    """Ids of photos."""

    photos: list[int]
    kin: list[int]
    """One of each label whose mean scores well."""


class _Change(NamedTuple):
    number: int
    mark: int


def suits(store: Store, kit: StoredKit) -> bool:
    """Say whether a kit's gallery is searched through a finder."""
    if not (store.keeps_tallies() and isinstance(kit.matcher, Aimer)):
        return False
    waiting = store.value("SELECT count(*) FROM unenrolled WHERE kit = ?", kit.number)
    return bool(store.tally().photos - waiting >= LARGE_PHOTOS)


def path_of(index: Path, kit_id: str) -> Path:
    """Name a kit's finder."""
    return Path(f"{index}.{kit_id}.finder")


def files_of(index: Path) -> dict[str, Path]:
    """Return the finders that lie beside an index, by their kits' ids."""
    found = index.parent.glob(f"*.{'[0-9a-f]' * 8}.finder")
    return {file.suffixes[-2][1:]: file for file in found if Path(file.stem).stem == index.name}


def vectors_of(blobs: Sequence[bytes]) -> Array:
    """Read records' vectors as rows."""
    return np.frombuffer(b"".join(blobs), "<f4").reshape(len(blobs), -1 if blobs else 0)


def first_photos(store: Store, kit: int, photos: Iterable[int]) -> list[Any]:
    """Return the label, id, path and vector of the first photos of each one's label, in turn."""
    return store.run(
        "SELECT kin.label, photo, kin.path, vector FROM json_each(?) "
        "CROSS JOIN photos AS given ON given.id = value CROSS JOIN photos AS kin ON kin.id IN "
        "(SELECT id FROM photos WHERE label = given.label ORDER BY id LIMIT ?) "
        "CROSS JOIN records ON kin.id = photo WHERE kit = ? ORDER BY json_each.rowid",
        *(json.dumps(list(photos)), LABEL_PHOTOS, kit),
    )


def keep_up(store: Store, kits: Iterable[StoredKit], progress: Progress) -> None:
    """Write each finder that is missing or lags far behind, and delete those of no use."""
    needed = {kit.kit.id: kit for kit in kits if suits(store, kit)}
    for name, file in files_of(store.place).items():
        if name not in needed:
            file.unlink(missing_ok=True)
    for kit in needed.values():
        with store.transaction(writes=False):
            Finder(store, kit).keep_up(progress)


class Finder:
    """Use it within a transaction."""

    def __init__(self, store: Store, kit: StoredKit) -> None:
        self._store, self._kit, self._path = store, kit.number, path_of(store.place, kit.kit.id)
        self._sieves: dict[str, Sieve] = {}
        self._known: _Change | None = None
        self._removed: set[int] = set()
        self._beside = ThreadPoolExecutor(2)  # faiss gives one question one thread.
        # Room for a million photos' inner pages, so that a record takes one read.
        store.run("PRAGMA cache_size = -65536")

    def keep_up(self, progress: Progress) -> None:
        """Write the file anew if it cannot be used, or lags far behind."""
        known = None
        unusable = suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile)
        with unusable, self._path.open("rb") as file:
            known = _Change(*np.load(file, allow_pickle=False)["change"].tolist())
        if not self._is_recent(known):
            self._build(progress)

    def catch_up(self) -> None:
        """Come level with the index."""
        if not self._is_ours(self._known) or len(self._removed) > self._most_lag():
            self._read()
        assert self._known
        latest = self._latest()
        changed = self._store.column(
            "SELECT DISTINCT photo FROM changes WHERE kit = ? AND number > ?",
            *(self._kit, self._known.number),
        )
        self._known = None  # Until it is level, in case this is interrupted.
        for start in range(0, len(changed), _CHUNK_PHOTOS):
            photos = changed[start : start + _CHUNK_PHOTOS]
            chosen = f"{_RECORDS} AND id IN (SELECT value FROM json_each(?))"
            rows = self._store.run(chosen, self._kit, json.dumps(photos))
            self._take(rows)
            self._removed |= set(photos) - {photo for photo, *_ in rows}
        self._known = latest

    def suggest(self, aims: list[Aim], labels: int) -> list[Suggestion]:
        """Return what may be among the best so many `labels` for each aim."""
        count = round(labels * max(aim.margin for aim in aims))
        found = []
        others = [self._beside.submit(self._sift, part, aims, count) for part in _PARTS[1:]]
        sifted = self._sift(_PARTS[0], aims, count), *(other.result() for other in others)
        for first, later, means in zip(*sifted, strict=True):
            # What scores below so many other labels is not worth a read from the disk.
            least, least_mean = (
                first[place - 1][1] if len(first) >= place else -np.inf for place in (count, labels)
            )
            photos = [photo for photo, _ in first]
            photos += [photo for photo, score in later if score >= least]
            kin = [photo for photo, score in means[:labels] if score >= least_mean]
            found.append(Suggestion(photos, kin))
        return found

    def _sift(self, part: str, aims: list[Aim], count: int) -> list[list[tuple[int, float]]]:
        """Sift for photos that have not been removed."""
        for asked in (count, count + len(self._removed)):
            sifted = self._sieves[part].sift(aims, asked)
            kept = [[pair for pair in own if pair[0] not in self._removed] for own in sifted]
            if all(len(some) >= 0.8 * len(own) for some, own in zip(kept, sifted, strict=True)):
                break
        return [own[:count] for own in kept]

    def _latest(self) -> _Change:
        last = "SELECT number, mark FROM changes WHERE kit = ? ORDER BY number DESC LIMIT 1"
        return _Change(*self._store.run(last, self._kit)[0])

    def _most_lag(self) -> float:
        return _LAG_PHOTOS + _LAG_SHARE * self._store.tally().photos

    def _is_ours(self, change: _Change | None) -> bool:
        mark = "SELECT mark FROM changes WHERE kit = ? AND number = ?"
        return bool(change and self._store.value(mark, self._kit, change.number) == change.mark)

    def _is_recent(self, change: _Change | None) -> bool:
        lag = self._latest().number - change.number if change else 0
        return self._is_ours(change) and lag <= self._most_lag()

    def _read(self) -> None:
        from airglance.index.sieve import Sieve  # faiss is slow to import.

        self._known, self._removed = None, set()
        with suppress(OSError, FormatError, KeyError, RuntimeError):
            arrays = arrays_of(self._path.read_bytes(), str(self._path), "finder", VERSION, "")
            self._sieves = {part: Sieve.read(under(part, arrays)) for part in _PARTS}
            self._known = _Change(*arrays["change"].tolist())
        if not self._is_recent(self._known):
            log.warning("making %s, once: it is missing, old, or not this index's", self._path)
            self._build(silent)

    def _build(self, progress: Progress) -> None:
        from airglance.index.sieve import Sieve

        self._known, self._removed = None, set()
        sample = self._store.run(
            f"{_RECORDS} ORDER BY picture_sha256 LIMIT ?", self._kit, _SAMPLE_PHOTOS
        )
        empty = Sieve.fitted(vectors_of([vector for _, vector, *_ in sample])).arrays()
        self._sieves = {part: Sieve.read(empty) for part in _PARTS}
        last, done, total = 0, 0, self._store.tally().photos
        following = f"{_RECORDS} AND id > ? ORDER BY id LIMIT ?"
        while rows := self._store.run(following, self._kit, last, _CHUNK_PHOTOS):
            self._take(rows)
            last, done = rows[-1][0], done + len(rows)
            progress("Preparing the search", done, total)
        self._known = self._latest()
        self._write()

    def _take(self, rows: list[tuple[int, bytes, bool, bool, str]]) -> None:
        for part, wanted in (("first", False), ("later", True)):
            own = {photo: vector for photo, vector, later, *_ in rows if later == wanted}
            self._sieves[part].add(np.array(list(own)), vectors_of(list(own.values())))
        ended = {label: photo for photo, _, later, last, label in rows if later and last}
        if kin := first_photos(self._store, self._kit, ended.values()):
            labels, _, _, vectors = zip(*kin, strict=True)
            starts = [n for n, label in enumerate(labels) if not n or label != labels[n - 1]]
            means = unit(np.add.reduceat(vectors_of(vectors), starts))
            self._sieves["means"].add(np.array([ended[labels[n]] for n in starts]), means)

    def _write(self) -> None:
        arrays = {"airglance_finder": np.array(VERSION), "change": np.array(self._known)}
        for part, sieve in self._sieves.items():
            arrays |= prefixed(part, sieve.arrays())
        try:
            with written_whole(self._path, overwrite=True) as scratch:
                scratch.touch(0o600)
                scratch.write_bytes(pack(arrays))
                shutil.copymode(self._store.place, scratch)
        except StorageError as error:
            log.warning("%s; it will be made again each time that the index is opened", error)
