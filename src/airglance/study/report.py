"""`compare`: run a study, and write its report with the results and figures beside it."""

import json
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from airglance.core import photos
from airglance.core.errors import ExistsError
from airglance.core.files import PathLike
from airglance.core.work import Progress, silent
from airglance.features.runtime import checked_device
from airglance.study import charts, pages
from airglance.study.advice import advise, size_of, unlike, where
from airglance.study.asking import Row
from airglance.study.cache import Cache
from airglance.study.comparison import Comparison, Result, recipes_of
from airglance.study.data import reading
from airglance.study.data.dataset import DataSet, Item
from airglance.study.plan import Study
from airglance.study.trials import check_spelling, trials_of, ways_of
from airglance.study.tuition import Tuition

_FILES = ("report.html", "results.csv", "results.jsonl", "study.toml", "figures")
_EXAMPLES = 3


@dataclass(frozen=True)
class Report:
    """What a study found."""

    rows: list[Row]
    advice: list[str]
    path: Path


def compare(
    study: Study,
    output: PathLike,
    *,
    overwrite: bool = False,
    progress: Progress = silent,
    on_row: Callable[[Row], None] = lambda row: None,
) -> Report:
    """Run a study into a folder. The same study resumes there; another needs `overwrite`."""
    folder, plan = Path(output), study.as_toml().encode()
    same = (folder / "study.toml").is_file() and (folder / "study.toml").read_bytes() == plan
    if not (overwrite or same) and any((folder / name).exists() for name in _FILES):
        raise ExistsError(f"{folder} holds another report: choose another folder, or --overwrite")
    check_spelling(study)
    ways = ways_of(study)
    data = reading.read(study.dataset, study.seed, study.cross_camera)
    recipes = recipes_of(study, data)
    trials = {name: trials_of(name, each.scheme, study, ways) for name, each in recipes.items()}
    if trains := any(Tuition.lesson(r, trials[n][0]) for n, r in recipes.items()):
        import_module("airglance.training")  # A missing extra is named before any work.
    if not (data.has_vectors and trains):
        checked_device()  # Where nothing is embedded and something is trained, torch is asked.
    folder.mkdir(parents=True, exist_ok=True)
    results = []
    with closing(Cache(folder / "cache.sqlite")) as store:
        data = reading.cleaned(data, store)
        comparison = Comparison(study, data, store, folder / "models", progress)
        comparison.fit_ahead([(recipe, trials[name]) for name, recipe in recipes.items()])
        for name, recipe in recipes.items():
            for result in comparison.results(name, recipe, trials[name]):
                results.append(result)
                on_row(result.row)
    rows = [result.row for result in results]
    advice = advise(rows, study.accuracy) + unlike(recipes, data.has_vectors)
    page = {"study": study, "data": data, "rows": rows, "advice": advice}
    page |= {
        "charts": _figures(results, folder),
        "examples": _examples(results, comparison.queries, data),
    }
    pages.write(folder / "study.toml", plan)
    pages.write(folder / "results.jsonl", "".join(json.dumps(row) + "\n" for row in rows).encode())
    pages.write(folder / "results.csv", pages.as_csv(rows))
    helps = {"where": where, "size_of": size_of, "metrics": charts.METRICS, "loss": charts.LOSS}
    pages.write(folder / "report.html", pages.page("report.html.jinja", **page, **helps))
    return Report(rows, advice, folder / "report.html")


def _figures(results: list[Result], folder: Path) -> list[dict[str, str]]:
    """Write each chart as SVG and PDF in place of an earlier study's; return it for the page."""
    for metric in (*charts.METRICS, charts.LOSS):
        for old in (folder / "figures").glob(f"{metric}-*"):
            old.unlink()
    return [
        {"name": name, "metric": metric, "uri": pages.saved(figure, folder / "figures" / name)}
        for name, metric, figure in (
            *charts.charts([r.row for r in results]),
            *charts.training(results),
        )
    ]


def _examples(
    results: list[Result], queries: list[Item], data: DataSet
) -> Iterator[dict[str, Any]]:
    """Yield a few hits and misses of each scheme's best row."""

    def picture(item: Item) -> dict[str, str]:
        jpeg = photos.to_jpeg(item.shot.load(), 140, 70)
        return {"uri": pages.inline(jpeg, "jpeg"), "label": item.label}

    for scheme in () if data.has_vectors else dict.fromkeys(r.row["scheme"] for r in results):
        best = max((r for r in results if r.row["scheme"] == scheme), key=lambda r: r.row["top1"])
        answered = [(q, row) for q, row in zip(queries, best.answers, strict=True) if row >= 0]
        pairs = []
        for hit in (True, False):
            own = [(q, row) for q, row in answered if data.truth(q)[0][row] == hit]
            for query, row in own[:: max(len(own) // _EXAMPLES, 1)][:_EXAMPLES]:
                pairs.append(
                    {"hit": hit, "query": picture(query), "answer": picture(data.gallery[row])}
                )
        yield {"row": best.row, "pairs": pairs}
