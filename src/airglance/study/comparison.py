"""Running a study: schemes x budgets x links on one data set."""

import copy
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby, product
from pathlib import Path
from typing import Any

from airglance.core.errors import SettingsError
from airglance.core.files import Arrays
from airglance.core.work import Progress, elsewhere
from airglance.features.backbone import read_backbone
from airglance.index.kits import Recipe
from airglance.schemes import registry
from airglance.schemes.contract import symbols_of
from airglance.study.asking import Asking, Row
from airglance.study.cache import Cache, Key, hash_of, sources_of
from airglance.study.contender import Contender
from airglance.study.data.dataset import DataSet
from airglance.study.fitted import Fitting, fit
from airglance.study.plan import Study
from airglance.study.trials import Trial
from airglance.study.tuition import Tuition

PHOTO_SCHEMES = ("glance", "tree", "sparse", "thumbnail", "faiss", "features", "on-device")
VECTOR_SCHEMES = ("glance", "faiss", "features", "on-device")


@dataclass(frozen=True)
class Result:
    """A row, and the gallery row that each query was answered with; -1 for none."""

    row: Row
    answers: list[int]
    losses: Arrays
    """Those of the scheme's training, if it was trained."""


def recipes_of(study: Study, data: DataSet) -> dict[str, Recipe]:
    """Return each scheme by the user's spelling of it."""
    backbone = cache(lambda: b"" if data.has_vectors else read_backbone(study.backbone))
    specs = study.schemes or (VECTOR_SCHEMES if data.has_vectors else PHOTO_SCHEMES)
    recipes = {spec: Recipe(*registry.scheme(spec, backbone)) for spec in specs}
    for recipe in recipes.values():
        if data.has_vectors and not getattr(recipe.scheme, "describe_vector", None):
            raise SettingsError(f"{recipe.name} needs photos, and {data.name} holds only vectors")
    return recipes


class Comparison:
    """Runs one scheme at a time. A row that is in the cache is not run again."""

    def __init__(
        self, study: Study, data: DataSet, store: Cache, models: Path, progress: Progress
    ) -> None:
        self._study, self._store, self._progress = study, store, progress
        self.folds = data.unseen_halves() if study.unseen else [data]
        self._tuitions = [Tuition(study, fold, store, models) for fold in self.folds]
        self.queries = [query for fold in self.folds for query in fold.queries]
        items = [(store.digest(i), i.label, i.camera) for i in (*data.gallery, *self.queries)]
        lists = [(sorted(q.right or ()), sorted(q.junk)) for q in self.queries]
        self._key = hash_of(items, lists, data.cross_camera, study.k, study.false_matches)

    def fit_ahead(self, entries: Sequence[tuple[Recipe, list[Trial]]]) -> None:
        """On a cluster, fit all schemes side by side. Here, each is fitted when its turn comes."""
        if not elsewhere.get():
            return
        sized = [
            _sized(recipe, trials)
            for recipe, trials in entries
            if Tuition.lesson(recipe, trials[0]) is None
        ]

        def jobs() -> Iterator[tuple[Key, tuple[int, Fitting]]]:
            for (number, recipe), fold in product(enumerate(sized), self.folds):
                contender = Contender(recipe, fold, self._store, self._study, self._progress)
                yield from ((key, (number, own)) for key, own in contender.fittings())

        self._progress("Fitting", 0, 1)
        for _ in self._store.each(partial(fit, sized), jobs()):
            pass
        self._progress("Fitting", 1, 1)

    def results(self, name: str, recipe: Recipe, trials: list[Trial]) -> Iterator[Result]:
        """Yield the scheme's result in each trial. If it lacks a model, each may have its own."""

        def progress(task: str, done: int, total: int) -> None:
            self._progress(f"{name}: {task}", done, total)

        for lesson, group in groupby(trials, partial(Tuition.lesson, recipe)):
            trained = [tuition.taught(recipe, lesson, progress) for tuition in self._tuitions]
            yield from self._results(name, trained, list(group), progress)

    def _results(
        self, name: str, recipes: list[Recipe], trials: list[Trial], progress: Progress
    ) -> Iterator[Result]:
        study, scheme = self._study, recipes[0].scheme
        contenders = [
            Contender(_sized(recipe, trials), fold, self._store, study, progress)
            for recipe, fold in zip(recipes, self.folds, strict=True)
        ]
        asking = Asking(contenders, study, progress)
        losses = getattr(getattr(scheme, "model", None), "losses", {})

        def run(trial: Trial) -> bytes:
            size = scheme.sizes[0] if len(scheme.sizes) == 1 else None
            size = size or (trial.bytes and trial.way.room(trial.bytes))
            return json.dumps(asking.ask(trial.way.link, size, trial.symbols)).encode()

        for trial in trials:
            way, budget, symbols = trial
            link = way.link and (way.link.spec, sources_of(way.link))
            key = ("row", self._key, [c.key for c in contenders], link, budget, symbols)
            figures, answers = json.loads(self._store.data(key, partial(run, trial)))
            head = {"scheme": name, "link": way.name, "snr_db": way.snr_db}
            size: dict[str, Any] = {"bytes": None, "budget": budget}
            if not symbols:
                size["bytes"] = budget or round(figures["mean_bytes"])
            yield Result(head | size | figures | {"settings": recipes[0].spec}, answers, losses)


def _sized(recipe: Recipe, trials: list[Trial]) -> Recipe:
    """Have the scheme fitted and calibrated for these trials, and no more."""
    scheme: Any = copy.copy(recipe.scheme)
    in_bytes = [trial for trial in trials if not trial.symbols]
    if len(scheme.sizes) > 1:
        sizes = {w.room(b) if b else w.link.fits.bytes if w.link else 0 for w, b, _ in in_bytes}
        scheme.sizes = tuple(sorted(sizes - {0})) or (1,) * bool(in_bytes)
    if symbols_of(scheme) and in_bytes == trials:
        scheme.symbols = 0
    return Recipe(recipe.name, scheme)
