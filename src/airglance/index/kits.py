"""The kits of an index: fitting one, and enrolling the gallery under each."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
from threadpoolctl import threadpool_limits

from airglance.core import devices, photos
from airglance.core.errors import GalleryError, SettingsError
from airglance.core.files import Arrays, PathLike, pack, unpack
from airglance.core.kit import Kit, kit_file
from airglance.core.work import Progress, Shared, batches, counted, spread
from airglance.features.backbone import read_backbone
from airglance.features.runtime import accelerated
from airglance.index.probes import Probe
from airglance.index.rehearsal import rehearse
from airglance.index.store import Store
from airglance.index.strangers import Strangers
from airglance.schemes import registry
from airglance.schemes.contract import Matcher, Scheme

MOST_FITTED_PHOTOS = 2000
_OTHERS = 2


class _Sitting(NamedTuple):
    """All that describing a photo takes."""

    jpeg: bytes
    others: list[bytes]
    rng: np.random.Generator


@dataclass(frozen=True)
class Recipe(Shared):
    """A scheme with its settings and backbone: all that a description depends on."""

    name: str
    scheme: Scheme

    @classmethod
    def to_fit(cls, spec: str, backbone: PathLike | None, usual: bytes = b"") -> Self:
        """Read a scheme's spelling, and refuse at once a scheme that could not be fitted.

        With no `backbone`, it gets the `usual` graph, or else the default one.
        """
        graph = cache(lambda: usual if usual and not backbone else read_backbone(backbone))
        name, scheme = registry.scheme(spec, graph)
        getattr(scheme, "check", lambda: None)()
        if backbone and scheme.backbone and scheme.backbone != graph():
            raise SettingsError(f"the model of {name} holds its own backbone: give no other")
        return cls(name, scheme)

    @property
    def spec(self) -> str:
        """The scheme as users spell it."""
        return f"{self.name}:{self.scheme.options}"

    @cached_property
    def key(self) -> str:
        """The name under which its descriptions are saved."""
        return f"{self.spec} {hashlib.sha256(self.scheme.backbone).hexdigest()}"

    def gathered(self, store: Store, photo: int) -> bytes | _Sitting:
        """Return the photo's saved description, or what it is made from."""
        saved = store.value(
            "SELECT arrays FROM descriptions WHERE photo = ? AND recipe = ?", photo, self.key
        )
        if saved is not None:
            return bytes(saved)
        jpeg = store.value("SELECT jpeg FROM pictures WHERE photo = ?", photo)
        if jpeg is None:
            raise GalleryError("a photo was removed while it was being enrolled: run this again")
        rng = np.random.default_rng(int.from_bytes(hashlib.sha256(jpeg).digest()))
        others = [
            other
            for start in rng.integers(store.value("SELECT max(id) + 1 FROM photos"), size=_OTHERS)
            for other in store.column(
                "SELECT jpeg FROM pictures CROSS JOIN photos ON id = photo WHERE photo >= ? "
                "AND label != (SELECT label FROM photos WHERE id = ?) ORDER BY photo LIMIT 1",
                int(start),
                photo,
            )
        ]
        return _Sitting(jpeg, others, rng)

    def describe(self, device: str, given: bytes | _Sitting) -> Arrays:
        """Return the description of what was `gathered`."""
        if isinstance(given, bytes):
            return unpack(given)
        picture, *others = map(photos.load, (given.jpeg, *given.others))
        with accelerated(device):
            return self.scheme.describe(picture, others, given.rng)


class StoredKit(Shared):
    """One kit of an index."""

    def __init__(self, store: Store, number: int) -> None:
        self.number = number
        self._store = store
        [(spec, self.last_fitted_photo, rehearsal)] = store.run(
            "SELECT spec, last_fitted_photo, rehearsal FROM kits WHERE number = ?", number
        )
        self.rehearsal = Strangers(**unpack(rehearsal))
        self.kit = Kit.read(self.file(), f"a kit in {store.path}")
        self.recipe = Recipe(*registry.scheme(spec, lambda: self.kit.backbone))
        _ = self.matcher  # A kit of a newer version is refused here.

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_store": None}

    @cached_property
    def matcher(self) -> Matcher:
        """The server's side of the kit."""
        return self.recipe.scheme.matcher(self.kit.model)

    def saw(self, photo: int) -> bool:
        """Say whether the kit was fitted on a photo. Of a large gallery it saw only a sample."""
        return photo <= self.last_fitted_photo and photo in self._sample

    @cached_property
    def _sample(self) -> set[int]:
        return {photo for photo, *_ in _sampled(self._store, self.last_fitted_photo)}

    def enrol(self, description: Arrays, seen: bool) -> tuple[bytes, bytes | None, bytes]:
        """Return a photo's vector, probe and detail. Only a photo new to the fit is a probe."""
        record = self.matcher.enrol(description)
        probe = None
        if not seen:
            probe = Probe.of_photo(self.recipe.scheme, self.matcher, description).packed()
        return record.vector.astype("<f4").tobytes(), probe, pack(record.detail)

    def file(self) -> bytes:
        """Return the kit file's bytes."""
        return bytes(self._store.value("SELECT file FROM kit_files WHERE kit = ?", self.number))


def _sampled(store: Store, last_photo: int) -> list[tuple[int, str, bytes]]:
    """Hashes pick the sample and the seed, so a run that is resumed makes the same kit."""
    return store.run(
        "SELECT id, label, picture_sha256 FROM photos WHERE +id <= ? "
        "ORDER BY picture_sha256 LIMIT ?",
        *(last_photo, MOST_FITTED_PHOTOS),
    )


def fit(store: Store, recipe: Recipe, progress: Progress) -> int:
    """Fit a kit on the gallery, or on a sample of a large one. Return the kit's number."""
    chosen = _sampled(store, store.value("SELECT max(id) FROM photos"))
    if not chosen:
        raise GalleryError("the gallery has no photos to fit on")
    ids, labels, digests = zip(*chosen, strict=True)
    gathered = (recipe.gathered(store, photo) for photo in ids)
    described = spread(partial(recipe.describe, devices.chosen.get()), gathered)
    descriptions = []
    for batch in batches(
        counted(zip(ids, described, strict=True), "Describing", len(ids), progress)
    ):
        with store.transaction():
            for photo, arrays in batch:
                store.run(
                    "INSERT OR IGNORE INTO descriptions VALUES (?, ?, ?)",
                    *(photo, recipe.key, pack(arrays)),
                )
                descriptions.append(arrays)
    progress("Fitting", 0, 1)
    earlier = store.value("SELECT seq FROM sqlite_sequence WHERE name = 'kits'") or 0
    seed = int.from_bytes(hashlib.sha256(b"".join(digests)).digest())
    names, numbers = np.unique(labels, return_inverse=True)
    rng = np.random.default_rng([seed, earlier])
    with threadpool_limits(1):  # The rounding, and so the kit's id, would follow the threads.
        model = recipe.scheme.fit(descriptions, numbers.tolist(), len(names), rng)
    # A scheme may fit the same model again, and its kit must still be a new one.
    file = kit_file(recipe.name, {**model, "kit_number": np.array(earlier)}, recipe.scheme.backbone)
    progress("Fitting", 1, 1)
    strangers = rehearse(recipe.scheme, descriptions, numbers, np.array(ids), rng, progress)
    with store.transaction():
        number: int = store.value(
            "INSERT INTO kits VALUES (NULL, ?, ?, ?, ?) RETURNING number",
            *(Kit.read(file, "the new kit").id, recipe.spec, max(ids), pack(vars(strangers))),
        )
        store.run("INSERT INTO kit_files VALUES (?, ?)", number, file)
    return number


def enrol_missing(store: Store, kits: Sequence[StoredKit], progress: Progress) -> None:
    """Give every photo a record under every kit. Kits of one recipe share the slow step."""
    missing: dict[int, list[int]] = {}
    by_number = {kit.number: kit for kit in kits}
    for kit in kits:
        for photo in store.unenrolled(kit.number):
            missing.setdefault(photo, []).append(kit.number)

    def job(photo: int) -> _Enrolment:
        recipes = {by_number[n].recipe.key: by_number[n].recipe for n in missing[photo]}
        gathered = {key: recipe.gathered(store, photo) for key, recipe in recipes.items()}
        return _Enrolment(photo, {n: by_number[n].saw(photo) for n in missing[photo]}, gathered)

    enrolled = spread(partial(_enrol, by_number, devices.chosen.get()), map(job, sorted(missing)))
    for batch in batches(counted(enrolled, "Enrolling", len(missing), progress)):
        with store.transaction():
            for record in chain.from_iterable(batch):
                store.enrol(*record)
    store.run("DELETE FROM descriptions")


class _Enrolment(NamedTuple):
    photo: int
    kits: dict[int, bool]
    """The number of each, and whether it was fitted on the photo."""
    gathered: dict[str, bytes | _Sitting]
    """By the key of each kit's recipe."""


def _enrol(
    kits: dict[int, StoredKit], device: str, job: _Enrolment
) -> list[tuple[int, int, bytes, bytes | None, bytes]]:
    own = [kits[number] for number in job.kits]
    recipes = {kit.recipe.key: kit.recipe for kit in own}
    described = {key: recipes[key].describe(device, given) for key, given in job.gathered.items()}
    return [
        (job.photo, k.number, *k.enrol(described[k.recipe.key], job.kits[k.number])) for k in own
    ]
