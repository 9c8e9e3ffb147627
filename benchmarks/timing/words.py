"""The heavy steps of the vocabulary schemes: growing a tree, and sparse coding beside SPAMS."""

import sys
from collections.abc import Iterator
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from airglance.core import photos
from airglance.core.kit import Kit
from airglance.core.work import in_parallel
from airglance.schemes.words import growth
from airglance.schemes.words.solver import Solver
from airglance.schemes.words.sparse_encoder import histogram
from airglance.schemes.words.vocabulary import Vocabulary, query_features
from timing.clock import Cases, Row, Time, once
from timing.inputs import Inputs

sys.path.append(str(Path(__file__).parents[2] / "tests"))

_POINTS, _QUERIES = 1_000_000, 20
_GROUPS, _GROUP_SIZE = 100, 15


def cases(inputs: Inputs) -> Cases:
    """These are steps of the library, which no command takes alone."""
    return {"tree": partial(_growing, inputs), "sparse": partial(_coding, inputs)}


def _growing(inputs: Inputs) -> Iterator[Row]:
    def describe(numbered: tuple[int, Path]) -> np.ndarray:
        rng = np.random.default_rng(numbered[0])
        return growth.describe(photos.load(numbered[1]), 4, rng)["sift"]

    def collect(path: Path) -> None:
        with path.open("wb") as file:
            for found in in_parallel(describe, enumerate(cycle(inputs.photos + inputs.queries))):
                file.write(found)
                if file.tell() >= 128 * _POINTS:
                    break

    points = np.fromfile(inputs.kept("descriptors", collect), np.uint8).reshape(-1, 128)
    for count in (_POINTS // 10, _POINTS):
        taken = once(partial(growth.grow, points[:count], 10, 5))
        leaves = len(Vocabulary(taken.result.model).leaves(0))
        yield Row(f"Grow on {count:,} descriptors", taken, note=f"{leaves:,} leaves")


def _coding(inputs: Inputs) -> Iterator[Row]:
    import spams
    from support import spams_tree, tree_penalty

    model = Kit.read(inputs.kit("sparse").read_bytes(), "the kit").model
    atoms, (tree, order) = model["atoms_by_word"].astype("f4"), spams_tree(_GROUPS, _GROUP_SIZE)
    features = (query_features(photos.load(photo)) for photo in inputs.queries[:_QUERIES])
    signals = np.array([histogram(Vocabulary(model), model["weights"], own) for own in features])
    gram, ordered = atoms.T @ atoms, np.asfortranarray(atoms[:, order])
    tree["eta_g"] = tree["eta_g"].astype(np.float32)
    lipschitz, overlaps = float(np.linalg.eigvalsh(gram)[-1]), signals @ atoms

    def objective(codes: np.ndarray, penalty: float) -> float:
        sizes = sum(tree_penalty(code, _GROUP_SIZE) for code in codes)
        return np.sum((signals - codes @ atoms.T) ** 2) / 2 + penalty * sizes

    def ours(solver: Solver) -> np.ndarray:
        return np.array([solver.code(row, 3e-3) for row in overlaps])

    def theirs(penalty: float, rounds: int) -> np.ndarray:
        codes = np.zeros((len(signals), len(order)), np.float32)
        codes[:, order] = spams.fistaTree(
            *(signals.T, ordered, codes.T, tree),
            **{"loss": "square", "regul": "tree-l2", "lambda1": penalty, "numThreads": 1},
            **{"compute_gram": True, "L0": lipschitz, "max_it": rounds, "it0": 10_000},
        ).T
        return codes

    for penalty in (0.02, 0.002):
        solver = Solver(gram, _GROUP_SIZE, penalty, tree=True)
        solver.code(overlaps[0])
        with threadpool_limits(1):
            own, setup = once(partial(ours, solver)), once(partial(theirs, penalty, 1))
            for rounds in (10, 20, 40, 80, 160, 320):
                peer = once(partial(theirs, penalty, rounds))
                gap = objective(peer.result, penalty) / objective(own.result, penalty) - 1
                if gap < 1e-4:
                    break
        peer = Time(peer.wall_s - setup.wall_s, peer.cpu_s - setup.cpu_s, 1)
        yield Row(
            f"Code a query at a penalty of {penalty}",
            own.scaled(1 / len(signals)),
            peer=peer.scaled(1 / len(signals)),
            peer_name="SPAMS, less its set-up",
            note=f"its objective is {gap:+.2%} of ours",
        )
