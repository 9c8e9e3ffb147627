"""`compare`: run a study, and write its report with the results and figures beside it."""

import base64
import csv
import io
import json
import platform
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from importlib import metadata, resources
from pathlib import Path
from typing import Any

import jinja2
import matplotlib

from airglance.core import photos
from airglance.core.errors import ExistsError
from airglance.core.files import PathLike, written_whole
from airglance.core.work import Progress, silent
from airglance.study import charts
from airglance.study.advice import advise, size_of, where
from airglance.study.asking import Row
from airglance.study.cache import Cache
from airglance.study.comparison import Comparison, Result, load_modules, recipes_of
from airglance.study.data import reading
from airglance.study.data.dataset import DataSet, Item
from airglance.study.plan import Study
from airglance.study.trials import trials_of, ways_of

_FILES = ("report.html", "results.csv", "results.jsonl", "study.toml", "figures")
_LIBRARIES = ("airglance", "numpy", "onnxruntime", "opencv-python-headless", "pillow", "faiss-cpu")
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
    load_modules(study.modules)
    ways = ways_of(study)
    data = reading.read(study.dataset, study.seed, study.cross_camera)
    recipes = recipes_of(study, data)
    trials = {name: trials_of(name, each.scheme, study, ways) for name, each in recipes.items()}
    folder.mkdir(parents=True, exist_ok=True)
    results = []
    with closing(Cache(folder / "cache.sqlite")) as store:
        data = reading.cleaned(data, store)
        comparison = Comparison(study, data, store, folder / "models", progress)
        for name, recipe in recipes.items():
            for result in comparison.results(name, recipe, trials[name]):
                results.append(result)
                on_row(result.row)
    rows = [result.row for result in results]
    advice = advise(rows, study.accuracy)
    page = {"study": study, "data": data, "rows": rows, "advice": advice}
    page |= {
        "charts": _figures(results, folder),
        "examples": _examples(results, comparison.queries, data),
    }
    _write(folder / "study.toml", plan)
    _write(folder / "results.jsonl", "".join(json.dumps(row) + "\n" for row in rows).encode())
    _write(folder / "results.csv", _as_csv(rows))
    _write(folder / "report.html", _page(page))
    return Report(rows, advice, folder / "report.html")


def _write(path: Path, data: bytes) -> None:
    with written_whole(path, overwrite=True) as scratch:
        scratch.write_bytes(data)


def _as_csv(rows: list[Row]) -> bytes:
    def inert(value: object) -> object:
        """A spreadsheet would run text that starts like a formula."""
        return f"'{value}" if isinstance(value, str) and value.lstrip()[:1] in "=+-@" else value

    file = io.StringIO()
    writer = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)))
    writer.writeheader()
    writer.writerows({name: inert(value) for name, value in row.items()} for row in rows)
    return file.getvalue().encode()


def _inline(data: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def _figures(results: list[Result], folder: Path) -> list[dict[str, str]]:
    """Write each chart as SVG and PDF in place of an earlier study's; return it for the page."""
    for metric in (*charts.METRICS, charts.LOSS):
        for old in (folder / "figures").glob(f"{metric}-*"):
            old.unlink()
    shown = []
    for chart in (*charts.charts([r.row for r in results]), *charts.training(results)):
        for kind in ("pdf", "svg"):
            file = io.BytesIO()
            # Publishers refuse Type 3 fonts.
            with matplotlib.rc_context({"pdf.fonttype": 42}):
                chart.figure.savefig(file, format=kind)
            chart.figure.set_layout_engine("none")
            _write(folder / "figures" / f"{chart.name}.{kind}", file.getvalue())
        shown.append(
            {"name": chart.name, "metric": chart.metric, "uri": _inline(file.getvalue(), "svg+xml")}
        )
    return shown


def _examples(
    results: list[Result], queries: list[Item], data: DataSet
) -> Iterator[dict[str, Any]]:
    """Yield a few hits and misses of each scheme's best row."""

    def picture(item: Item) -> dict[str, str]:
        jpeg = photos.to_jpeg(photos.load(item.source, item.box), 140, 70)
        return {"uri": _inline(jpeg, "jpeg"), "label": item.label}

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


def _page(values: dict[str, Any]) -> bytes:
    versions = {"python": platform.python_version(), **{n: metadata.version(n) for n in _LIBRARIES}}
    source = resources.files(__package__).joinpath("report.html.jinja").read_text("utf-8")
    template = jinja2.Environment(autoescape=True).from_string(source)
    helps = {"where": where, "size_of": size_of, "metrics": charts.METRICS, "loss": charts.LOSS}
    page = template.render(values, versions=versions, **helps)
    return page.encode(errors="replace")
