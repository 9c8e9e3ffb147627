"""The messages that calibrate a kit: the gallery's own photos, and any queries the user gave."""

import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from airglance.core import photos
from airglance.core.errors import GalleryError
from airglance.core.files import Array
from airglance.core.work import Progress, counted, in_parallel
from airglance.index import calibration, finder
from airglance.index.kits import MOST_FITTED_PHOTOS, StoredKit
from airglance.index.probes import Probe, columns
from airglance.index.rehearsal import MOST_PROBES
from airglance.index.snapshot import Snapshot
from airglance.index.sources import Source
from airglance.index.store import Store
from airglance.index.strangers import NO_EVIDENCE, Strangers
from airglance.schemes import registry
from airglance.schemes.contract import Heard

FEWEST_QUERIES = 20
MOST_QUERIES = 2000
# The share of the gallery that may come or go before it is calibrated anew.
_DRIFT = 0.05
# A gallery this many times the size that was rehearsed has closer rivals.
_OUTGROWN = 4
_QUERY_QUALITY = 92


def replace_queries(
    store: Store, known: Sequence[Source], strangers: Sequence[Source], progress: Progress
) -> None:
    """Keep the user's queries, so that they serve later galleries and kits too."""
    given = [(s, s.label) for s in known] + [(s, None) for s in strangers]
    if not FEWEST_QUERIES <= len(given) <= MOST_QUERIES:
        raise GalleryError(
            f"calibrating takes {FEWEST_QUERIES} to {MOST_QUERIES} photos, not {len(given)}"
        )
    if unknown := sorted({s.label for s in known if not store.has_label(s.label)}):
        raise GalleryError(
            f"the gallery lacks {len(unknown)} of the queries' labels, such as {unknown[0]!r}: "
            "name each query's folder after its label, or give it as a stranger"
        )

    def read(source: Source) -> bytes:
        return photos.to_jpeg(photos.load(source.photo), photos.WORKING_SIDE_PX, _QUERY_QUALITY)

    reading = in_parallel(read, (source for source, _ in given))
    jpegs = list(counted(reading, "Reading", len(given), progress))
    items = set(jpegs[: len(known)])
    enrolled = store.column(
        "SELECT path FROM photos WHERE path IN (SELECT value FROM json_each(?))",
        json.dumps([source.path for source in strangers]),
    )
    for source, jpeg in zip(strangers, jpegs[len(known) :], strict=True):
        if jpeg in items or source.path in enrolled:
            raise GalleryError(f"{source.path} is given as a stranger, but is of a gallery item")
    with store.transaction():
        store.run("DELETE FROM trials")
        for (_, label), jpeg in zip(given, jpegs, strict=True):
            store.run("INSERT INTO trials VALUES (NULL, ?, ?)", label, jpeg)
        mark_stale(store)


def mark_stale(store: Store) -> None:
    """Have every kit calibrated anew; until then the old calibration answers."""
    store.run("UPDATE calibrations SET photos = -1")


def calibrate_if_stale(store: Store, kit: StoredKit, progress: Progress) -> None:
    """Calibrate a new kit, or one whose gallery has drifted."""
    for then, last in store.run(
        "SELECT photos, last_photo FROM calibrations WHERE kit = ?", kit.number
    ):
        came = store.value("SELECT count(*) FROM photos WHERE id > ?", last)
        went = then - (store.tally().photos - came)
        if came + went <= _DRIFT * then and then >= 0:
            return
    _encode_queries(store, kit, progress)
    with store.transaction(writes=False):
        photo_count, last = store.tally().photos, store.value("SELECT max(id) FROM photos") or 0
        fitted = _calibrate(store, kit, progress)
    store.run(
        "REPLACE INTO calibrations VALUES (?, ?, ?, ?)",
        *(kit.number, photo_count, last, fitted.packed()),
    )


def _encode_queries(store: Store, kit: StoredKit, progress: Progress) -> None:
    missing = store.column(
        "SELECT id FROM trials EXCEPT SELECT trial FROM trial_messages WHERE kit = ?", kit.number
    )
    if not missing:
        return
    encoder = registry.encoder(kit.kit.scheme, kit.kit.model, kit.kit.backbone)
    for trial in counted(missing, "Encoding queries", len(missing), progress):
        picture = photos.load(store.value("SELECT jpeg FROM trials WHERE id = ?", trial))
        message = Probe.of_query(kit.recipe.scheme, encoder, picture).packed()
        store.run("REPLACE INTO trial_messages VALUES (?, ?, ?)", trial, kit.number, message)


class _Trial(NamedTuple):
    label: str | None
    messages: bytes
    photo: int | None
    """The photo itself, or one of its label's."""


def _calibrate(store: Store, kit: StoredKit, progress: Progress) -> calibration.Calibration:
    snapshot = Snapshot(store, kit, finder.Finder(store, kit) if finder.suits(store, kit) else None)
    sizes, labels = columns(kit.recipe.scheme), store.tally().labels
    queries = store.run(
        "SELECT label, message, (SELECT min(id) FROM photos WHERE label = trials.label) "
        "FROM trials JOIN trial_messages ON id = trial WHERE kit = ?",
        kit.number,
    )
    probes = store.run(
        "SELECT label, probe, id FROM photos CROSS JOIN records ON id = photo WHERE kit = ? "
        "AND probe NOT NULL ORDER BY picture_sha256 LIMIT ?",
        *(kit.number, MOST_PROBES),
    )
    photo_counts = {
        label: store.value("SELECT count(*) FROM photos WHERE label = ?", label)
        for label, *_ in probes + queries
    }

    def outcome(trial: _Trial, heard: Heard, *, hide: bool) -> tuple[float, bool, int]:
        found = snapshot.find(heard, 1, trial.label if hide else None)
        if found is None:
            return NO_EVIDENCE, False, trial.photo or 0
        [best] = found.matches
        return found.ranking.evidence, best.label == trial.label, trial.photo or best.photo

    def ask(task: str, trials: list[_Trial], *, hide: bool) -> Array:
        """Return trials x sizes x (evidence, whether the answer was right, a photo it is like)."""
        outcomes = [
            outcome(trial, heard, hide=hide)
            for trial in counted(trials, task, len(trials), progress)
            for heard in Probe.read(kit.recipe.scheme, trial.messages).receptions()
        ]
        return np.array(outcomes).reshape(-1, len(sizes), 3)

    def as_strangers(task: str, trials: list[_Trial], *, alike: bool) -> Strangers:
        # Hiding its label must leave another to be mistaken for.
        trials = [t for t in trials if labels > bool(photo_counts[t.label])]
        outcomes = ask(task, trials, hide=True)
        counts = np.array([photo_counts[t.label] if alike else 1 for t in trials])
        return Strangers.of(outcomes[..., 0], counts, outcomes[:, -1, 2].astype(int))

    own, given = ([_Trial(*row) for row in rows] for rows in (probes, queries))
    rehearsal, today = kit.rehearsal, as_strangers("Calibrating", own, alike=True)
    if store.tally().photos > _OUTGROWN * min(kit.last_fitted_photo, MOST_FITTED_PHOTOS):
        rehearsal = calibration.outgrown(rehearsal, today)
    tried = as_strangers("Trying strangers", given, alike=False)
    strangers = calibration.pooled(rehearsal + today, tried)
    crowding = snapshot.crowding(strangers)
    known = ask("Trying queries", [t for t in given if photo_counts[t.label]], hide=False)
    vectors, _ = snapshot.vectors_and_labels(known[:, -1, 2].astype(int))
    for row, vector in zip(known, vectors, strict=True):
        row[:, 2] = crowding.near(vector)
    share = store.setting("stranger_share", calibration.STRANGER_SHARE)
    return calibration.fit(sizes, strangers, crowding, known, share)
