import numpy as np
import pytest

from airglance import open_link
from airglance.core.errors import SettingsError
from airglance.links.noise import noise
from airglance.links.nr.mcs import MODULATIONS, mcs_table
from airglance.study.sweep import measure


def cross(spec, size=None, seed=0):
    link, rng = open_link(spec), np.random.default_rng(seed)
    message = rng.bytes(size or link.fits.bytes)
    return message, link.connect(rng).send(message)


@pytest.mark.parametrize("prb", [1, 2, 7, 52])
@pytest.mark.parametrize("table", [1, 2, 3])
def test_every_mcs_survives_a_clean_round_trip(table, prb):
    assert len(mcs_table(table)) == (28 if table == 2 else 29)
    for index in range(len(mcs_table(table))):
        spec = f"nr:mcs={index},mcs_table={table},prb={prb},channel=awgn,snr_db=60,harq=1"
        message, delivery = cross(spec)
        assert delivery.reception.complete, spec
        assert delivery.reception.best_guess() == message


@pytest.mark.parametrize(
    "settings",
    [
        *(f"modulation={name},rate=1/3" for name in MODULATIONS),
        "mcs=9,layers=2,channel=tdl-c,tpmi=2",
        "mcs=9,layers=4,rx=6,channel=tdla30,tpmi=4,scs_khz=30,prb=273",
        "mcs=9,layers=3,rx=4,channel=tdl-b,dmrs_type=2,csi=perfect",
        "mcs=9,ports=4,tpmi=27,channel=cdl-e,scs_khz=120,domain=time,prb=3",
        "mcs=9,dmrs_groups=1,dmrs_length=2,scs_khz=60,rx=1,channel=cdl-d",
    ],
)
def test_a_long_message_crosses_in_several_blocks(settings):
    spec = f"nr:{settings},snr_db=25"
    message, delivery = cross(spec, 2 * open_link(spec).fits.bytes + 5)
    assert delivery.reception.complete
    assert (delivery.reception.best_guess(), delivery.cost.packets) == (message, 3)


def test_the_peers_settings_give_the_peers_block():
    assert 8 * open_link("nr:prb=52,mcs=21,csi=perfect").fits.bytes == 29_192


@pytest.mark.parametrize(
    ("index", "channel", "doppler_hz", "snr_db"),
    [(2, "tdlb100", 400, -2.5), (16, "tdlc300", 100, 10.2), (20, "tdla30", 10, 12.2)],
    ids=["G-FR1-A3-9", "G-FR1-A4-9", "G-FR1-A5-9"],
)
def test_ts_38_104_throughput_is_met_with_estimated_channels(index, channel, doppler_hz, snr_db):
    link = open_link("nr", mcs=index, channel=channel, doppler_hz=doppler_hz, snr_db=snr_db)
    assert (link.csi, link.harq, link.grid.pilot_symbols.tolist()) == ("dmrs", 4, [2, 11])
    point = measure(link, 600)
    assert point.throughput_low >= 0.7 * point.block_bits / 1000


def test_failed_blocks_are_handed_up_with_honest_soft_values():
    spec = "nr:modulation=64qam,rate=600/1024,channel=awgn,rx=1,snr_db=9,harq=1,csi=perfect"
    message, delivery = cross(spec, 30_000)
    segments = delivery.reception.segments
    assert not any(segment.intact for segment in segments)
    assert delivery.reception.by_offset() == {}
    sent, guess = (
        np.unpackbits(np.frombuffer(data, np.uint8))
        for data in (message, delivery.reception.best_guess())
    )
    soft = np.concatenate([segment.soft for segment in segments])
    assert np.array_equal(soft < 0, guess)
    assert 0.02 < np.mean(sent != guess) < 0.25
    assert np.mean(1 / (1 + np.exp(abs(soft)))) == pytest.approx(np.mean(sent != guess), rel=0.05)


def test_each_code_block_has_its_own_verdict():
    spec = "nr:mcs=21,channel=tdlc300,snr_db=12,harq=1,doppler_hz=400,csi=perfect"
    message, delivery = cross(spec, 200_000)
    verdicts = [
        (s.intact, s.data == message[s.offset : s.end]) for s in delivery.reception.segments
    ]
    assert {(True, True), (False, False)} <= set(verdicts)
    assert (True, False) not in verdicts


def test_harq_trades_slots_for_blocks():
    once, often = (measure(open_link(f"nr:mcs=16,prb=6,snr_db=3,harq={n}"), 200) for n in (1, 4))
    assert once.bler > 0.5 > 0.1 > often.bler
    assert once.slots == 200 < often.slots


@pytest.mark.parametrize("channel", ["awgn", "cdl-a"])
def test_link_adaptation_picks_the_fastest_mcs_that_keeps_to_the_error_rate(channel):
    links = [open_link(f"nr:prb=8,harq=1,channel={channel},snr_db={snr}") for snr in (0, 8, 16)]
    assert links[0].chosen_mcs < links[1].chosen_mcs < links[2].chosen_mcs
    assert measure(links[1]).bler < 0.14
    assert measure(links[1].changed(mcs=links[1].chosen_mcs + 1)).bler > 0.07


@pytest.mark.parametrize("settings", ["channel=awgn,rx=1", "channel=tdlc300,layers=2,prb=4"])
def test_analog_symbols_ride_the_grid_and_come_with_their_noise(settings):
    link, rng = open_link(f"nr:{settings},snr_db=10,csi=perfect"), np.random.default_rng(0)
    sent = noise(rng, (100_000,), 1)
    delivery = link.connect(rng).send_symbols(sent)
    heard = delivery.reception
    assert np.mean(abs(heard.symbols - sent) ** 2 / heard.noise_variance) == pytest.approx(1, 0.02)
    assert delivery.cost.packets == -(-100_000 // link.fits.symbols)
    assert link.channel != "awgn" or np.allclose(heard.noise_variance, 0.1)


@pytest.mark.parametrize(
    ("settings", "nearest"),
    [
        ("mcs=29", "mcs=28"),
        ("mcs=28,mcs_table=2", "mcs=27"),
        ("prb=300", "prb=275"),
        ("scs_khz=25", "is 30"),
        ("layers=4", "rx=4"),
        ("layers=4,rx=4,ports=2", "ports=4"),
        ("layers=4,rx=4,dmrs_groups=1", "dmrs_groups=2"),
        ("ports=2,tpmi=9", "tpmi=5"),
        ("dmrs_length=2,dmrs_additional=3", "dmrs_additional=1"),
        ("dmrs_groups=3", "dmrs_groups=2"),
        ("channel=cdla", "is cdl-a"),
        ("channel=tdla30,delay_spread_ns=100", "is tdl-a"),
        ("modulation=128qam,rate=0.5", "is .*qam"),
        ("modulation=qpsk,rate=600", "rate=600/1024"),
        ("modulation=pi/2-bpsk,rate=0.95,prb=1", r"rate=\d+/1024"),
        ("doppler_hz=9000", "doppler_hz=3000"),
        ("dopler_hz=9", "is doppler_hz"),
    ],
)
def test_an_impossible_setting_is_refused_with_the_nearest_valid_one(settings, nearest):
    with pytest.raises(SettingsError, match=f"nearest.*{nearest}"):
        open_link(f"nr:{settings}")
