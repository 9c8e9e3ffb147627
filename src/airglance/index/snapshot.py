"""One kit's view of the gallery at one moment, ready to be searched."""

from itertools import groupby

import numpy as np

from airglance.core.files import Array, Arrays, unpack_small
from airglance.core.messages import Reception
from airglance.index.answers import Match
from airglance.index.kits import StoredKit
from airglance.index.store import Store
from airglance.index.strangers import Crowding, Strangers
from airglance.schemes.contract import Gallery, Heard, Ranking, Searchers, is_empty


class Snapshot:
    """Make and use it within transactions that see the same state of the store."""

    def __init__(self, store: Store, kit: StoredKit) -> None:
        self._store = store
        self._kit = kit
        rows = store.run(
            "SELECT id, label, path, vector FROM photos JOIN records ON id = photo WHERE kit = ? "
            "ORDER BY label, id",
            kit.number,
        )
        self._photos = [photo for photo, *_ in rows]
        self._labels = [label for _, label, *_ in rows]
        self._paths = [path for _, _, path, _ in rows]
        counts = {label: len(list(group)) for label, group in groupby(self._labels)}
        self.label_numbers = {label: number for number, label in enumerate(counts)}
        self._searcher = None
        self._vectors = np.zeros((0, 0), np.float32)
        if rows:
            joined = b"".join(vector for *_, vector in rows)
            self._vectors = np.frombuffer(joined, "<f4").reshape(len(rows), -1)
            gallery = Gallery(self._vectors, np.cumsum([0, *counts.values()]), self._detail)
            self._searcher = Searchers(kit.matcher, gallery)

    def rank(self, heard: Heard, count: int, hidden: str | None = None) -> Ranking | None:
        """Rank an unscrambled reception; None if there is nothing to rank, or to rank by."""
        takes_none = isinstance(heard, Reception) and self._kit.recipe.scheme.progressive
        if is_empty(heard) and not takes_none:
            return None
        if self._searcher is None or self.label_numbers.keys() == {hidden}:
            return None
        return self._searcher.rank(heard, count, self.label_numbers.get(hidden or ""))

    def pairs(self, reception: Reception, photo: int) -> list[Array]:
        """Pair an unscrambled reception's keypoints with those of the photo of this id."""
        if self._searcher is None or photo not in self._photos:
            return []
        return self._searcher.pairs(reception, self._photos.index(photo))

    def best_label(self, ranking: Ranking) -> str:
        """Name the first of a ranking."""
        return str(self._labels[ranking.rows[0]])

    def best_photo(self, ranking: Ranking) -> int:
        """Return the id of the first of a ranking."""
        return int(self._photos[ranking.rows[0]])

    def best_vector(self, ranking: Ranking) -> Array:
        """Return the vector of the first of a ranking."""
        return np.asarray(self._vectors[ranking.rows[0]])

    def crowding(self, strangers: Strangers) -> Crowding:
        """Place strangers in this gallery."""
        return Crowding(strangers, *self.vectors_and_labels(strangers.photos))

    def vectors_and_labels(self, photos: Array) -> tuple[Array, Array]:
        """Look photos up by id. One that was removed is like nothing, and has a label to itself."""
        vectors = np.zeros((len(photos), self._vectors.shape[1]), np.float32)
        labels = -1 - np.arange(len(photos))
        rows = {photo: row for row, photo in enumerate(self._photos)}
        for place, photo in enumerate(photos.tolist()):
            if (row := rows.get(photo)) is not None:
                vectors[place] = self._vectors[row]
                labels[place] = self.label_numbers[self._labels[row]]
        return vectors, labels

    def matches(self, ranking: Ranking) -> tuple[Match, ...]:
        """Name all of a ranking."""
        return tuple(
            Match(self._labels[row], self._paths[row], float(score), self._photos[row])
            for row, score in zip(ranking.rows, ranking.scores, strict=True)
        )

    def _detail(self, row: int) -> Arrays:
        return unpack_small(
            self._store.value(
                "SELECT arrays FROM details WHERE photo = ? AND kit = ?",
                *(self._photos[row], self._kit.number),
            )
        )
