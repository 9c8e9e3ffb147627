"""A study trains the schemes that lack a model, each for the link that it is tried on."""

from pathlib import Path

from airglance.core.work import Progress
from airglance.index.kits import Recipe
from airglance.schemes.learned.model import Model
from airglance.schemes.learned.schemes import Learned
from airglance.schemes.learned.settings import SEARCH_SETTINGS, JsccSettings, LearnedSettings
from airglance.study import learning
from airglance.study.cache import Cache, code_digest, hash_of
from airglance.study.data.dataset import DataSet
from airglance.study.plan import Study
from airglance.study.trials import Trial


class Tuition:
    """Trains on one data set. Models are kept in a folder, where `model=` can take them from."""

    def __init__(self, study: Study, data: DataSet, store: Cache, folder: Path) -> None:
        self._study, self._store, self._folder = study, store, folder
        self._items = data.train or data.gallery
        self._data = data
        self._examples: dict[bool, learning.Examples] = {}

    @staticmethod
    def lesson(recipe: Recipe, trial: Trial) -> LearnedSettings | None:
        """Return what the scheme must be trained with for a trial; None if it needs no training."""
        if not isinstance(scheme := recipe.scheme, Learned) or scheme.model:
            return None
        given, link = scheme.settings.model_dump(exclude_unset=True), trial.way.link
        if isinstance(scheme.settings, JsccSettings):
            blind = not getattr(link, "receiver_knows", True) and not getattr(
                link, "sender_knows", 0
            )
            usual = {"symbols": trial.symbols, "channel": "fading" if blind else "awgn"}
            given = usual | {"snr_db": trial.way.snr_db or 0} | given
        return scheme.settings_kind(**{k: given[k] for k in given.keys() - SEARCH_SETTINGS})

    def taught(self, recipe: Recipe, lesson: LearnedSettings | None, progress: Progress) -> Recipe:
        """Return the scheme with a model, which is trained if the folder does not have it."""
        if lesson is None or not isinstance(recipe.scheme, Learned):
            return recipe
        study, learns = self._study, bool(lesson.network)
        start = learning.start_of(study.backbone) if learns else recipe.scheme.backbone
        items = [(self._store.digest(item), item.label) for item in self._items]
        key = hash_of(lesson.spell(), items, hash_of(start), study.seed, code_digest(Tuition))
        path = self._folder / f"{recipe.name}-{key[:12]}.model"
        if not path.exists():
            if learns not in self._examples:
                self._examples[learns] = learning.examples_of(self._items, lesson, start, progress)
            examples = self._examples[learns]
            learning.run(
                recipe.name, lesson, self._data, examples, start, path, study.seed, progress
            )
        return Recipe(recipe.name, recipe.scheme.with_model(Model.read(path)))
