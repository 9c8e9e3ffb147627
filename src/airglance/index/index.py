"""The index: a gallery, its kits, and the answer to a message."""

import difflib
import io
import os
import shlex
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image

from airglance.core.errors import GalleryError, MessageError, SettingsError, StorageError
from airglance.core.files import Array, PathLike, existing_file, refuse_existing, written_whole
from airglance.core.kit import Kit
from airglance.core.messages import Reception
from airglance.core.photos import Photo
from airglance.core.symbols import NoisySymbols
from airglance.core.work import Progress, silent
from airglance.index import calibration, finder, kits, sources, trials
from airglance.index.answers import Answer
from airglance.index.draft import draft
from airglance.index.holdings import Holdings
from airglance.index.intake import Summary, take_in
from airglance.index.kits import Recipe, StoredKit
from airglance.index.replica import is_replica
from airglance.index.store import Store
from airglance.schemes.contract import Heard, symbols_of

# On either side of a misspelt one, in their order.
_LABELS_TO_SUGGEST_FROM = 5000


@dataclass(frozen=True)
class KitInfo:
    """One kit of an index."""

    id: str
    scheme: str
    file_bytes: int


@dataclass(frozen=True)
class Info:
    """What an index holds."""

    path: str
    file_bytes: int
    photos: int
    labels: int
    unfinished: int
    """Photos that an interrupted `add` stored, and the next `add` will make searchable."""
    kits: tuple[KitInfo, ...]
    """Oldest first."""
    false_match_rate: float
    stranger_share: float
    calibration_queries: int


class Index:
    """A gallery in one file. Make one with `build`, and come back to it with `open`."""

    def __init__(self, holdings: Holdings) -> None:
        self._holdings, self._following = holdings, threading.Lock()
        self.summary = Summary()
        """What became of the files of the latest `build` or `add`."""

    @classmethod
    def open(cls, path: PathLike, *, exhaustive: bool = False) -> Self:
        """Open an index file. If `exhaustive`, searches score every photo even of a large one."""
        if not Path(path).exists() and Path(f"{path}.partial").exists():
            raise GalleryError(f"{path} is unfinished: run the same `index` again to carry on")
        return cls(Holdings(Store(existing_file(path, "index")), exhaustive=exhaustive))

    @classmethod
    def build(
        cls,
        photos: PathLike,
        path: PathLike,
        scheme: str = "glance",
        *,
        backbone: PathLike | None = None,
        overwrite: bool = False,
        progress: Progress = silent,
    ) -> Self:
        """Index a folder of photos. If this is interrupted, the same call carries on.

        `backbone` is an ONNX file, or a folder with DINOv2's `model.safetensors`.
        """
        path = Path(path)
        if not overwrite or path.is_dir():
            refuse_existing(path)
        found, others = sources.find(photos)
        recipe = Recipe.to_fit(scheme, backbone)
        job = f"{sources.as_text(str(Path(photos).resolve()))} {recipe.key}"
        with draft(path, job) as store:
            summary = take_in(store, found, others, progress)
            if not (stored := store.value("SELECT count(*) FROM photos")):
                raise GalleryError(f"none of the {len(found)} photos in {photos} can be used")
            # What an interrupted run stored is as new to this index as the rest.
            resumed = min(stored - summary.added, summary.already_there)
            summary.added += resumed
            summary.already_there -= resumed
            if not store.value("SELECT count(*) FROM kits"):
                kits.fit(store, recipe, progress)
            Holdings(store).catch_up(progress)
        index = cls.open(path)
        index.summary = summary
        return index

    def add(
        self,
        photos: Photo | list[Photo],
        label: str | None = None,
        *,
        progress: Progress = silent,
    ) -> Summary:
        """Add a folder, a photo, or a list of either. Kits in the field stay valid.

        `label` overrides the labels that folders and stems would give.
        """
        self._refuse_a_replica()
        found: list[sources.Source] = []
        others = 0
        for given in photos if isinstance(photos, list | tuple) else [photos]:
            own, passed_over = sources.find(given, label)
            found += own
            others += passed_over
            if isinstance(given, str | os.PathLike) and own[0].named_by_stem:
                self._refuse_a_labels_folder(Path(given))
        held = self._held
        self.summary = take_in(held.store, found, others, progress)
        held.catch_up(progress)
        if len(self.summary.broken) == len(found):
            raise GalleryError(": ".join(["no photo could be used", *self.summary.broken[:1]]))
        return self.summary

    def remove(self, *labels: str, photo: int | None = None, progress: Progress = silent) -> int:
        """Remove every photo of the `labels`, and the `photo` of this id. Return how many went."""
        self._refuse_a_replica()
        held = self._held
        with held.store.transaction():
            doomed = {number for label in labels for number in _photos(held.store, label)}
            if photo is not None:
                _jpeg(held.store, photo)
                doomed.add(photo)
            for number in doomed:
                held.store.run("DELETE FROM photos WHERE id = ?", number)
        held.catch_up(progress)
        return len(doomed)

    def search(
        self,
        message: bytes | Array | Heard,
        *,
        kit: str | None = None,
        top: int = 5,
        false_match_rate: float | None = None,
    ) -> Answer:
        """Answer a message of bytes or of channel symbols, or what arrived of one.

        Without the `kit` id that the camera holds, every kit is tried and the surest answers.
        """
        reception: Heard
        if isinstance(message, NoisySymbols | np.ndarray):
            reception = NoisySymbols.of(message)
        else:
            reception = Reception.of(message)
        if top < 1:
            raise SettingsError(f"top is at least 1, not {top}")
        rate = self.false_match_rate if false_match_rate is None else false_match_rate
        calibration.check_rate(rate)
        held, answers, refusals = self._held, [], []
        with held.store.transaction(writes=False):
            for live in held.live(kit):
                try:
                    answers.append(_answer(held, live, reception, top, rate))
                except MessageError as refusal:
                    refusals.append(refusal)
        if not answers:
            raise refusals[-1]
        return max(reversed(answers), key=lambda answer: answer.confidence)

    def keypoints(self, reception: Reception, photo: int, kit: str) -> list[Array]:
        """Pair a message's keypoints with a photo's, as `Explainer.pairs` does; if it has any."""
        held = self._held
        with held.store.transaction(writes=False):
            [live] = held.live(kit)
            return held.prepared(live)[0].pairs(reception.unscrambled(live.kit.key), photo)

    def export_kit(self, path: PathLike, *, kit: str | None = None, overwrite: bool = False) -> str:
        """Write the newest kit, or the `kit` of this id, for cameras. Return its id."""
        path, chosen = Path(path), self._held.live(kit)[-1]
        file = chosen.file()
        if path.is_file():
            if path.samefile(self._store.path):
                raise GalleryError(f"{path} is the index itself: choose another name")
            if path.stat().st_size == len(file) and path.read_bytes() == file:
                return chosen.kit.id
        with written_whole(path, overwrite=overwrite) as scratch:
            scratch.write_bytes(file)
        return chosen.kit.id

    def kit(self, kit: str | None = None) -> Kit:
        """Return the newest kit, or the `kit` of this id. `Camera(index.kit())` needs no file."""
        return self._held.live(kit)[-1].kit

    def kit_ids(self) -> list[str]:
        """Return the id of each kit, oldest first."""
        return [live.kit.id for live in self._held.live()]

    def kit_file(self, kit: str | None = None) -> bytes:
        """Return what `export_kit` writes."""
        return self._held.live(kit)[-1].file()

    def refit(
        self,
        scheme: str | None = None,
        *,
        backbone: PathLike | None = None,
        progress: Progress = silent,
    ) -> str:
        """Fit a new kit on today's gallery, beside the old ones. Return its id.

        The scheme and the backbone are the newest kit's unless they are given.
        """
        self._refuse_a_replica()
        held = self._held
        newest = held.live()[-1]
        recipe = Recipe.to_fit(scheme or newest.recipe.spec, backbone, newest.kit.backbone)
        unfinished = (kit for kit, ready in held.every_kit().items() if not ready)
        resumed = [kit.number for kit in unfinished if kit.recipe.key == recipe.key]
        number = resumed[0] if resumed else kits.fit(held.store, recipe, progress)
        held.catch_up(progress)
        return str(held.store.value("SELECT id FROM kits WHERE number = ?", number))

    def retire(self, kit: str) -> None:
        """Delete a kit. Its cameras get no more answers."""
        self._refuse_a_replica()
        held = self._held
        with held.store.transaction():
            [doomed] = held.live(kit)
            if len(held.live()) == 1:
                raise GalleryError(f"{kit} is the only kit: refit before you retire it")
            held.store.run("DELETE FROM kits WHERE number = ?", doomed.number)
        finder.path_of(held.store.place, kit).unlink(missing_ok=True)

    def calibrate(
        self,
        queries: PathLike | None = None,
        *,
        strangers: PathLike | None = None,
        false_match_rate: float | None = None,
        stranger_share: float | None = None,
        forget: bool = False,
        progress: Progress = silent,
    ) -> None:
        """Set how often a stranger may be named, and the share of strangers `confidence` assumes.

        `queries` is a folder of real queries, labelled as a gallery is, and `strangers` one of
        things that are not in the gallery. They replace any given before; `forget` drops those.
        """
        if false_match_rate is not None:
            calibration.check_rate(false_match_rate)
        if stranger_share is not None and not 0 <= stranger_share < 1:
            raise SettingsError(f"stranger_share is from 0 to below 1, not {stranger_share}")
        if queries or strangers or forget or (false_match_rate, stranger_share) != (None, None):
            self._refuse_a_replica()
        held = self._held
        if queries or strangers:
            known, unknown = (sources.find(f)[0] if f else [] for f in (queries, strangers))
            trials.replace_queries(held.store, known, unknown, progress)
        with held.store.transaction():
            if forget and not (queries or strangers):
                held.store.run("DELETE FROM trials")
                trials.mark_stale(held.store)
            if false_match_rate is not None:
                held.store.set("false_match_rate", false_match_rate)
            if stranger_share is not None:
                held.store.set("stranger_share", stranger_share)
                trials.mark_stale(held.store)
        held.catch_up(progress)

    @property
    def false_match_rate(self) -> float:
        """The greatest share of strangers that should get a label."""
        return float(self._store.setting("false_match_rate", calibration.FALSE_MATCH_RATE))

    def labels(self) -> dict[str, int]:
        """Return each label with its number of photos."""
        return dict(self._store.run("SELECT label, count(*) FROM photos GROUP BY label"))

    def find_labels(
        self, containing: str = "", offset: int = 0, limit: int = 100
    ) -> tuple[list[str], int]:
        """Return a page of the labels with this text in them, in any case, and how many have it."""
        store, text = self._store, sources.as_text(containing).casefold()
        every = "SELECT DISTINCT label FROM photos ORDER BY label"
        if not text:
            return store.column(f"{every} LIMIT ? OFFSET ?", limit, offset), store.tally().labels
        found = [label for label in store.column(every) if text in label.casefold()]
        return found[offset : offset + limit], len(found)

    def __contains__(self, label: str) -> bool:
        """Say whether the gallery has this label."""
        return self._store.has_label(sources.as_text(label))

    def photos(self, label: str) -> dict[int, str]:
        """Return the id and path of each of a label's photos."""
        return _photos(self._store, label)

    def newest_photo(self) -> int:
        """Return the highest id that can be found by a search; 0 if there is none."""
        return int(self._store.value("SELECT max(photo) FROM records") or 0)

    def picture(self, photo: int) -> Image.Image:
        """Return the index's own copy of a photo."""
        return Image.open(io.BytesIO(_jpeg(self._store, photo)))

    def info(self) -> Info:
        """Describe the index."""
        store = self._store
        with store.transaction(writes=False):
            live = store.run(
                "SELECT id, spec, length(file) FROM kits JOIN calibrations ON number = "
                "calibrations.kit JOIN kit_files ON number = kit_files.kit ORDER BY number"
            )
            return Info(
                os.fspath(store.path),
                store.place.stat().st_size,
                *store.tally(),
                store.unfinished(),
                tuple(KitInfo(*row) for row in live),
                store.setting("false_match_rate", calibration.FALSE_MATCH_RATE),
                store.setting("stranger_share", calibration.STRANGER_SHARE),
                store.value("SELECT count(*) FROM trials"),
            )

    def close(self) -> None:
        """Close the file."""
        self._holdings.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _refuse_a_replica(self) -> None:
        if is_replica((store := self._store).place):
            raise StorageError(
                f"{store.path} is a read-only copy: change the one it comes from, or make this "
                "one the original with `chmod u+w`"
            )

    def _refuse_a_labels_folder(self, folder: Path) -> None:
        """Its photos would each be labelled by their stem, which is seldom what is meant."""
        name = sources.as_text(folder.resolve().name)
        if folder.is_dir() and name in self:
            raise GalleryError(
                f"{folder} is named as a label is: to add to that label, give --label "
                f"{shlex.quote(name)}; to label each photo by its stem, give the photos themselves"
            )

    @property
    def _held(self) -> Holdings:
        """Follow a file that took this one's name. A call that began on the old one ends on it."""
        with self._following:
            if (held := self._holdings).store.replaced():
                self._holdings = Holdings(Store(held.store.place), exhaustive=held.exhaustive)
            return self._holdings

    @property
    def _store(self) -> Store:
        return self._held.store


def _answer(held: Holdings, kit: StoredKit, reception: Heard, top: int, rate: float) -> Answer:
    scheme, of_symbols = kit.recipe.scheme, isinstance(reception, NoisySymbols)
    if not (symbols_of(scheme) if of_symbols else scheme.sizes):
        sends = "bytes, and not symbols" if of_symbols else "channel symbols, and not bytes"
        raise MessageError(f"the kit {kit.kit.id}, of {kit.recipe.name}, sends {sends}")
    snapshot, judge = held.prepared(kit)
    found = snapshot.find(reception.unscrambled(kit.kit.key), top)
    if found is None:
        return Answer(None, 0.0, (), kit.kit.id)
    named, confidence = judge.verdict(found.ranking, found.vector, rate, of_symbols=of_symbols)
    return Answer(found.matches[0].label if named else None, confidence, found.matches, kit.kit.id)


def _photos(store: Store, label: str) -> dict[int, str]:
    if not isinstance(label, str):
        raise GalleryError(f"a label is text, not {type(label).__name__}")
    text = sources.as_text(label)
    rows = store.run("SELECT id, path FROM photos WHERE label = ?", text)
    if not rows:
        around = "SELECT DISTINCT label FROM photos WHERE label {} ? ORDER BY label {} LIMIT ?"
        sides = (around.format(*side) for side in (("<", "DESC"), (">", "ASC")))
        others = [x for side in sides for x in store.column(side, text, _LABELS_TO_SUGGEST_FROM)]
        near = difflib.get_close_matches(label, others, 3)
        hint = f"; did you mean {' or '.join(map(repr, near))}?" if near else ""
        raise GalleryError(f"no label {label!r} in {store.path}{hint}")
    return dict(rows)


def _jpeg(store: Store, photo: int) -> bytes:
    jpeg = store.value("SELECT jpeg FROM pictures WHERE photo = ?", photo)
    if jpeg is None:
        raise GalleryError(f"no photo with id {photo} in {store.path}")
    return bytes(jpeg)
