import numpy as np
import pytest
from support import TINY, poster, posters, retaken

from airglance import Camera, Index
from airglance.core.errors import GalleryError, SettingsError
from airglance.index import calibration, kits
from airglance.index.calibration import Judge
from airglance.index.strangers import Crowding, Strangers
from airglance.schemes.contract import Ranking

SIZES = np.array([10])
NO_QUERIES = np.zeros((0, 1, 3))


def judge(values, vectors, known=NO_QUERIES, share=0.5):
    each = np.arange(len(values))
    strangers = Strangers(values[:, None], np.ones(len(values)), each)
    crowding = Crowding(strangers, vectors, each)
    fitted = Judge(calibration.fit(SIZES, strangers, crowding, known, share), crowding)

    def verdict(evidence, vector, rate=0.05):
        return fitted.verdict(Ranking(np.zeros(1), np.zeros(1), evidence, 10), vector, rate)

    return verdict


@pytest.mark.parametrize(("count", "rate"), [(10, 0.05), (400, 0.05), (400, 0.2), (400, 0.001)])
def test_new_strangers_are_named_at_no_more_than_the_rate(count, rate):
    rng, named = np.random.default_rng(0), []
    for _ in range(60):
        verdict = judge(rng.normal(3, 1, count), rng.normal(size=(count, 8)))
        named += [verdict(value, rng.normal(size=8), rate)[0] for value in rng.normal(3, 1, 200)]
    assert np.mean(named) <= rate
    assert count * rate < 10 or np.mean(named) > 0.7 * rate


def test_items_that_are_easily_told_apart_do_not_pay_for_look_alikes():
    rng = np.random.default_rng(0)
    books, cartons = np.eye(2)
    values = np.append(rng.normal(-1, 1, 200), rng.normal(3, 1, 200))
    verdict = judge(values, np.repeat([books, cartons], 200, axis=0))
    assert verdict(2.5, books)[0]
    assert not verdict(4, cartons)[0]
    assert verdict(2.5, books)[1] > verdict(2.5, cartons)[1]


@pytest.mark.parametrize("share", [0.2, 0.5, 0.8])
def test_labelled_queries_give_bayes_posterior(share):
    # With unit normals at 0 and 2, the log-likelihood ratio is 2x - 2.
    rng = np.random.default_rng(0)
    known = np.stack([rng.normal(2, 1, (4000, 1)), np.ones((4000, 1)), np.zeros((4000, 1))], axis=2)
    verdict = judge(rng.normal(0, 1, 3000), rng.normal(size=(3000, 8)), known, share)
    for value in (0, 1, 2):
        posterior = 1 / (1 + share / (1 - share) * np.exp(2 - 2 * value))
        given = np.mean([verdict(value, place)[1] for place in rng.normal(size=(50, 8))])
        assert given == pytest.approx(posterior, abs=0.03)


def test_the_rate_can_be_moved_for_one_search_or_for_good(index, path):
    camera = Camera(index.kit())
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
    with pytest.raises(GalleryError, match="given as a stranger"):
        index.calibrate(tmp_path / "queries", strangers=tmp_path / "queries")
    for kit in index.info().kits:
        camera = Camera(index.kit(kit.id))
        answers = [
            index.search(camera.encode(retaken(poster(number)), 24), kit=kit.id)
            for number in range(200, 280)
        ]
        assert np.mean([answer.label is not None for answer in answers]) <= 0.15
    index.calibrate(forget=True)
    assert index.info().calibration_queries == 0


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


def test_a_rehearsal_is_raised_to_the_level_of_a_gallery_that_has_outgrown_it():
    def strangers(count, means):
        evidence = np.random.default_rng(count).normal(means, 1, (count, 2))
        return Strangers.of(evidence, np.ones(count), np.arange(count))

    then = strangers(2000, (0, 0))
    raised = calibration.outgrown(then, strangers(2000, (1.5, -1)))
    assert (raised.evidence - then.evidence).mean(axis=0) == pytest.approx((1.5, 0))
    assert calibration.outgrown(then, strangers(10, (1.5, 1.5))) is then


def test_the_photos_that_a_large_gallerys_fit_left_out_stand_in_for_strangers(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(kits, "MOST_FITTED_PHOTOS", 6)
    index = Index.build(posters(tmp_path / "photos", range(14)), tmp_path / "site.index", **TINY)
    by_hash = "SELECT probe NOT NULL FROM photos JOIN records ON id = photo ORDER BY picture_sha256"
    assert index._store.column(by_hash) == [0] * 6 + [1] * 8
