import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airglance.core.errors import MessageError
from airglance.links.frames import Joiner, Splitter, frame_sizes, room

SEEDED = settings(derandomize=True, deadline=None, database=None)


def message(number, size=120):
    return np.random.default_rng(number).bytes(size)


def holds_only(assembly, sent):
    return all(s.data == sent[s.offset : s.end] for s in assembly.reception.segments)


def test_the_format_stays_as_documented():
    # SHA-256("abcdefghijkl") starts with d682.
    assert Splitter(11, 5).split(b"abcdefghij") == [b"\x05abcdefghij"]
    assert Splitter(11, 5).split(b"abcdefghijkl") == [
        b"\x85\xd6\x82\x00abcdefg",
        b"\xc5\xd6\x82\x01\x07hijkl",
    ]


@SEEDED
@given(st.integers(1, 3000), st.integers(7, 340), st.randoms(use_true_random=False))
def test_any_message_rejoins_from_shuffled_and_repeated_frames(size, packet_bytes, random):
    sent = message(size, size)
    frames = Splitter(packet_bytes).split(sent)
    assert [len(frame) for frame in frames] == frame_sizes(size, packet_bytes)
    assert max(map(len, frames)) <= packet_bytes
    assert size >= packet_bytes or frames == [frames[0][:1] + sent]
    arriving, joiner = random.sample(frames * 2, 2 * len(frames)), Joiner()
    states = [(a.complete, a) for frame in arriving if (a := joiner.receive(frame))]
    assert [complete for complete, _ in states] == [False] * (len(frames) - 1) + [True]
    assert states[-1][1].reception.best_guess() == sent


@SEEDED
@given(st.integers(2, 5000), st.integers(2, 340))
def test_room_is_the_longest_message_within_a_budget(budget, packet_bytes):
    size = room(budget, packet_bytes)
    assert size >= min(budget, packet_bytes) - 1
    assert sum(frame_sizes(size, packet_bytes)) <= budget
    assert packet_bytes < 7 or sum(frame_sizes(size + 1, packet_bytes)) > budget


@pytest.mark.parametrize("dropped", range(6))
def test_a_dropped_part_is_named_and_the_message_never_passes_for_complete(dropped):
    sent, joiner = message(0, 1000), Joiner()
    frames = Splitter(200).split(sent)
    for number in np.random.default_rng(dropped).permutation(6):
        if number != dropped:
            assembly = joiner.receive(frames[number])
            assert not assembly.complete and not assembly.reception.complete
    assert assembly.missing == [dropped]
    assert holds_only(assembly, sent)
    assert joiner.receive(frames[dropped]).reception.best_guess() == sent


def test_an_empty_uplink_leaves_reassembly_undisturbed():
    first, second = Splitter(9).split(message(0, 9))
    joiner = Joiner()
    joiner.receive(first)
    assert joiner.receive(b"") is None
    assert joiner.receive(second).complete


def test_two_devices_interleave_and_each_message_is_given_once():
    sent = {device: message(device, 700) for device in (1, 2)}
    frames = {device: Splitter(340, 0).split(data) for device, data in sent.items()}
    joiner, done = Joiner(), []
    for number in (0, 2, 1, 1, 0):
        for device in sent:
            assembly = joiner.receive(frames[device][number], device)
            if assembly and assembly.complete:
                done.append((device, assembly.reception.best_guess()))
    assert done == list(sent.items())


@pytest.mark.parametrize("counter", [None, 0], ids=["wrap", "reboot"])
def test_parts_of_two_messages_are_never_joined(counter):
    """Messages share their first part, and half of all frames are lost."""
    rng, joiner, steady, completed = np.random.default_rng(0), Joiner(), Splitter(51, 0), 0
    for number in range(3000):
        sent = bytes(47) + message(number, 73)
        for frame in (steady if counter is None else Splitter(51, counter)).split(sent):
            if rng.random() < 0.5 and (assembly := joiner.receive(frame, "camera")):
                assert holds_only(assembly, sent)
                completed += assembly.complete
    assert completed == pytest.approx(3000 / 8, rel=0.15)


def test_the_same_counter_and_digest_still_do_not_make_a_false_message():
    seen = {}
    for number in range(2000):
        frames = Splitter(51, 0).split(message(number, 90))
        if (other := seen.setdefault(frames[0][:3], frames)) != frames:
            break
    assert other != frames
    joiner = Joiner()
    first, second = joiner.receive(other[0]), joiner.receive(frames[1])
    assert first is not second
    assert joiner.receive(other[1]) is first and first.complete


def test_after_a_rejoin_or_a_long_silence_nothing_old_is_joined_or_taken_for_a_repeat():
    first, second = Splitter(51, 0).split(message(0, 90))
    joiner = Joiner(patience_s=100)
    joiner.receive(first, ("camera", "session 1"), 0)
    assert joiner.receive(second, ("camera", "session 2"), 1).missing == [0]
    assert joiner.receive(first, ("camera", "session 1"), 50) is None
    assert joiner.receive(first, ("camera", "session 1"), 200).missing == [1]


def test_the_same_message_sent_again_is_a_new_one_through_every_wrap():
    splitter, joiner = Splitter(11), Joiner()
    assert all(joiner.receive(*splitter.split(b"same")) for _ in range(200))


@SEEDED
@given(st.lists(st.binary(max_size=12), max_size=8))
def test_junk_is_refused_or_held_without_harm(frames):
    joiner = Joiner()
    for frame in frames:
        try:
            assembly = joiner.receive(frame)
        except MessageError:
            continue
        assert assembly is None or assembly.reception.intact_bytes < 100


def test_a_message_that_cannot_be_split_is_refused_with_the_limit():
    with pytest.raises(MessageError, match="send 3 at most"):
        Splitter(4).split(b"four")
