import numpy as np
import pytest
from scipy.special import exp1

from airglance import open_link
from airglance.core.errors import MessageError
from airglance.links.noise import noise
from airglance.study.sweep import measure


def connect(spec, seed=0):
    return open_link(spec).connect(np.random.default_rng(seed))


@pytest.mark.parametrize("form", ["complex", "pairs", "flat"])
@pytest.mark.parametrize("snr_db", [-9, 20])
def test_awgn_has_the_snr_asked_for_in_every_form_of_input(form, snr_db):
    sent = noise(np.random.default_rng(1), (100_000,), 1)
    pairs = np.stack([sent.real, sent.imag], axis=1)
    given = {"complex": sent, "pairs": pairs, "flat": pairs.ravel()}[form]
    heard = connect(f"awgn:symbols=100000,snr_db={snr_db}").send_symbols(given).reception
    measured = np.sum(pairs**2) / np.sum((heard.pairs - pairs) ** 2)
    assert 10 * np.log10(measured) == pytest.approx(snr_db, abs=0.1)


def test_rayleigh_has_the_snr_asked_for_and_one_gain_a_message():
    connection, sent = connect("fading:snr_db=3,csi=receiver,symbols=8"), np.ones(8, complex)
    heard = [connection.send_symbols(sent).reception for _ in range(20_000)]
    gains = np.array([reception.gain for reception in heard])
    errors = np.array([reception.symbols for reception in heard]) - gains[:, None]
    snr = np.mean(abs(gains) ** 2) / np.mean(abs(errors) ** 2)
    assert 10 * np.log10(snr) == pytest.approx(3, abs=0.1)
    assert np.mean(abs(gains) ** 2 < 0.1) == pytest.approx(1 - np.exp(-0.1), abs=0.01)


@pytest.mark.parametrize(
    ("csi", "told", "upright"),
    [
        ("none", False, False),
        ("receiver", True, False),
        ("sender", False, True),
        ("both", True, True),
    ],
)
def test_each_end_knows_only_what_it_is_given(csi, told, upright):
    connection = connect(f"fading:snr_db=80,csi={csi},code=capacity")
    sizes = set()
    for _ in range(5):
        sizes.add(connection.fits.bytes)
        heard = connection.send_symbols(np.ones(64, complex)).reception
        assert (heard.gain is not None, abs(np.angle(heard.symbols[0])) < 0.01) == (told, upright)
    assert (len(sizes) > 1) == upright


@pytest.mark.parametrize(
    ("symbols", "cause"),
    [
        (np.tile([1.0, -1.0], 64), "mean power of 1, not 2"),
        (np.full(8, 1.1j), "not 1.21"),
        (np.full(64, np.nan * 1j), "mean power"),
        (np.ones(65, complex), "symbols=65"),
        (np.ones((4, 4), complex), "one row"),
        (np.ones(3), "pairs of reals"),
        (b"bytes", "complex numbers"),
    ],
)
def test_symbols_that_would_falsify_the_snr_or_do_not_fit_are_refused(symbols, cause):
    with pytest.raises(MessageError, match=cause):
        connect("awgn").send_symbols(symbols)


def test_capacity_carries_shannons_bits_and_no_more():
    connection = connect("awgn:code=capacity,snr_db=0,symbols=64")
    assert connection.fits.bytes == 8
    assert [connection.send(bytes(n)).reception.complete for n in (8, 9)] == [True, False]


def test_outage_is_that_of_the_closed_form_and_a_knowing_sender_has_none():
    point = measure(open_link("fading:code=capacity,snr_db=10"), 4000, block_bytes=16)
    assert point.bler_low < 1 - np.exp(-(2**2 - 1) / 10) < point.bler_high
    connection = connect("fading:code=capacity,csi=both")
    assert all(connection.send(bytes(connection.fits.bytes)).reception.complete for _ in range(300))


def test_a_knowing_sender_sits_out_deep_fades_and_reaches_the_ergodic_capacity():
    point = measure("fading:code=capacity,csi=both,snr_db=0", 4000)
    # Whole bytes waste half of one on average.
    assert point.throughput == pytest.approx(np.e * exp1(1) / np.log(2) - 4 / 64, abs=0.03)
    assert point.bler == 0


def test_the_normal_approximation_gives_polyanskiys_rate():
    # At 0 dB and 1,000 real uses, C = 1/2 and V = 3/8 log2(e)^2; Q^-1(0.001) = 3.0902.
    bits = 500 - (1000 * 3 / 8) ** 0.5 * np.log2(np.e) * 3.0902 + np.log2(1000) / 2
    link = open_link("awgn:code=normal,snr_db=0,symbols=500,error_rate=0.001")
    assert link.fits.bytes == bits // 8


@pytest.mark.parametrize("spec", ["awgn:snr_db=4", "fading:snr_db=15"])
def test_a_real_code_carries_less_than_the_bounds_and_keeps_to_its_error_rate(spec):
    links = [open_link(spec, symbols=256, code=code) for code in ("ldpc", "normal", "capacity")]
    real, finite, shannon = (link.fits.bytes for link in links)
    assert 0.6 * shannon < real < finite <= shannon + 1
    assert all(measure(link).bler < 0.14 for link in links)


def test_pilots_cost_a_receiver_that_does_not_know_the_gain():
    blind, told = (
        measure(open_link(f"fading:csi={csi}"), 3000, block_bytes=8) for csi in ("none", "receiver")
    )
    assert told.bler_high < blind.bler_low < 2 * told.bler


@pytest.mark.parametrize(("size", "symbols"), [(1, 16), (50, 64), (3, 5000), (5001, 20_000)])
def test_ldpc_carries_any_length_that_can_be_coded(size, symbols):
    sent = np.random.default_rng(size).bytes(size)
    reception = connect(f"awgn:snr_db=40,symbols={symbols}").send(sent).reception
    assert reception.complete and reception.best_guess() == sent


def test_a_message_that_no_modulation_holds_is_refused_with_the_limit():
    with pytest.raises(MessageError, match=r"take \d\d at most"):
        connect("awgn:symbols=64").send(bytes(100))
