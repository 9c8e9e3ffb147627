import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airglance.core.errors import MessageError
from airglance.links import datagrams
from airglance.links.datagrams import Datagram
from airglance.links.exchange import Reply, Slice, Verb, port_of

quick = settings(derandomize=True, max_examples=200, deadline=None)


def test_the_packets_are_those_of_the_page_on_formats():
    assert Slice(5, 0, b"\xaa").packed().hex() == "4510aa"
    late = Slice(511, 300, b"\xaa", listens=False, ends=True, picture=True, age_s=90)
    assert late.packed().hex() == "7fefac025aaa"
    assert Reply(Verb.MORE, 5).packed(51).hex() == "0005"
    assert Reply(Verb.MORE, 5, gap=range(16, 48)).packed(51).hex() == "00051020"
    assert Reply(Verb.NAMED, 5, "cat", 1.0).packed(51).hex() == "0405ff636174"
    assert Reply(Verb.NO_MATCH, 5, wanted=(4, 2048)).packed(51).hex() == "0e05200400"
    assert Datagram("a", "01020304", b"\xaa").packed(None).hex() == "016101020304aa"
    assert port_of("000000ff") == 155


@quick
@given(
    st.builds(
        Slice,
        st.integers(0, 511),
        st.integers(0, 16_383),
        st.binary(max_size=20),
        *[st.booleans()] * 3,
        st.integers(0, 1 << 27),
    )
)
def test_a_slice_comes_back_whole_and_its_header_leaves_room_in_nine_bytes(piece):
    assert Slice.read(piece.packed()) == piece
    assert len(piece.packed()) - len(piece.data) <= 8


def test_a_photo_from_decades_ago_keeps_its_date_to_the_minute():
    age_s = 30 * 365 * 86_400
    assert 0 <= age_s - Slice.read(Slice(0, 0, b"", age_s=age_s).packed()).age_s < 64


@quick
@given(st.text(st.characters(codec="utf-8"), min_size=1), st.integers(8, 60), st.booleans())
def test_a_label_that_does_not_fit_is_marked_as_cut(label, room, wants):
    packet = Reply(Verb.NAMED, 300, label, 0.8, wanted=(7, 640) if wants else None).packed(room)
    reply = Reply.read(packet)
    assert len(packet) <= room
    assert (reply.number, reply.confidence, bool(reply.wanted)) == (300, 0.8, wants)
    if len(label.encode()) + 3 + 2 * wants <= room:
        assert reply.label == label
    else:
        assert reply.label.endswith("…") and label.startswith(reply.label[:-1])


@pytest.mark.parametrize("kind", [Slice, Reply, Datagram])
@quick
@given(st.binary(max_size=16))
def test_any_bytes_are_read_or_refused(kind, data):
    try:
        assert isinstance(kind.read(data), kind)
    except MessageError as error:
        assert str(error).startswith("not an Airglance")


def test_a_seal_covers_every_byte():
    key = datagrams.key_of("token")
    packet = Datagram("gate", None, b"frame").packed(key)
    assert Datagram.read(packet) == ("gate", None, b"frame", True)
    assert datagrams.opened(packet, key) and not datagrams.opened(packet, datagrams.key_of("other"))
    for place in range(len(packet)):
        changed = packet[:place] + bytes([packet[place] ^ 1]) + packet[place + 1 :]
        assert datagrams.opened(changed, key) is None
