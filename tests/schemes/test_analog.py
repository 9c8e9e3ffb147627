"""`glance` over channel symbols."""

import numpy as np
import pytest
from scipy import integrate, special, stats
from support import identities, poster, retaken, shared

from airglance import Camera, NoisySymbols, open_link
from airglance.core.errors import MessageError, SettingsError
from airglance.core.symbols import at_unit_power
from airglance.features.pooling import unit
from airglance.links.noise import noise
from airglance.schemes import registry
from airglance.schemes.contract import Gallery
from airglance.schemes.glance.analog import AnalogSearcher
from airglance.study.plan import Study
from airglance.study.report import compare
from airglance.study.trials import trials_of, ways_of


def searcher_of(vectors):
    gallery = Gallery(vectors.astype(np.float32), np.arange(len(vectors) + 1), None)
    return AnalogSearcher(gallery, 0, lambda rows, count: at_unit_power(rows[:, : 2 * count]))


def test_every_prefix_has_unit_power_and_is_a_prefix_of_one_message(index):
    camera = Camera(index.kit())
    whole = camera.encode_symbols(poster(1), 100)
    for count in (1, 3, 8, 64, 100):
        symbols = camera.encode_symbols(poster(1), count)
        assert np.mean(abs(symbols) ** 2) == pytest.approx(1, abs=1e-5)
        assert symbols == pytest.approx(at_unit_power(whole[:count]), abs=1e-5)
    assert len(camera.encode_symbols(poster(1))) == 64


@pytest.mark.parametrize(
    "link", ["awgn:snr_db=3", "fading:snr_db=25", "fading:snr_db=25,csi=both", "nr:snr_db=10,prb=2"]
)
def test_the_item_is_found_over_each_kind_of_channel(index, link):
    camera, connection = Camera(index.kit()), open_link(link).connect(np.random.default_rng(0))
    for number in range(6):
        heard = connection.send_symbols(camera.encode_symbols(poster(number))).reception
        assert index.search(heard).matches[0].label == f"p{number}"


def test_an_unknown_gain_changes_nothing(index):
    symbols = Camera(index.kit()).encode_symbols(retaken(poster(2)))
    symbols = symbols + noise(np.random.default_rng(0), (64,), 0.1)
    first = index.search(NoisySymbols(symbols, 0.1, None))
    again = index.search(NoisySymbols(symbols * 0.003j, 0.1 * 0.003**2, None))
    assert [m.label for m in again.matches] == [m.label for m in first.matches]
    assert again.confidence == pytest.approx(first.confidence, abs=1e-3)


@pytest.mark.parametrize("gain", [0.4 - 0.9j, None])
def test_the_order_is_that_of_the_gaussian_likelihood(gain):
    rng = np.random.default_rng(0)
    vectors = unit(rng.normal(size=(30, 24)))
    sent, heard = at_unit_power(vectors), noise(rng, (12,), 2.0)
    if gain is None:
        covariances = [np.outer(x, x.conj()) + 2 * np.eye(12) for x in sent]
        costs = [(heard.conj() @ np.linalg.solve(c, heard)).real for c in covariances]
    else:
        costs = np.linalg.norm(heard - gain * sent, axis=1)
    ranking = searcher_of(vectors).rank(NoisySymbols(heard, 2.0, gain), 30)
    assert ranking.rows.tolist() == np.argsort(costs).tolist()


@pytest.mark.parametrize("name", ["awgn", "fading"])
def test_orthogonal_items_are_found_as_often_as_the_textbook_says(name):
    vectors, energy, trials = np.eye(32)[::2], 6.0, 2000
    if name == "awgn":
        density = lambda x: stats.norm.pdf(x, (2 * energy) ** 0.5) * stats.norm.cdf(x) ** 15  # noqa: E731
        wanted = integrate.quad(density, -5, 12)[0]
    else:
        wanted = sum((-1) ** k * special.comb(15, k) / (1 + k + k * energy) for k in range(16))
    link = open_link(name, symbols=16, snr_db=10 * np.log10(energy / 16))
    connection, searcher = link.connect(np.random.default_rng(0)), searcher_of(vectors)
    sent = at_unit_power(vectors[3])
    heard = (connection.send_symbols(sent).reception for _ in range(trials))
    found = np.mean([searcher.rank(reception, 1).rows[0] == 3 for reception in heard])
    assert found == pytest.approx(wanted, abs=3 * (wanted * (1 - wanted) / trials) ** 0.5)


def test_noise_and_another_kits_symbols_are_named_no_more_often_than_strangers(index):
    old, rng = Camera(index.kit()), np.random.default_rng(0)
    kit = index.refit()
    foreign = [old.encode_symbols(poster(number)) for number in range(12)]
    assert [index.search(symbols, kit=kit).label for symbols in foreign] == [None] * 12
    for gain in (1, None):
        silence = [NoisySymbols(noise(rng, (64,), 4), 4, gain) for _ in range(100)]
        assert sum(index.search(heard, kit=kit).label is not None for heard in silence) <= 5


def test_bad_symbols_are_refused_and_none_are_no_match(index):
    good = np.ones(8, np.complex64)
    for heard, cause in (
        (np.ones(8), "complex symbols"),
        (np.ones((2, 8), complex), "one row"),
        (np.ones(5000, complex), "4096"),
        (good * np.nan, "finite"),
        (NoisySymbols(good, -1, 1), "0 or more"),
        (NoisySymbols(good, np.ones(3), 1), "for each symbol"),
        (NoisySymbols(good, 1, good), "one number"),
    ):
        with pytest.raises(MessageError, match=cause):
            index.search(heard)
    blank = Camera(index.kit()).encode_symbols(np.zeros((99, 99, 3), np.uint8))
    for heard in (blank, 0 * good, NoisySymbols(good, 1, 0)):
        assert index.search(heard).label is None


def test_a_kit_of_bytes_says_so(index):
    kit = index.refit("features:views=0")
    with pytest.raises(SettingsError, match="sends bytes"):
        Camera(index.kit(kit)).encode_symbols(poster(1))
    with pytest.raises(MessageError, match="sends bytes"):
        index.search(np.ones(8, complex), kit=kit)


def test_a_study_holds_the_false_match_rate(tmp_path):
    data = identities(tmp_path / "people.npz", people=90)
    links = "fading:symbols=24"
    plan = Study(dataset=data, schemes="glance", links=links, snr_db="-6,20", cross_camera=False)
    rows = compare(plan, tmp_path / "out").rows
    assert [(row["bytes"], row["symbols"]) for row in rows] == [(None, 24)] * 2
    assert rows[0]["top1"] < 0.5 < 0.9 < rows[1]["top1"]
    assert rows[1]["named_rightly"] > 0.7
    assert max(row["false_matches_low"] for row in rows[:2]) <= 0.05


@pytest.mark.parametrize(
    ("spec", "given", "wanted"),
    [
        ("glance", {"links": "fading:symbols=24"}, [(None, 24)]),
        ("glance", {"links": "awgn", "bytes": 9}, [(9, None)]),
        ("glance", {"links": "nr", "bytes": 9, "symbols": 5}, [(None, 5), (9, None)]),
        ("glance", {"links": "pipe", "symbols": 5}, [(10, None), (50, None), (240, None)]),
        ("glance:analog=false", {"links": "awgn"}, [(None, None)]),
        ("jscc-fc:symbols=8", {"links": ["nr", "pipe"], "bytes": 9}, [(None, 8)]),
    ],
)
def test_a_study_picks_the_form(spec, given, wanted):
    study, scheme = Study(dataset="", **given), registry.scheme(spec, bytes)[1]
    assert [trial[1:] for trial in trials_of(spec, scheme, study, ways_of(study))] == wanted


def test_neighbours_help_and_the_gallerys_labels_never_enter(tmp_path):
    data = identities(tmp_path / "people.npz", spread=1.0)
    plan = Study(dataset=data, schemes=["glance", "glance:kin=false"], links="awgn:snr_db=-3")
    helped, alone = compare(plan.changed(false_matches=False), tmp_path / "out").rows
    assert helped["map"] > alone["map"] + 0.03

    # With each photo under a label of its own but the first query's, that query fares the same.
    arrays, found = dict(np.load(data)), []
    arrays |= {name: arrays[name][:5] for name in ("query", "query_id", "query_camera")}
    own = arrays["gallery_id"] == arrays["query_id"][0]
    for name, ids in (("a", arrays["gallery_id"]), ("b", np.where(own, 40, 1000 + np.arange(320)))):
        np.savez(tmp_path / f"{name}.npz", **arrays | {"gallery_id": ids})
        again = plan.changed(
            dataset=tmp_path / f"{name}.npz", schemes="glance", false_matches=False
        )
        found += [row["map"] for row in compare(again, tmp_path / name).rows]
    assert found[0] == pytest.approx(found[1])


def test_on_market_it_passes_the_linear_prototype(tmp_path):
    arrays = dict(np.load(shared("data/market-features/resnet18.npz")))
    few = {name: values[::6] for name, values in arrays.items() if name.startswith("query")}
    np.savez(tmp_path / "market.npz", **arrays | few)
    links = ["awgn:snr_db=-6", "fading:snr_db=-6"]
    plan = Study(
        dataset=tmp_path / "market.npz", schemes="glance", links=links, false_matches=False
    )
    awgn, fading = compare(plan, tmp_path / "out").rows
    assert awgn["top1"] > 0.45
    assert fading["top1"] > 0.31
