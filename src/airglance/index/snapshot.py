"""One kit's view of the gallery at one moment, ready to be searched."""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple, cast

import numpy as np

from airglance.core.files import Array, Arrays, unpack_small
from airglance.core.messages import Reception
from airglance.core.work import batches
from airglance.index.answers import Match
from airglance.index.finder import Finder, first_photos, vectors_of
from airglance.index.kits import StoredKit
from airglance.index.store import Store
from airglance.index.strangers import Crowding, Strangers
from airglance.schemes.contract import Aim, Aimer, Gallery, Heard, Ranking, Searchers, is_empty

_ROWS = "SELECT label, id, path, vector FROM photos CROSS JOIN records ON id = photo WHERE kit = ?"
_LISTED = "IN (SELECT value FROM json_each(?))"
# The labels that are kept for each that a searcher looks at, since their means may reorder them.
_KEPT = 1.25


class Row(NamedTuple):
    """An enrolled photo."""

    label: str
    photo: int
    path: str
    vector: bytes


class Found(NamedTuple):
    """A ranking, with its labels named."""

    ranking: Ranking
    matches: tuple[Match, ...]
    vector: Array
    """That of the first match."""


class Snapshot:
    """Make and use it within transactions that see the same state of the store.

    With a `finder`, each search reads the photos that it needs. Without, all are read at once.
    """

    def __init__(self, store: Store, kit: StoredKit, finder: Finder | None) -> None:
        self._store, self._kit, self._finder = store, kit, finder
        self._labels = store.tally().labels
        self._whole = None
        if finder:
            finder.catch_up()
        else:
            self._whole = _Table(store, kit, store.run(_ROWS, kit.number))

    def find(self, heard: Heard, count: int, hidden: str | None = None) -> Found | None:
        """Rank an unscrambled reception; None if there is nothing to rank, or to rank by."""
        takes_none = isinstance(heard, Reception) and self._kit.recipe.scheme.progressive
        if is_empty(heard) and not takes_none:
            return None
        return (self._whole or self._likeliest(heard, count, hidden)).find(heard, count, hidden)

    def pairs(self, reception: Reception, photo: int) -> list[Array]:
        """Pair an unscrambled reception's keypoints with those of the photo of this id."""
        table = self._whole or _Table(self._store, self._kit, self._rows([photo]))
        return table.pairs(reception, photo)

    def crowding(self, strangers: Strangers) -> Crowding:
        """Place strangers in this gallery."""
        return Crowding(strangers, *self.vectors_and_labels(strangers.photos))

    def vectors_and_labels(self, photos: Array) -> tuple[Array, Array]:
        """Look photos up by id. One that was removed is like nothing, and has a label to itself."""
        rows = {row.photo: row for row in self._rows(photos.tolist())}
        any_vector = "SELECT vector FROM records WHERE kit = ? LIMIT 1"
        nothing = bytes(len(self._store.value(any_vector, self._kit.number) or b""))
        found = [rows.get(photo) for photo in photos.tolist()]
        numbers: dict[str | int, int] = {}
        labels = [
            numbers.setdefault(row.label if row else place, place)
            for place, row in enumerate(found)
        ]
        vectors = vectors_of([nothing, *(row.vector if row else nothing for row in found)])
        return vectors[1:], np.array(labels, int)

    def _rows(self, photos: list[int]) -> list[Row]:
        rows = self._store.run(f"{_ROWS} AND id {_LISTED}", self._kit.number, json.dumps(photos))
        return list(map(Row._make, rows))

    def _likeliest(self, heard: Heard, count: int, hidden: str | None) -> "_Table":
        """Score what the finder suggests in full, and gather the best labels' photos."""
        assert self._finder
        aims = cast(Aimer, self._kit.matcher).aims(heard)
        wanted = max(count, *(aim.labels for aim in aims))
        leads: set[int] = set()
        chosen: list[Row] = []
        for aim, (photos, kin) in zip(aims, self._finder.suggest(aims, wanted), strict=True):
            own: dict[str, int] = {}
            for row in self._by_score(aim, photos):
                if len(own) >= _KEPT * wanted:
                    break
                if row.label != hidden:
                    own.setdefault(row.label, row.photo)
                    chosen.append(row)
            leads.update(own.values(), kin)
        chosen += map(Row._make, first_photos(self._store, self._kit.number, leads))
        once = {row.photo: row for row in chosen}.values()
        return _Table(self._store, self._kit, once, self._labels)

    def _by_score(self, aim: Aim, photos: list[int]) -> Iterator[Row]:
        """Yield the photos, best first. Few are wanted, so each is named only as its turn comes."""
        listed = f"SELECT photo, vector FROM records WHERE kit = ? AND photo {_LISTED}"
        if records := self._store.run(listed, self._kit.number, json.dumps(photos)):
            order = np.argsort(-aim.scores(vectors_of([vector for _, vector in records])))
            for batch in batches(records[place] for place in order.tolist()):
                named = f"SELECT id, label, path FROM photos WHERE id {_LISTED}"
                rows = self._store.run(named, json.dumps([photo for photo, _ in batch]))
                names = {photo: (label, photo, path) for photo, label, path in rows}
                yield from (Row._make((*names[photo], vector)) for photo, vector in batch)


class _Table:
    """Some photos in memory, which were picked from among so many labels."""

    def __init__(self, store: Store, kit: StoredKit, rows: Iterable[Row], among: int = 0) -> None:
        columns = list(zip(*sorted(rows), strict=True)) or [()] * 4
        self._labels, self._photos, self._paths, blobs = columns
        counts = {label: len(list(group)) for label, group in groupby(self._labels)}
        self._numbers = {label: number for number, label in enumerate(counts)}
        self._vectors = vectors_of(blobs)
        starts = np.cumsum([0, *counts.values()])
        detail = partial(_detail, store, kit.number, self._photos)
        self._searchers = Searchers(
            kit.matcher, Gallery(self._vectors, starts, detail, among=among)
        )

    def find(self, heard: Heard, count: int, hidden: str | None) -> Found | None:
        if len(self._numbers) <= (hidden in self._numbers):
            return None
        ranking = self._searchers.rank(heard, count, self._numbers.get(hidden or ""))
        matches = tuple(
            Match(self._labels[row], self._paths[row], float(score), self._photos[row])
            for row, score in zip(ranking.rows, ranking.scores, strict=True)
        )
        return Found(ranking, matches, self._vectors[ranking.rows[0]])

    def pairs(self, reception: Reception, photo: int) -> list[Array]:
        if photo not in self._photos:
            return []
        return self._searchers.pairs(reception, self._photos.index(photo))


def _detail(store: Store, kit: int, photos: Sequence[int], row: int) -> Arrays:
    own = "SELECT arrays FROM details WHERE photo = ? AND kit = ?"
    return unpack_small(store.value(own, photos[row], kit))
