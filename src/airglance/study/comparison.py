"""Running a study: schemes x budgets x links on one data set."""

import importlib.util
import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from airglance.core.errors import MessageError, SettingsError
from airglance.core.files import existing_file
from airglance.core.messages import Reception
from airglance.core.work import Progress, counted, in_parallel
from airglance.features.backbone import read_backbone
from airglance.index.kits import Recipe
from airglance.links.contract import Cost, Link
from airglance.links.registry import open_link
from airglance.schemes import registry
from airglance.study.cache import Cache, hash_of
from airglance.study.contender import Contender, Outcome, code_digest
from airglance.study.data.dataset import DataSet, Item
from airglance.study.metrics import bounded_mean
from airglance.study.plan import Study

PHOTO_SCHEMES = ("glance", "tree", "sparse", "thumbnail", "faiss", "features", "on-device")
VECTOR_SCHEMES = ("glance", "faiss", "features", "on-device")
BUDGETS = (10, 50, 240)

_COSTS = ("packets", "symbols", "airtime_s", "credits")

Row: TypeAlias = dict[str, Any]
"""One line of the results. docs/compare.md lists its fields."""


@dataclass(frozen=True)
class Way:
    """A link as the user spelt it, at one SNR; or no link."""

    name: str = "none"
    link: Link | None = None

    def room(self, budget: int) -> int:
        """Return the longest message within a budget."""
        return self.link.room(budget) if self.link else budget


@dataclass(frozen=True)
class Result:
    """A row, and the gallery row that each query was answered with; -1 for none."""

    row: Row
    answers: list[int]


def load_modules(paths: Sequence[Path]) -> None:
    """Run the user's own files, which register their schemes and links."""
    for path in paths:
        name = f"airglance_module:{existing_file(path, 'module').resolve()}"
        if name not in sys.modules:
            spec = importlib.util.spec_from_file_location(name, path)
            if spec is None or spec.loader is None:
                raise SettingsError(f"a module is a .py file, and {path} is not")
            sys.modules[name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[name])


def ways_of(study: Study) -> list[Way]:
    """Open each link, at each SNR if it has one."""
    ways = []
    for spec in study.links:
        link = None if spec.lower() == "none" else open_link(spec)
        if link is not None and hasattr(link, "snr_db") and study.snr_db:
            if "snr_db" in link.model_fields_set:
                raise SettingsError(f"{spec} has an SNR, and so has the study: give only one")
            ways += [Way(spec, link.changed(snr_db=snr)) for snr in study.snr_db]
        else:
            ways.append(Way(spec, link))
    if study.snr_db and not any(hasattr(way.link, "snr_db") for way in ways):
        raise SettingsError("snr_db needs a link that has an SNR: awgn, rayleigh or nr")
    return ways or [Way()]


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
        self, study: Study, ways: list[Way], data: DataSet, store: Cache, progress: Progress
    ) -> None:
        self._study, self._ways, self._store, self._progress = study, ways, store, progress
        self.folds = data.unseen_halves() if study.unseen else [data]
        self.queries = [query for fold in self.folds for query in fold.queries]
        items = [(store.digest(i), i.label, i.camera) for i in (*data.gallery, *self.queries)]
        lists = [(sorted(q.right or ()), sorted(q.junk)) for q in self.queries]
        self._key = hash_of(items, lists, data.cross_camera, study.k, study.false_matches)

    def results(self, name: str, recipe: Recipe) -> Iterator[Result]:
        """Yield the scheme's result over each link at each budget."""
        scheme, study = recipe.scheme, self._study
        trials = [(way, budget) for way in self._ways for budget in self._budgets(way)]
        if fixed := len(scheme.sizes) == 1:
            trials = [(way, None) for way in self._ways]
        else:
            sizes = {w.room(b) if b else w.link.fits.bytes if w.link else 0 for w, b in trials}
            scheme.sizes = tuple(sorted(sizes - {0})) or (1,)

        def progress(task: str, done: int, total: int) -> None:
            self._progress(f"{name}: {task}", done, total)

        contenders = [Contender(recipe, f, self._store, study.seed, progress) for f in self.folds]

        @cache
        def prepare() -> None:
            for contender in contenders:
                contender.prepare(judged=study.false_matches)

        def run(way: Way, budget: int | None) -> bytes:
            prepare()
            size = scheme.sizes[0] if fixed else budget and way.room(budget)
            return json.dumps(self._run(contenders, way, size, clean, progress)).encode()

        clean: dict[tuple[Item, bytes], tuple[Outcome, dict[str, float]]] = {}
        for way, budget in trials:
            link = way.link and (way.link.spec, code_digest(type(way.link)), _file_of(way.link))
            key = ("row", self._key, [contender.key for contender in contenders], link, budget)
            figures, answers = json.loads(self._store.data(key, partial(run, way, budget)))
            head = {"scheme": name, "link": way.name, "snr_db": getattr(way.link, "snr_db", None)}
            size = {"bytes": budget or round(figures["mean_bytes"]), "budget": budget}
            yield Result(head | size | figures | {"settings": recipe.spec}, answers)

    def _budgets(self, way: Way) -> Sequence[int | None]:
        """On a channel of a fixed number of symbols, the default is whatever fits."""
        return self._study.bytes or ((None,) if hasattr(way.link, "symbols") else BUDGETS)

    def _run(
        self,
        contenders: list[Contender],
        way: Way,
        size: int | None,
        clean: dict[tuple[Item, bytes], tuple[Outcome, dict[str, float]]],
        progress: Progress,
    ) -> tuple[Row, list[int]]:
        seed, k = self._study.seed, self._study.k

        def ask(
            job: tuple[int, tuple[Contender, Item]],
        ) -> tuple[Outcome, dict[str, float], Cost, bool]:
            number, (contender, query) = job
            # Every scheme meets the same luck on a query.
            connection = way.link and way.link.connect(np.random.default_rng([seed, number]))
            budget = connection.fits.bytes if size is None and connection else size
            message = contender.message(query, budget) if budget else b""
            reception, cost = Reception.of(message), Cost(bytes=len(message))
            if connection:
                try:
                    delivery = connection.send(message)
                    reception, cost = delivery.reception, delivery.cost
                except MessageError:
                    reception = Reception(())
            if reception.intact_bytes < len(message) or reception.best_guess() != message:
                return contender.outcome(query, reception, k), {}, cost, False
            if (query, message) not in clean:
                clean[query, message] = (
                    contender.outcome(query, reception, k),
                    contender.facts(message),
                )
            return *clean[query, message], cost, bool(message)

        jobs = [
            (c, q) for c, fold in zip(contenders, self.folds, strict=True) for q in fold.queries
        ]
        task = "Asking" if size is None else f"Asking at {size} B"
        asked = counted(in_parallel(ask, enumerate(jobs)), task, len(jobs), progress)
        outcomes, facts, costs, arrived = zip(*asked, strict=True)
        row: Row = {}
        for name, values in zip(Outcome._fields[1:], np.array(outcomes, float).T[1:], strict=True):
            figures = (None,) * 3 if np.isnan(values).any() else bounded_mean(values)
            row |= zip((name, f"{name}_low", f"{name}_high"), figures, strict=True)
        sent = sum(cost.bytes > 0 for cost in costs)
        total, longest = (
            sum((c for c in costs if c.bytes), Cost()),
            max(cost.bytes for cost in costs),
        )
        row |= {
            "queries": len(jobs),
            "k": k,
            "sent": sent / len(jobs),
            "arrived": sum(arrived) / len(jobs),
            "mean_bytes": total.bytes / max(sent, 1),
            "most_bytes": longest,
            **{name: getattr(total, name) / max(sent, 1) or None for name in _COSTS},
            "encode_ms": contenders[0].encode_ms(size or longest or 1),
            "kit_bytes": contenders[0].kit_bytes,
        }
        for name in sorted({name for fact in facts for name in fact}):
            row[name] = float(np.mean([fact[name] for fact in facts if name in fact]))
        return row, [int(outcome.best_row) for outcome in outcomes]


def _file_of(link: Link) -> str | None:
    file = getattr(link, "file", None)
    return hash_of(file.expanduser().read_bytes()) if isinstance(file, Path) else None
