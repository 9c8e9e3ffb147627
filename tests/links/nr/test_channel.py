"""Fading, OFDM, estimation and equalising, against closed forms and against each other."""

import numpy as np
import pytest
from scipy.special import j0

from airglance import open_link
from airglance.links.noise import noise
from airglance.links.nr import fading
from airglance.links.nr.equaliser import equalise
from airglance.links.nr.estimation import Estimator
from airglance.links.nr.modulation import modulate


def decibels(ratio):
    return 10 * np.log10(ratio)


def power(values):
    return np.mean(abs(values) ** 2, dtype=np.float64)


def random_grid(link, rng, slot=0):
    planes = rng.integers(2, size=(2, link.grid.data_symbols), dtype=np.uint8)
    return link.grid.fill(modulate(planes), slot)


@pytest.mark.parametrize(
    "settings",
    [
        *(f"channel={name}" for name in fading.NAMES),
        "channel=awgn,layers=2,ports=4,tpmi=17",
        "channel=cdl-d,ports=2,tpmi=3",
        "channel=cdl-c,layers=2,ports=4,tpmi=19",
        "channel=tdl-d,layers=4,rx=4,tpmi=3",
        "channel=tdl-a,domain=time,prb=2",
    ],
)
def test_the_measured_snr_is_the_one_asked_for(settings):
    link = open_link(f"nr:{settings}", prb=1, rx=4, snr_db=7)
    rng, signal, error = np.random.default_rng(0), 0, 0
    way = link.air.in_time if link.domain == "time" else link.air.on_grid
    sent = random_grid(link, rng)
    for _ in range(200):
        heard = way(sent, link.fading.draw(rng), 0, 10**-0.7, rng)
        error += power(heard.grid - (heard.response * sent).sum(axis=1)) / 200
    for _ in range(6000):
        # Moments far apart, at a third of the cost of more draws.
        paths = link.fading.draw(rng).taps(0, 0.37, 3)
        signal += link.layers * power(np.einsum("aptn,pl->altn", paths, link.precoder)) / 6000
    assert decibels(signal * len(link.fading.delays_s) / error) == pytest.approx(7, abs=0.1)


@pytest.mark.parametrize("name", [name for name in fading.NAMES if name != "awgn"])
def test_profiles_have_their_stated_delay_spread(name):
    model = open_link(f"nr:channel={name}").fading
    powers = model.powers.sum(axis=0)
    spread_ns = 1e9 * np.cov(model.delays_s, aweights=powers, bias=True) ** 0.5
    assert spread_ns == pytest.approx(30 if "-" in name else int(name[4:]), rel=0.01)


def test_tapped_delay_lines_fade_as_rayleigh_and_jakes_say():
    model, rng = open_link("nr:channel=tdlb100,doppler_hz=400").fading, np.random.default_rng(0)
    gains = np.array([model.draw(rng).taps(0, 2e-4, 12)[:, 0].sum(axis=-1) for _ in range(4000)])
    likeness = (gains * gains[..., :1].conj()).mean(axis=(0, 1))
    assert np.allclose(likeness, j0(2 * np.pi * 400 * 2e-4 * np.arange(12)), atol=0.04)
    assert np.mean(abs(gains) ** 2 < 0.1) == pytest.approx(1 - np.exp(-0.1), abs=0.01)
    assert abs(np.mean(gains[:, 0] * gains[:, 1].conj())) < 0.03


@pytest.mark.parametrize(
    "settings",
    [
        "channel=awgn,layers=2",
        "channel=cdl-a,prb=52",
        "channel=tdlc300,prb=25",
        "channel=cdl-c,layers=2,ports=4,tpmi=15,scs_khz=120",
        "channel=tdl-e,scs_khz=30,layers=4,rx=4,tpmi=4,prb=1",
    ],
)
def test_with_no_motion_the_fast_path_equals_the_sampled_one(settings):
    link, rng = open_link(f"nr:{settings}", doppler_hz=0), np.random.default_rng(0)
    sent, rays = random_grid(link, rng, 3), link.fading.draw(rng)
    fast, sampled = (way(sent, rays, 3, 0, rng) for way in (link.air.on_grid, link.air.in_time))
    assert np.allclose(fast.grid, sampled.grid, atol=1e-4)


@pytest.mark.parametrize(
    "settings",
    [
        "channel=cdl-a,doppler_hz=300",
        "channel=tdlb100,doppler_hz=750",
        "channel=tdlc300,scs_khz=120,doppler_hz=0",  # Paths outlast the prefix.
    ],
)
def test_the_fast_path_adds_as_much_leakage_as_the_sampled_one_has(settings):
    link, rng = open_link(f"nr:{settings},prb=20"), np.random.default_rng(0)
    errors = np.zeros(2)
    for _ in range(60):
        sent, rays = random_grid(link, rng), link.fading.draw(rng)
        fast, sampled = (way(sent, rays, 0, 0, rng) for way in (link.air.on_grid, link.air.in_time))
        errors += [power((h.grid - fast.response[:, 0] * sent)[:, 1:]) for h in (fast, sampled)]
    assert decibels(errors[0] / errors[1]) == pytest.approx(0, abs=1)


@pytest.mark.parametrize(("antennas", "layers"), [(1, 1), (2, 1), (2, 2), (5, 3), (4, 4)])
def test_the_equaliser_is_the_unbiased_mmse_filter(antennas, layers):
    rng = np.random.default_rng(0)
    response, heard = noise(rng, (antennas, layers, 14, 12), 1), noise(rng, (antennas, 14, 12), 1)
    levels = rng.uniform(0.05, 1, 14).astype(np.float32)
    symbols, variances = equalise(heard, response, levels, np.arange(168, dtype=np.uint32))
    h = response.transpose(2, 3, 0, 1).astype(complex)
    adjoint = h.conj().swapaxes(2, 3)
    filters = adjoint @ np.linalg.inv(h @ adjoint + levels[:, None, None, None] * np.eye(antennas))
    gains = np.einsum("tkla,tkal->tkl", filters, h).real
    assert np.allclose(symbols, (np.einsum("tkla,atk->tkl", filters, heard) / gains).ravel(), 1e-2)
    assert np.allclose(variances, (1 / gains - 1).ravel(), 1e-2)


@pytest.mark.parametrize(
    "settings",
    [
        "channel=tdlc300",
        "channel=tdlb100,doppler_hz=400,dmrs_additional=2",
        "channel=tdl-a,layers=2,dmrs_groups=1",
        "channel=tdlc300,layers=4,rx=4,dmrs_type=2,dmrs_length=2,dmrs_groups=3",
    ],
)
def test_the_estimate_is_better_than_the_noise_and_knows_its_error(settings):
    link, rng = open_link(f"nr:{settings},prb=24"), np.random.default_rng(0)
    estimator = Estimator(link.grid, link.air, link.fading, link.doppler_hz)
    error = stated = 0
    for slot in range(60):
        sent = random_grid(link, rng, slot % 10)
        heard = link.air.on_grid(sent, link.fading.draw(rng), slot, 0.05, rng)
        response, variances = estimator.estimate(heard.grid, slot % 10, heard.variance)
        error += link.layers * power(response - heard.response) / 60
        stated += (variances.mean() - heard.variance) / 60
    assert error < 0.05 / 3
    assert 0.5 < error / stated < 1.3
