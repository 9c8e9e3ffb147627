"""The two vocabulary papers' claims, and the bytes that each scheme needs, on pooled photo sets.

A figure is the mean of the sets' own. `bytes` fits on half the labels and asks about the others,
both ways; the papers' parts fit on the gallery, as the papers do.
"""

import argparse
import copy
import tempfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from common import label_of

from airglance.core.work import silent
from airglance.schemes.words import dictionary, growth
from airglance.study.cache import Cache
from airglance.study.comparison import Comparison, recipes_of
from airglance.study.data.dataset import DataSet, Item
from airglance.study.plan import Study
from airglance.study.trials import Way, trials_of

PAPER = "tree:scored_levels=5,feature_bits=0,features=400"
PRUNED = (60, 125, 250)
PREFIXES = (10, 50, 240, 1200)
RUNS = {
    "tree": [
        *((f"{PAPER},code={code}", (2000,)) for code in ("fixed", "huffman", "histogram")),
        (f"{PAPER},prune=distortion", PRUNED),
        *((f"{PAPER},prune=entropy,trade_off={x}", PRUNED) for x in (0.003, 0.01, 0.033)),
        *((f"{PAPER},prune=error,trade_off={x}", PRUNED) for x in (0.1, 1)),
        (f"{PAPER},keep=random", PRUNED),
        (PAPER, PRUNED),
        ("tree", PRUNED),
    ],
    "sparse": [
        *((f"sparse:penalty=0.002{more}", (1200,)) for more in ("", ",dictionary=lasso")),
        *((f"sparse:ranking={name}", PREFIXES) for name in ("level", "group", "idf", "random")),
        ("sparse:dictionary=lasso", PREFIXES),
        ("sparse:penalty=0.04", PREFIXES),
        ("bow", PREFIXES),
    ],
    "bytes": [
        ("glance", (2, 3, 4, 5, 6, 8, 10, 14, 20, 32)),
        *((f"faiss:method={name}", (4, 8, 16, 48)) for name in ("itq", "rabitq", "opq", "rq")),
        ("features", (1536,)),
        ("tree", (32, 64, 128, 256, 1000)),
        ("sparse:penalty=0.01", (64, 256, 1000)),
        ("thumbnail:format=avif", (128, 256, 512, 1024)),
        ("faiss:method=itq,embedding=glance", (2, 4, 8, 16, 32)),
    ],
}
LEVELS = (0.5, 0.6, 0.7, 0.8, 0.9)
FACTS = ("stirling_bytes", "tree_memory_bytes", "coefficients")


def pooled(sets: Sequence[Path], most_queries: int) -> DataSet:
    def items(folder: Path, part: str) -> list[Item]:
        return [Item(photo, label_of(photo.parent)) for photo in sorted(folder.glob(f"{part}/*/*"))]

    queries = []
    for folder in sets:
        own = items(folder, "queries")
        queries += [own[n] for n in np.random.default_rng(0).permutation(len(own))[:most_queries]]
    return DataSet("pool", [item for s in sets for item in items(s, "gallery")], queries)


def once(slow: Callable) -> Callable:
    """Variants of a scheme differ only in what they do with the same tree or dictionary."""
    known = {}

    def remembered(points: np.ndarray, *settings: object, **more: object) -> object:
        key = zlib.crc32(points), *(s for s in settings if np.isscalar(s)), *more.values()
        if key not in known:
            known[key] = slow(points, *settings, **more)
        return copy.deepcopy(known[key])

    return remembered


def run(spec: str, sizes: Sequence[int], data: DataSet, store: Cache, *, unseen: bool) -> None:
    study = Study(dataset="", schemes=spec, bytes=sizes, unseen=unseen, false_matches=False)
    comparison, curve = Comparison(study, data, store, Path(), silent), []
    sets = np.array([query.source.parents[2].name for query in comparison.queries])
    recipe = recipes_of(study, data)[spec]
    for result in comparison.results(spec, recipe, trials_of(spec, recipe.scheme, study, [Way()])):
        row, answers = result.row, np.array(result.answers)
        hits = (data.labels[answers] == [query.label for query in comparison.queries]) & (
            answers >= 0
        )
        each = [hits[sets == name].mean() for name in sorted(set(sets))]
        curve.append((row["mean_bytes"], np.mean(each)))
        facts = "".join(f"  {name} {row[name]:.0f}" for name in FACTS if name in row)
        print(
            f"{spec}  {row['mean_bytes']:.0f} B  top-1 {np.mean(each):.3f} {np.round(each, 2)}  "
            f"mAP {row['map']:.3f}{facts}",
            flush=True,
        )
    if unseen:
        spent, top1 = np.transpose(curve)
        needed = np.exp(np.interp(LEVELS, np.maximum.accumulate(top1), np.log(spent), right=np.inf))
        print(f"  bytes for {LEVELS}: {needed.round(1)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=RUNS)
    parser.add_argument("sets", type=Path, nargs="+", help="folders with gallery/ and queries/")
    parser.add_argument("--queries", type=int, default=60, help="the most to ask of each set")
    parser.add_argument("--cache", type=Path, help="a file that keeps features between parts")
    arguments = parser.parse_args()
    growth.grow, dictionary.learn = once(growth.grow), once(dictionary.learn)
    data = pooled(arguments.sets, arguments.queries)
    with tempfile.TemporaryDirectory() as name:
        store = Cache(arguments.cache or Path(name, "cache.sqlite"))
        for spec, sizes in RUNS[arguments.part]:
            run(spec, sizes, data, store, unseen=arguments.part == "bytes")
        store.close()


if __name__ == "__main__":
    main()
