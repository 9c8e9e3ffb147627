import numpy as np
import pytest

from airglance.features.geometry import SURE_NATS, evidence

WORDS = 2048


def scattered(rng, count):
    poses = rng.uniform([-0.4, -0.4, -4.5, 0], [0.4, 0.4, -3, 2 * np.pi], (count, 4))
    return poses.astype(np.float32), rng.integers(WORDS, size=count)


def photo(poses, words):
    odds = np.full((len(words), 1), np.log(WORDS / len(words)), np.float32)
    return poses, words[:, None].astype(np.uint16), odds


@pytest.mark.parametrize("seed", range(10))
def test_the_keypoints_that_an_affine_map_carries_are_the_ones_with_evidence(seed):
    rng = np.random.default_rng(seed)
    poses, words = scattered(rng, 400)
    similarity = rng.uniform(0.6, 1.5) * np.exp(1j * rng.uniform(0, 2 * np.pi))
    places = poses[:15, 0] + 1j * poses[:15, 1]
    moved = similarity * (places + 0.12 * places.conj()) + 0.1
    query, query_words = scattered(rng, 60)
    query[:15, 0], query[:15, 1], query_words[:15] = moved.real, moved.imag, words[:15]
    query[:15, 2:] = poses[:15, 2:] + np.array([np.log(abs(similarity)), np.angle(similarity)])
    shuffled = photo(rng.permutation(poses), words)
    right, wrong = evidence(query, query_words, [photo(poses, words), shuffled], WORDS)
    assert (right[:15] > 3).sum() >= 14
    assert (right[15:] > 1).sum() <= 1
    assert wrong.sum() < SURE_NATS


def test_a_photo_with_no_keypoints_or_all_alike_does_no_harm():
    poses, words = scattered(np.random.default_rng(0), 400)
    empty = (poses[:0], np.zeros((0, 1), np.uint16), np.zeros((0, 1), np.float32))
    nats = evidence(poses[:60], words[:60] * 0, [empty, photo(poses, words * 0)], WORDS)
    assert not nats[0].any()
    assert np.isfinite(nats).all()
