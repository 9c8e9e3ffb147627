"""Speed of growing and searching a vocabulary tree, and of sparse coding beside SPAMS."""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import spams
from speed import milliseconds, show
from threadpoolctl import threadpool_limits

from airglance.core import photos
from airglance.core.messages import Reception
from airglance.core.work import in_parallel
from airglance.schemes.contract import Gallery
from airglance.schemes.words import growth
from airglance.schemes.words.encoder import TreeEncoder
from airglance.schemes.words.solver import Solver
from airglance.schemes.words.sparse import Sparse
from airglance.schemes.words.sparse_encoder import histogram
from airglance.schemes.words.tree import Tree
from airglance.schemes.words.vocabulary import Vocabulary, query_features

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import spams_tree, tree_penalty

POINTS = 1_000_000
SPARSE_PHOTOS = 150


def time_tree(described: list[dict], queries: list[np.ndarray]) -> None:
    scheme, start = Tree("", bytes), time.perf_counter()
    model = scheme.fit(described, range(len(described)), len(described), np.random.default_rng(0))
    seconds, encoder, matcher = (
        time.perf_counter() - start,
        TreeEncoder(model),
        scheme.matcher(model),
    )
    leaves = len(encoder.vocabulary.leaves(0))
    print(f"{leaves} leaves from {model['visits'][0]} descriptors in {seconds:.1f} s")
    records = list(in_parallel(matcher.enrol, described))
    rows = np.arange(len(records) + 1)
    searcher = matcher.searcher(Gallery(rows[1:], rows, lambda row: records[row].detail))
    show("quantise all of a query's features", milliseconds(encoder.vocabulary.quantise, queries))
    for size in (312, 2000):
        show(
            f"quantise and code in {size} B",
            milliseconds(lambda q, n=size: encoder.write({"sift": q}, n), queries),
        )
        messages = [Reception.of(encoder.write({"sift": query}, size)) for query in queries]
        show(
            f"  decode, and score {len(records)} photos",
            milliseconds(lambda m: searcher.rank(m, 5), messages),
        )
        # The matcher remembers the messages that it has just decoded.
        show("  score alone", milliseconds(lambda m: searcher.rank(m, 5), messages))


def time_sparse(described: list[dict], queries: list[np.ndarray]) -> None:
    model = Sparse("", bytes).fit(described, range(len(described)), 0, np.random.default_rng(0))
    atoms, (tree, order) = model["atoms_by_word"].astype(np.float32), spams_tree(100, 15)
    signals = np.array([histogram(Vocabulary(model), model["weights"], query) for query in queries])
    gram, ordered = atoms.T @ atoms, np.asfortranarray(atoms[:, order])
    tree["eta_g"] = tree["eta_g"].astype(np.float32)
    lipschitz = float(np.linalg.eigvalsh(gram)[-1])

    def objective(codes: np.ndarray, penalty: float) -> float:
        sizes = sum(tree_penalty(code, 15) for code in codes)
        return np.sum((signals - codes @ atoms.T) ** 2) / 2 + penalty * sizes

    def peer(penalty: float, rounds: int) -> tuple[float, np.ndarray]:
        codes, start = np.zeros((len(signals), len(order)), np.float32), time.perf_counter()
        codes[:, order] = spams.fistaTree(
            *(signals.T, ordered, codes.T, tree),
            **{"loss": "square", "regul": "tree-l2", "lambda1": penalty, "numThreads": 1},
            **{"compute_gram": True, "L0": lipschitz, "max_it": rounds, "it0": 10_000},
        ).T
        return time.perf_counter() - start, codes

    for penalty in (0.02, 0.002):
        solver = Solver(gram, 15, penalty, tree=True)
        solver.code(signals[0] @ atoms)
        start = time.perf_counter()
        ours = np.array([solver.code(row, 3e-3) for row in signals @ atoms])
        seconds, setup = time.perf_counter() - start, peer(penalty, 1)[0]
        for rounds in (10, 20, 40, 80, 160, 320):
            theirs, codes = peer(penalty, rounds)
            if (gap := objective(codes, penalty) / objective(ours, penalty) - 1) < 1e-4:
                break
        print(
            f"penalty {penalty}: ours {1000 * seconds / len(signals):.1f} ms a query; SPAMS, less "
            f"its set-up, {1000 * (theirs - setup) / len(signals):.1f} ms at {rounds} rounds and "
            f"an objective {gap:+.3%} of ours; ratio {(theirs - setup) / seconds:.1f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, nargs="+", help="folders with gallery/ and queries/")
    arguments = parser.parse_args()
    gallery, asked = (
        [photo for s in arguments.sets for photo in sorted(s.glob(f"{part}/*/*"))]
        for part in ("gallery", "queries")
    )
    described, total = [], 0
    for found in in_parallel(
        lambda p: growth.describe(photos.load(p), 4, np.random.default_rng(0)), gallery
    ):
        described.append(found)
        if (total := total + len(found["sift"])) >= POINTS:
            break
    queries = [query_features(photos.load(photo)) for photo in asked[:: len(asked) // 30]]
    time_tree(described, queries)
    with threadpool_limits(1):
        time_sparse(described[:SPARSE_PHOTOS], queries)


if __name__ == "__main__":
    main()
