import numpy as np
import pytest
from support import poster, retaken

from airglance import Index
from airglance.core.errors import GalleryError, SettingsError
from airglance.index import calibration
from airglance.index.calibration import Bar
from airglance.index.strangers import Strangers
from airglance.schemes.contract import Ranking

SIZES = np.array([10])
NONE = Strangers(np.zeros((0, 1)), np.zeros(0), np.zeros(0))
NO_QUERIES = np.zeros((0, 1, 2))


def ranking(evidence):
    return Ranking(np.zeros(1), np.zeros(1), evidence, 10)


def strangers(values):
    return Strangers(values[:, None], np.ones(len(values)), np.arange(len(values)))


def bar(values, vectors):
    fitted = calibration.fit(SIZES, strangers(values), NONE, NO_QUERIES, 0.5)
    return Bar(fitted, vectors, np.arange(len(values)))


@pytest.mark.parametrize(("count", "rate"), [(10, 0.05), (400, 0.05), (400, 0.2), (400, 0.001)])
def test_new_strangers_are_named_at_no_more_than_the_rate(count, rate):
    rng, named = np.random.default_rng(0), []
    for _ in range(60):
        set_up = bar(rng.normal(3, 1, count), rng.normal(size=(count, 8)))
        for value, vector in zip(rng.normal(3, 1, 200), rng.normal(size=(200, 8)), strict=True):
            named.append(set_up.cleared_by(ranking(value), vector, rate))
    assert np.mean(named) <= rate
    assert count * rate < 10 or np.mean(named) > 0.7 * rate


def test_items_that_are_easily_told_apart_do_not_pay_for_look_alikes():
    rng = np.random.default_rng(0)
    books, cartons = np.eye(2)
    values = np.append(rng.normal(-1, 1, 200), rng.normal(3, 1, 200))
    set_up = bar(values, np.repeat([books, cartons], 200, axis=0))
    assert set_up.cleared_by(ranking(2.5), books, 0.05)
    assert not set_up.cleared_by(ranking(4), cartons, 0.05)


@pytest.mark.parametrize("share", [0.2, 0.5, 0.8])
def test_labelled_queries_give_bayes_posterior(share):
    # With unit normals at 0 and 2, the log-likelihood ratio is 2x - 2.
    rng = np.random.default_rng(0)
    known = np.stack([rng.normal(2, 1, (4000, 1)), np.ones((4000, 1))], axis=2)
    fitted = calibration.fit(SIZES, NONE, strangers(rng.normal(0, 1, 3000)), known, share)
    for value in (0, 1, 2):
        posterior = 1 / (1 + share / (1 - share) * np.exp(2 - 2 * value))
        assert fitted.confidence(ranking(value)) == pytest.approx(posterior, abs=0.03)


def test_the_rate_can_be_moved_for_one_search_or_for_good(index, path):
    camera = index.camera()
    messages = [camera.encode(poster(number), 10) for number in range(100, 160)]

    def named(index, **rate):
        return sum(index.search(message, **rate).label is not None for message in messages)

    strict, usual, lax = (named(index, false_match_rate=rate) for rate in (0.001, None, 0.6))
    assert strict <= usual < lax
    index.calibrate(false_match_rate=0.6)
    assert named(Index.open(path)) == lax


def test_a_users_queries_calibrate_this_kit_and_the_next(index, tmp_path):
    for number in range(12):
        (tmp_path / "queries" / f"p{number}").mkdir(parents=True)
        retaken(poster(number)).save(tmp_path / "queries" / f"p{number}" / "a.jpg")
    (tmp_path / "strangers").mkdir()
    for number in range(100, 170):
        retaken(poster(number)).save(tmp_path / "strangers" / f"{number}.jpg")
    index.calibrate(tmp_path / "queries", strangers=tmp_path / "strangers", false_match_rate=0.1)
    index.refit()
    assert index.info().calibration_queries == 82
    for kit in index.info().kits:
        camera = index.camera(kit.id)
        answers = [
            index.search(camera.encode(retaken(poster(number)), 24), kit=kit.id)
            for number in range(200, 280)
        ]
        assert np.mean([answer.label is not None for answer in answers]) <= 0.15


def test_bad_calibration_input_is_refused(index, tmp_path):
    for settings in ({"false_match_rate": 5}, {"false_match_rate": 0}, {"stranger_share": 1}):
        with pytest.raises(SettingsError):
            index.calibrate(**settings)
    poster(0).save(tmp_path / "0.png")
    with pytest.raises(GalleryError, match="takes 20 to"):
        index.calibrate(tmp_path)
    for number in range(20):
        poster(0).save(tmp_path / f"{number}.png")
    with pytest.raises(GalleryError, match="lacks 20 of the queries' labels"):
        index.calibrate(tmp_path)
