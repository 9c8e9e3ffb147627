import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airglance.schemes.glance import wire


def keypoints(seed, count=200):
    rng = np.random.default_rng(seed)
    poses = rng.uniform([-0.4, -0.4, np.log(0.008), 0], [0.4, 0.4, np.log(0.059), 6.28], (count, 4))
    return poses, rng.choice(wire.WORDS, count, replace=False)


def message(seed):
    return wire.write_stages([bytes(range(48))]) + wire.write_keypoints([keypoints(seed)])


@pytest.mark.parametrize("seed", range(20))
def test_keypoints_come_back_to_within_half_a_step(seed):
    poses, words = keypoints(seed)
    data = message(seed)
    assert len(data) == wire.LONGEST_BYTES
    got, got_words = wire.poses_and_words(wire.read(dict(enumerate(data)))[0].keypoints)
    assert len(got) == 154
    miss = got - poses[[words.tolist().index(word) for word in got_words]]
    miss[:, 3] = np.angle(np.exp(1j * miss[:, 3]))
    assert (np.abs(miss) <= np.array([0.4 / 26, 0.4 / 26, 1 / 3, np.pi / 10]) + 1e-9).all()


def test_every_prefix_gives_a_growing_prefix_of_the_keypoints():
    data = message(0)
    whole, counts = wire.read(dict(enumerate(data)))[0].keypoints, []
    for size in range(len(data) + 1):
        got = wire.read(dict(enumerate(data[:size])))[0].keypoints
        assert got == whole[: len(got)]
        counts.append(len(got))
    assert counts == sorted(counts)
    assert counts[240] == 66


def test_a_lost_packet_spoils_nothing_after_its_group():
    data = message(0)
    whole = wire.read(dict(enumerate(data)))[0]
    arrived = {i: byte for i, byte in enumerate(data) if not (10 <= i < 20 or 80 <= i < 100)}
    got = wire.read(arrived)[0]
    assert got.keypoints == whole.keypoints[:11] + whole.keypoints[22:]
    assert got.stages == {i: i for i in range(48) if not 10 <= i < 20}


def test_a_second_subject_gets_the_late_stages_and_a_third_of_the_groups():
    data = wire.write_stages([bytes(48), bytes([7]) * 48])
    data += wire.write_keypoints([keypoints(1), keypoints(2)])
    first, second = wire.read(dict(enumerate(data[:240])))
    assert (first.stages, second.stages) == (
        dict.fromkeys(range(32), 0),
        dict.fromkeys(range(15), 7),
    )
    assert (len(first.keypoints), len(second.keypoints)) == (44, 22)


def test_one_subject_is_never_read_as_two():
    assert not wire.read(dict(enumerate(wire.write_stages([bytes([255]) * 48]))))[1].size


@settings(derandomize=True, deadline=None)
@given(st.binary(min_size=60, max_size=600))
def test_any_bytes_decode_within_range(data):
    for subject in wire.read(dict(enumerate(data))):
        assert all(cell < 26 * 26 and look < wire.WORDS * 30 for cell, look in subject.keypoints)
