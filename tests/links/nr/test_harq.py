import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from airglance import open_link
from airglance.links.nr.harq import schedule


def played(needs, *limits):
    calls = []

    def arrives(block, sent, slot):
        calls.append((slot, block))
        return sent + 1 >= needs[block]

    return schedule(len(needs), arrives, *limits), calls


def test_a_repeat_waits_for_its_verdict_and_then_goes_before_new_blocks():
    spent, calls = played([2, 1, 1, 3], 4, 3)
    assert calls == [(0, 0), (1, 1), (2, 2), (3, 0), (4, 3), (7, 3), (10, 3)]
    assert spent == (7, 11)


def test_with_few_slots_left_a_started_block_is_finished_before_others():
    _, calls = played([4] * 6, 8, 8, 10)
    assert sum([block for _, block in calls].count(n) == 4 for n in range(6)) >= 1


@settings(derandomize=True, max_examples=200)
@given(st.lists(st.integers(1, 6), max_size=12), *[st.integers(1, n) for n in (5, 9, 40, 60)])
def test_the_timetable_keeps_every_limit(needs, tries, gap, most, deadline):
    spent, calls = played(needs, tries, gap, most, deadline)
    slots = [slot for slot, _ in calls]
    assert slots == sorted(set(slots))
    assert spent.slots == len(calls) <= most and spent.elapsed_slots <= deadline
    for block, need in enumerate(needs):
        own = [slot for slot, sent in calls if sent == block]
        assert len(own) <= min(need, tries) and all(np.diff(own) >= gap)
    assert played(needs, tries, gap)[0].slots == sum(min(need, tries) for need in needs)


def test_a_message_that_is_cut_off_hands_up_what_was_heard():
    link = open_link("nr:prb=4,mcs=20,snr_db=-5")
    delivery = link.carry(bytes(5 * link.fits.bytes), np.random.default_rng(0), most_slots=3)
    assert delivery.cost.packets == 3
    assert [segment.intact for segment in delivery.reception.segments] == [False]
