import heapq
from itertools import product

import numpy as np
import pytest
from scipy.stats import entropy

from airglance.core.errors import MessageError
from airglance.core.messages import Reception
from airglance.features.keypoints import root_sift
from airglance.schemes.contract import Gallery
from airglance.schemes.words import pruning
from airglance.schemes.words.encoder import TreeEncoder
from airglance.schemes.words.tree import Tree
from airglance.schemes.words.vocabulary import SCALE, Vocabulary
from airglance.schemes.words.wire import CODES, huffman_lengths

LABELS = [0, 0, 1, 2, 3, 3]


@pytest.fixture(scope="module")
def photos():
    rng = np.random.default_rng(0)
    kinds = rng.integers(1, 200, (60, 128))
    noisy = (kinds[rng.integers(10 * n, 10 * n + 25, 400) % 60] for n in LABELS)
    return [
        {"sift": (part + rng.integers(50, size=part.shape)).astype(np.uint8), "ends": [400]}
        for part in noisy
    ]


def fitted(photos, options):
    scheme = Tree(f"branch=3,depth=6,{options}", bytes)
    return scheme, scheme.fit(photos, LABELS, 4, np.random.default_rng(0))


def subtrees(children, node=0):
    """Every pruned subtree, as its leaves."""
    yield [node]
    if children[node]:
        for parts in product(*(subtrees(children, child) for child in children[node])):
            yield [leaf for part in parts for leaf in part]


@pytest.mark.parametrize("seed", range(25))
def test_bfos_finds_what_exhaustive_search_does_at_every_price(seed):
    rng, parents = np.random.default_rng(seed), [0]
    for node in range(9):
        if node < len(parents) and (node < 2 or rng.random() < 0.75):
            parents += [node] * rng.integers(2, 4)
    children = [[c for c in range(1, len(parents)) if parents[c] == n] for n in range(len(parents))]
    shares, costs = rng.random(len(parents)), rng.random(len(parents))
    for node in reversed(range(len(parents))):
        if children[node]:
            shares[node] = shares[children[node]].sum()
            costs[node] = costs[children[node]].sum() + rng.random() ** 3
    rates = -shares / shares[0] * np.log2(shares / shares[0])
    prices, every = pruning.slopes(np.array(parents), costs, rates), list(subtrees(children))
    for price in np.geomspace(0.01, 100, 40):
        held = [n for n in range(len(parents)) if n == 0 or prices[parents[n]] > price]
        totals = costs + price * rates
        ours = totals[[node for node in held if prices[node] <= price]].sum()
        assert ours == pytest.approx(min(totals[leaves].sum() for leaves in every))


@pytest.mark.parametrize("prune", ["distortion", "entropy", "error"])
def test_pruned_trees_are_nested_and_each_holds_every_feature(photos, prune):
    vocabulary = Vocabulary(fitted(photos, f"prune={prune}")[1])
    assert vocabulary.trees > 8
    for tree in range(1, vocabulary.trees):
        smaller, larger = vocabulary.holds(tree - 1), vocabulary.holds(tree)
        assert (smaller <= larger).all() and smaller.sum() < larger.sum()
        assert vocabulary.visits[vocabulary.leaves(tree)].sum() == 2400


def test_the_entropy_functional_keeps_the_nodes_that_tell_classes_apart(photos):
    def confusion(options):
        """H(C | leaf), at each of some entropies of the leaves."""
        vocabulary, points = Vocabulary(fitted(photos, options)[1]), []
        for tree in range(vocabulary.trees):
            table = np.zeros((len(vocabulary.leaves(tree)), 4))
            for photo, label in zip(photos, LABELS, strict=True):
                np.add.at(
                    table, (vocabulary.within(vocabulary.quantise(photo["sift"]), tree), label), 1
                )
            rate = entropy(table.sum(axis=1))
            points.append((rate, entropy(table.ravel()) - rate))
        return np.interp([2, 3, 4], *np.transpose(points)).mean()

    assert confusion("prune=entropy,trade_off=10") < confusion("prune=distortion")


def test_quantising_takes_the_nearest_child_at_each_level(photos):
    model = fitted(photos, "prune=none")[1]
    vocabulary, centroids = Vocabulary(model), model["centroids"].reshape(-1, 128)
    for sift in photos[0]["sift"][:50]:
        node = 0
        while len(children := np.flatnonzero(vocabulary.parents[1:] == node)):
            node = (
                1
                + children[
                    np.linalg.norm(centroids[children] - SCALE * root_sift(sift), axis=1).argmin()
                ]
            )
        assert vocabulary.quantise(sift[None]) == node


@pytest.mark.parametrize("weights", ["nister", "entropy"])
def test_scores_are_the_papers_l1_distance_with_short_paths_repeated(photos, weights):
    scheme, model = fitted(
        photos, f"weights={weights},prune=distortion,feature_bits=0,scored_levels=6"
    )
    matcher, encoder = scheme.matcher(model), TreeEncoder(model)
    records, vocabulary = [matcher.enrol(photo) for photo in photos], encoder.vocabulary
    gallery = Gallery(np.zeros((6, 1)), np.array([0, 2, 3, 4, 6]), lambda row: records[row].detail)
    message = encoder.write({"sift": photos[2]["sift"][:90]}, 40)
    tree = encoder.wire.read(message)[0]
    held, depths = vocabulary.holds(tree), vocabulary.depths
    assert len(set(depths[vocabulary.leaves(tree)])) > 1

    def histogram(sift, repeated):
        counts = np.zeros(len(held))
        for node in vocabulary.quantise(sift):
            path = [node]
            while path[0]:
                path.insert(0, vocabulary.parents[path[0]])
            path = [step for step in path[1:] if held[step]]
            np.add.at(counts, path + path[-1:] * repeated * (depths[held].max() - len(path)), 1)
        return counts

    by_class = np.zeros((4, len(held)))
    np.add.at(by_class, LABELS, [histogram(photo["sift"], False) for photo in photos])
    seen = by_class.any(axis=0)
    by_class /= np.bincount(LABELS)[:, None]
    spread = np.log((by_class[:, seen] > 0).sum(axis=0))
    node_weights = np.zeros(len(held))
    node_weights[seen] = np.log(4) - (spread if weights == "nister" else entropy(by_class[:, seen]))
    sifts = [photos[2]["sift"][:90], *(photo["sift"] for photo in photos)]
    query, *items = ((h := histogram(sift, True) * node_weights) / h.sum() for sift in sifts)
    ranking = matcher.searcher(gallery).rank(Reception.of(message), 4)
    distances = abs(np.array(items) - query).sum(axis=1)
    assert np.allclose(2 - 2 * ranking.scores, distances[ranking.rows], atol=1e-4)
    assert ranking.rows[0] == 2


@pytest.mark.parametrize("code", CODES)
def test_every_code_is_lossless_keeps_its_budget_and_refuses_a_cut(photos, code):
    encoder = TreeEncoder(fitted(photos, f"code={code},prune=entropy")[1])
    nodes = encoder.vocabulary.quantise(photos[0]["sift"])
    for budget in (4, 10, 33, 150, 2000):
        message = encoder.write(photos[0], budget)
        tree, leaves = encoder.wire.read(message)
        assert 0 < len(message) <= budget
        assert sorted(leaves) == sorted(encoder.vocabulary.within(nodes[: len(leaves)], tree))
        with pytest.raises(MessageError, match="cut"):
            encoder.wire.read(message[:-1])
    assert (len(leaves), tree) == (400, encoder.vocabulary.trees - 1)


def test_the_codes_rank_as_the_paper_says(photos):
    sift = np.concatenate([photo["sift"][:20] for photo in photos])
    sizes = {}
    for code in CODES:
        encoder = TreeEncoder(fitted(photos, f"code={code},prune=none")[1])
        sizes[code] = len(encoder.write({"sift": sift}, 9999))
    bound = encoder.wire.stirling_bytes(
        0, encoder.vocabulary.within(encoder.vocabulary.quantise(sift), 0)
    )
    assert (
        bound < sizes["histogram"] < 1.2 * bound + 3 < sizes["huffman"] / 1.5 < sizes["fixed"] / 1.5
    )


def test_huffman_lengths_are_optimal():
    assert huffman_lengths([45, 13, 12, 16, 9, 5]).tolist() == [1, 3, 3, 3, 4, 4]
    weights = np.random.default_rng(0).integers(1, 999, 300).tolist()
    heap, cost = sorted(weights), 0
    while len(heap) > 1:
        cost += (merged := heapq.heappop(heap) + heapq.heappop(heap))
        heapq.heappush(heap, merged)
    assert huffman_lengths(weights) @ weights == cost
