import numpy as np
import pytest
from sklearn.linear_model import Lasso
from support import spams_tree, tree_penalty

from airglance.features.pooling import unit
from airglance.schemes.words import dictionary
from airglance.schemes.words.solver import Solver, shrink
from airglance.schemes.words.stream import RANKINGS, Stream


def problem(seed, groups=6):
    rng = np.random.default_rng(seed)
    atoms = unit(rng.random((1 + 15 * groups, 300)) ** 8)
    return atoms, unit(
        rng.random(5) @ atoms[rng.integers(len(atoms), size=5)] + 0.03 * rng.random(300)
    )


def test_the_proximal_step_is_spamss():
    spams = pytest.importorskip("spams", reason="needs the peers extra")
    tree, order = spams_tree(1, 15)
    tree["eta_g"][0] = 0
    for values in np.random.default_rng(0).normal(size=(50, 16)):
        theirs = spams.proximalTree(
            np.asfortranarray(values[order, None]), tree, regul="tree-l2", lambda1=0.4
        )
        shrink(values[1:], 0.4, np.empty(15))
        assert np.allclose(values[order], theirs[:, 0])


@pytest.mark.parametrize("penalty", [0.002, 0.02, 0.1, 0.9])
def test_the_objective_is_as_low_as_spamss(penalty):
    spams = pytest.importorskip("spams", reason="needs the peers extra")
    (atoms, signal), (tree, order), theirs = problem(1), spams_tree(6, 15), np.zeros(91)
    given = (np.asfortranarray(x) for x in (signal[:, None], atoms[order].T, np.zeros((91, 1))))
    theirs[order] = spams.fistaTree(
        *given, tree, loss="square", regul="tree-l2", lambda1=penalty, max_it=5000, tol=1e-9
    )[:, 0]
    ours = Solver(atoms @ atoms.T, 15, penalty, tree=True).code(atoms @ signal)
    one, other = (
        np.sum((signal - code @ atoms) ** 2) / 2 + penalty * tree_penalty(code, 15)
        for code in (ours, theirs)
    )
    assert one == pytest.approx(other, rel=1e-3)


def test_the_lasso_is_scikit_learns():
    atoms, signal = problem(2)
    theirs = Lasso(0.01 / 300, fit_intercept=False, tol=1e-10).fit(atoms.T, signal).coef_
    ours = Solver(atoms @ atoms.T, 15, 0.01, tree=False).code(atoms @ signal, 1e-6)
    assert np.allclose(ours, theirs, atol=1e-4)


def test_a_node_is_used_only_if_its_parent_is():
    atoms, signal = problem(3)
    used = Solver(atoms @ atoms.T, 15, 0.02, tree=True).code(atoms @ signal)[1:].reshape(6, 15) != 0
    assert 0 < used[:, 7:].mean() < 0.9
    assert (used[:, 1:] <= used[:, (np.arange(1, 15) - 1) // 2]).all()


@pytest.mark.parametrize("tree", [True, False])
def test_learning_lowers_the_objective_of_new_signals(tree):
    rng = np.random.default_rng(0)
    causes = rng.random((12, 200)) ** 10
    signals = unit(rng.random((700, 12)) ** 6 @ causes + 0.02 * rng.random((700, 200))).astype("f4")

    def objective(rounds):
        atoms = dictionary.learn(signals[:600], 3, 7, 0.02, rounds, rng, tree=tree)
        assert np.linalg.norm(atoms, axis=1).max() < 1.001
        solver = Solver(atoms @ atoms.T, 7, 0.02, tree=tree)
        codes = np.array([solver.code(atoms @ signal) for signal in signals[600:]])
        sizes = sum(tree_penalty(code, 7) if tree else abs(code).sum() for code in codes)
        return np.sum((signals[600:] - codes @ atoms) ** 2) / 2 + 0.02 * sizes

    assert objective(20) < 0.85 * objective(0)


def stream(ranking, atoms=91):
    order = np.random.default_rng(0).permutation(atoms)
    return Stream({"ranking": np.array(ranking), "order": order, "group_size": np.array(15)})


@pytest.mark.parametrize("ranking", RANKINGS)
def test_every_prefix_gives_some_of_the_coefficients_and_no_wrong_one(ranking):
    atoms, signal = problem(4)
    code = Solver(atoms @ atoms.T, 15, 0.005, tree=True).code(atoms @ signal)
    message = stream(ranking).write(code, 9999)
    whole, counts = stream(ranking).read(message), []
    assert unit(whole) @ unit(code) > 0.98
    for size in range(len(message) + 1):
        assert stream(ranking).write(code, size) == message[:size]
        part = stream(ranking).read(message[:size])
        assert (part[part != 0] == whole[part != 0]).all()
        counts.append(np.count_nonzero(part))
    assert counts == sorted(counts) and len(set(counts)) > len(message) / 2


@pytest.mark.parametrize(
    ("ranking", "expected"), [("level", [16, 1, 17, 18, 2, 19]), ("group", [16, 17, 18, 19, 1, 2])]
)
def test_coefficients_come_in_the_papers_order(ranking, expected):
    code = np.zeros(91)
    code[expected] = -0.3
    code[0] = 0.5
    message, arrivals = stream(ranking).write(code, 99), {}
    for size in range(len(message) + 1):
        for atom in np.flatnonzero(stream(ranking).read(message[:size])):
            arrivals.setdefault(atom, size)
    sizes = [arrivals[atom] for atom in expected]
    assert sizes == sorted(sizes) and len(set(sizes)) > 2
