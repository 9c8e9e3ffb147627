import math
from itertools import accumulate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airglance.core.coding import ArithmeticDecoder, ArithmeticEncoder


@st.composite
def streams(draw):
    counts = st.lists(st.integers(1, 10) | st.integers(1, 2**40), min_size=1, max_size=12)
    steps = []
    for own in draw(st.lists(counts, max_size=40)):
        first = draw(st.integers(0, len(own) - 1))
        steps.append((draw(st.integers(first, len(own) - 1)), [0, *accumulate(own)], first))
    return steps


def encode(steps):
    encoder = ArithmeticEncoder()
    for step in steps:
        encoder.put(*step)
    return encoder.finish()


def decode(data, steps):
    decoder = ArithmeticDecoder(data)
    return [decoder.get(table, first) for _, table, first in steps]


@settings(derandomize=True, deadline=None)
@given(streams(), st.binary(max_size=20))
def test_round_trip_whatever_follows(steps, tail):
    assert decode(encode(steps) + tail, steps) == [symbol for symbol, _, _ in steps]


@settings(derandomize=True, deadline=None)
@given(streams())
def test_length_is_within_a_bit_of_the_information_rounded_up(steps):
    bits = sum(math.log2((t[-1] - t[first]) / (t[s + 1] - t[s])) for s, t, first in steps)
    assert bits / 8 - 1e-6 <= len(encode(steps)) <= math.ceil((bits + 1) / 8 + 1e-6)


@settings(derandomize=True, deadline=None)
@given(streams())
def test_a_prefix_gives_a_growing_prefix_of_the_symbols(steps):
    data, known = encode(steps), 0
    for size in range(len(data) + 1):
        got = decode(data[:size], steps)
        count = len(got) - got.count(None)
        assert got[:count] == [symbol for symbol, _, _ in steps[:count]]
        assert count >= known
        known = count


def test_uniform_bytes_code_as_themselves():
    data = bytes([0, 255, 255, 7, 128, 0] * 9)
    steps = [(byte, range(257), 0) for byte in data]
    assert encode(steps) == data
    assert decode(data[:5], steps)[:6] == [*data[:5], None]


def test_a_symbol_with_no_count_is_refused():
    with pytest.raises(ValueError, match="no count"):
        ArithmeticEncoder().put(1, [0, 4, 4, 9])
