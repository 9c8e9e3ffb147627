"""Growing an index of real photos into a large one, without the days that indexing it would take.

Half of the growth is in depth, and half in breadth. Each real label gets a family of look-alikes,
as like each other as it is to its nearest real rival. They share the keypoints of a quarter of the
photo, as cartons share a logo; its other words stand in other places. All that is then copied
with the vectors' signs flipped at random and the keypoints' places changed round: a site of other
things, as crowded as the first.
"""

import hashlib
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import count, islice
from pathlib import Path

import numpy as np

from airglance import Index
from airglance.core.files import pack, unpack
from airglance.core.symbols import DEFAULT_SYMBOLS
from airglance.features.pooling import unit
from airglance.index.rehearsal import MOST_PROBES
from airglance.schemes.glance import encoder, wire

# A camera's vector of a gallery photo has about this cosine with the photo's record.
_QUERY_COSINE = 0.85
# The share of a logo's keypoints that another photo of it has.
_FOUND_AGAIN = 0.5


def _blend(vectors, cosines, noise):
    return unit(cosines * vectors + np.sqrt(1 - cosines**2) * noise).astype("<f4")


def _look_alike(detail, logo, rng):
    """Keep those of the keypoints nearest to `logo` that are found again. Deal the rest anew."""
    order = np.arange(len(detail["poses"]))
    near = np.argsort(np.hypot(*(detail["poses"][:, :2] - logo).T))[: len(order) // 4]
    away = np.setdiff1d(order, near[rng.random(len(near)) < _FOUND_AGAIN])
    order[away] = rng.permutation(away)
    return detail | {"words": detail["words"][order], "odds": detail["odds"][order]}


def _distractors(labels, vectors, details, photos, rng) -> Iterator[tuple[str, np.ndarray, dict]]:
    names, own = np.unique(labels, return_inverse=True)
    rivals = np.where(own[:, None] == own, 0, vectors @ vectors.T).max(axis=1)
    to_centre = np.sqrt(np.bincount(own, rivals) / np.bincount(own))[own, None]

    def unrelated():
        signs = rng.choice([-1, 1], (len(names), vectors.shape[1]))
        return (vectors[rng.integers(len(vectors), size=len(names))] * signs)[own]

    # The real label is one of its family, and no nearer to the centre than the others.
    centres = _blend(vectors, to_centre, unrelated())
    logos = rng.uniform(-0.3, 0.3, (len(vectors), 2))
    family = [(vectors, details)] + [
        (
            _blend(centres, to_centre, unrelated()),
            [_look_alike(*each, rng) for each in zip(details, logos, strict=True)],
        )
        for _ in range(round((photos / len(vectors)) ** 0.5) - 1)
    ]
    for site in count():
        signs = rng.choice(np.float32([-1, 1]), vectors.shape[1]) if site else np.float32(1)
        for member, (rows, kept) in enumerate(family):
            if site or member:
                moved = (one | {"poses": np.roll(one["poses"], site, axis=0)} for one in kept)
                named = (f"{label} {site}.{member}" for label in labels)
                yield from zip(named, rows * signs, moved, strict=True)


def _probe(codec, vector, detail, rng):
    """Return what a camera would send of a distractor, as the index keeps it."""
    noise = vector * rng.choice([-1, 1], len(vector))
    seen = _blend(vector, _QUERY_COSINE, noise)
    poses = detail["poses"].astype(np.float32)
    central = np.argsort(np.hypot(*poses[:, :2].T))[: encoder.KEYPOINTS]
    central.sort()
    keypoints = wire.write_keypoints([(poses[central], detail["words"][central, 0].astype(int))])
    symbols = codec.symbols(seen, DEFAULT_SYMBOLS).astype("<c8")
    return wire.write_stages([codec.quantiser.encode(seen)]) + keypoints + symbols.tobytes()


def grow(source: Path, path: Path, photos: int) -> None:
    """Write an index of `photos` photos. Its distractors have no pictures, and it is calibrated."""
    rng, draft = np.random.default_rng(0), shutil.copyfile(source, path.with_suffix(".growing"))
    with Index.open(source) as index:
        codec = encoder.Codec(index.kit().model)
    with closing(sqlite3.connect(draft)) as db, db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -500000")
        [(kit,)] = db.execute("SELECT number FROM kits")
        real = db.execute(
            "SELECT label, vector, arrays FROM photos JOIN records ON id = records.photo "
            "JOIN details ON id = details.photo"
        ).fetchall()
        labels, vectors, details = zip(*real, strict=True)
        vectors = np.stack([np.frombuffer(vector, "<f4") for vector in vectors])
        made = _distractors(labels, vectors, list(map(unpack, details)), photos, rng)
        for label, vector, detail in islice(made, photos - len(real)):
            digest = hashlib.sha256(vector).digest()
            # A calibration asks the photos of the lowest hashes, so only those need a probe.
            asked = int.from_bytes(digest[:4]) / 2**32 < 1.2 * MOST_PROBES / photos
            probe = _probe(codec, vector, detail, rng) if asked else None
            new = db.execute(
                "INSERT INTO photos VALUES (NULL, ?, '', 0, NULL, ?)", (label, digest)
            ).lastrowid
            db.execute("INSERT INTO records VALUES (?, ?, ?, ?)", (new, kit, vector.data, probe))
            db.execute("INSERT INTO details VALUES (?, ?, ?)", (new, kit, pack(detail)))
    with Index.open(draft.rename(path)) as index:
        index.calibrate()
