import numpy as np
import pytest

from airglance import open_link
from airglance.core.errors import MessageError, SettingsError
from airglance.links.frames import Splitter
from airglance.links.radios.lora import Lora


def connect(spec, seed=0):
    return open_link(spec).connect(np.random.default_rng(seed))


def test_lora_airtime_is_the_things_stacks():
    published = (41.216, 72.192, 144.384, 288.768, 577.536, 991.232)
    assert [1000 * Lora(sf).airtime_s(10) for sf in range(7, 13)] == pytest.approx(published)


@pytest.mark.parametrize(
    ("spec", "size", "airtime_ms"),
    [
        ("lorawan:region=eu868,dr=0", 50, 2793.472),
        ("lorawan:region=US915,dr=0", 10, 370.688),
        ("lorawan:region=us915,dr=3", 241, 399.616),
        ("lorawan:dr=7", 241, 42.56),
        ("lorawan:region=us915,dr=5", 49, 3 * 233.472 + 33 * 102.4),
        ("sigfox", 11, 3 * 2080),
        ("pipe:bit_per_s=8000", 99, 100),
    ],
)
def test_one_full_packets_airtime(spec, size, airtime_ms):
    cost = open_link(spec).plan(size)
    assert (cost.packets, 1000 * cost.airtime_s) == (1, pytest.approx(airtime_ms))


def test_lorawan_payload_limits():
    def limits(region, count, **more):
        return [
            open_link("lorawan", region=region, dr=n, **more).packet_bytes for n in range(count)
        ]

    assert limits("eu868", 12) == [51, 51, 51, 115, 242, 242, 242, 242, 50, 115, 50, 115]
    assert limits("us915", 7) == [11, 53, 125, 242, 242, 50, 125]
    assert limits("us915", 5, repeater=True) == [11, 53, 125, 222, 222]


@pytest.mark.parametrize(
    ("spec", "busy_s"),
    [
        ("lorawan", 279.3472),
        ("lorawan:duty_cycle=0.001", 2793.472),
        ("lorawan:airtime_s_a_day=30", 86_400 / (30 / 2.793472)),
        ("lorawan:region=us915,dr=1", 2.390144),
        ("iridium", 40 + 51 * 8 / 2400),
        ("sigfox", 7 * 86_400 / 140),
    ],
)
def test_limits_on_sending_set_the_wait_for_the_next_message(spec, busy_s):
    assert open_link(spec).plan(50).busy_s == pytest.approx(busy_s)


@pytest.mark.parametrize("spec", ["lorawan:loss=0.5", "meshtastic", "iridium", "sigfox", "pipe"])
def test_the_cost_is_known_before_sending(spec):
    connection = connect(spec)
    planned = [open_link(spec).plan(size) for size in (5, 2000)]
    assert [connection.send(bytes(size)).cost for size in (5, 2000)] == planned
    assert connection.cost == planned[0] + planned[1]


def test_meshtastic_passes_200_bytes_with_the_header_and_splits_201():
    link = open_link("meshtastic")
    assert [len(frame) for frame in Splitter(link.packet_bytes).split(bytes(199))] == [200]
    delivery = connect("meshtastic").send(bytes(200))
    assert (delivery.cost.packets, delivery.reception.complete) == (2, True)


def test_reserved_bytes_are_left_free_and_still_take_airtime():
    link = open_link("lorawan:region=us915,dr=0,reserved_bytes=2")
    for size in range(1, 300):
        assert max(map(len, Splitter(link.packet_bytes).split(bytes(size)))) <= 9
    assert link.plan(link.fits.bytes).airtime_s == pytest.approx(0.370688)


def test_iridium_bills_in_steps_and_a_budget_includes_the_header():
    link = open_link("iridium")
    assert [link.plan(size).credits for size in (49, 51)] == [1, 2]
    assert (link.room(50), link.plan(link.room(50)).credits) == (49, 1)
    assert all(link.plan(link.room(budget)).bytes <= budget for budget in range(1, 1100))


def test_packets_are_lost_at_the_rate_and_what_arrives_is_right():
    sent = np.random.default_rng(1).bytes(200_000)
    reception = connect("lorawan:loss=0.3,duplicates=0.3,reordering=0.5").send(sent).reception
    assert reception.intact_bytes / len(sent) == pytest.approx(0.7, abs=0.02)
    assert all(s.data == sent[s.offset : s.end] for s in reception.segments)
    assert not reception.complete
    assert connect("lorawan:duplicates=1,reordering=0.5").send(sent).reception.best_guess() == sent


def test_replies_keep_to_their_size_and_their_daily_number():
    connection = connect("sigfox")
    with pytest.raises(MessageError, match="8 bytes at most"):
        connection.reply(bytes(9))
    assert [connection.reply(b"ok").reception.complete for _ in range(5)] == [True] * 4 + [False]
    for _ in range(141):
        connection.send(b"a")
    assert connection.reply(b"ok").reception.complete
    assert connection.cost.downlinks == 5


def test_a_packet_radio_refuses_symbols():
    with pytest.raises(MessageError, match="carries bytes"):
        connect("pipe").send_symbols([1j])


@pytest.mark.parametrize(
    ("spec", "nearest"),
    [
        ("lorawan:region=us915,dr=7", "dr=6"),
        ("lorawan:region=us915,reserved_bytes=15", "reserved_bytes=9"),
        ("lorawan:region=eu863", "is eu868"),
        ("meshtastic:preset=longfast", "is long-fast"),
        ("pipe:loss=5", "loss=1"),
        ("lora", "is lorawan"),
    ],
)
def test_an_impossible_setting_is_refused_with_the_nearest_valid_one(spec, nearest):
    with pytest.raises(SettingsError, match=f"nearest.*{nearest}"):
        open_link(spec)


@pytest.mark.parametrize("name", ["lorawan", "meshtastic", "sigfox", "fading", "nr"])
def test_a_spec_spelt_out_gives_the_same_link(name):
    assert open_link(open_link(name).spec) == open_link(name)


@pytest.mark.parametrize(("region", "hint"), [("eu868", "SF12 is dr=0"), ("US915", "SF7 is dr=3")])
def test_a_spreading_factor_is_pointed_to_its_data_rate(region, hint):
    with pytest.raises(SettingsError, match=hint):
        open_link(f"lorawan:sf=12,region={region}")
