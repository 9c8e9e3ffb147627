import pytest

from airglance.core.errors import MessageError
from airglance.core.messages import Reception, Segment, scramble


def test_scrambling_is_the_shake_128_stream():
    # FIPS 202's example for the empty input.
    assert scramble(bytes(8), b"").hex() == "7f9c2ba4e88f827d"


def test_segments_unscramble_in_any_order_with_gaps_and_repeats():
    plain = bytes(range(40))
    sent = scramble(plain, b"key")
    parts = (Segment(30, sent[30:]), Segment(0, sent[:10]), Segment(5, sent[5:10]))
    got = Reception(parts).unscrambled(b"key").by_offset()
    assert got == {offset: offset for offset in (*range(10), *range(30, 40))}


def test_segments_that_disagree_are_refused():
    with pytest.raises(MessageError, match="byte 1"):
        Reception((Segment(0, b"ab"), Segment(1, b"c"))).by_offset()


@pytest.mark.parametrize("message", ["3fa0", None, bytes(70_000)], ids=["text", "none", "long"])
def test_what_is_no_message_is_refused(message):
    with pytest.raises(MessageError):
        Reception.of(message).unscrambled(b"key")
