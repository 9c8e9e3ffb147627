import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, top_k_accuracy_score
from support import TINY, poster, retaken, shared

from airglance.core.errors import ExistsError, SettingsError
from airglance.features.pooling import unit
from airglance.schemes.glance.encoder import GlanceEncoder
from airglance.schemes.glance.scheme import Glance
from airglance.study.advice import advise
from airglance.study.plan import Study
from airglance.study.report import compare

EXAMPLE = Path(__file__).parents[2] / "examples" / "own_scheme.py"
NASTY = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for number, label in enumerate([NASTY, *"abcdefghi"]):
        for part, image in (("gallery", poster(number)), ("queries", retaken(poster(number)))):
            (folder / part / label).mkdir(parents=True)
            image.save(folder / part / label / "1.jpg")
    (folder / "queries" / "a" / "broken.jpg").write_bytes(b"junk")
    return folder


def study(photos, **settings):
    given = {"schemes": TINY["scheme"], "bytes": "4,100", "backbone": TINY["backbone"]}
    return Study(dataset=photos, **given | settings)


@pytest.fixture(scope="module")
def report(photos, tmp_path_factory):
    schemes = [TINY["scheme"], "tree:depth=2,views=0", "signs:views=2"]
    links = ["pigeon", "awgn:symbols=400,code=capacity"]
    plan = study(photos, schemes=schemes, links=links, snr_db="-20,10", modules=EXAMPLE)
    return compare(plan, tmp_path_factory.mktemp("report"))


def test_every_scheme_budget_and_link_has_its_line_in_every_form(report):
    folder = report.path.parent
    assert len(report.rows) == 3 * 2 * 3
    assert list(map(json.loads, (folder / "results.jsonl").read_text().splitlines())) == report.rows
    table = list(csv.DictReader((folder / "results.csv").read_text().splitlines()))
    assert [float(row["top1"]) for row in table] == [row["top1"] for row in report.rows]
    for row in report.rows:
        assert {"scheme", "link", "bytes", "snr_db", "top1"} <= row.keys()
        assert row["most_bytes"] <= row["bytes"] and row["queries"] == 10
        assert row["top1"] <= row["arrived"] == (0 if row["snr_db"] == -20 else row["arrived"])
    assert max(row["top1"] for row in report.rows) == 1
    names = {path.name for path in (folder / "figures").iterdir()}
    assert {"top1-airtime-pigeon.pdf", "top5-bytes-pigeon.svg"} <= names
    assert "map-snr-awgn-symbols=400-code=capacity.svg" in names
    assert "To compare codes alone, give signs" in report.advice[-1]
    assert len(EXAMPLE.read_text().splitlines()) < 40


def test_the_report_stands_alone_in_a_browser_and_labels_stay_text(report, tmp_path):
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page, asked = browser.new_page(viewport={"width": 390, "height": 800}), []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(shutil.copyfile(report.path, tmp_path / "alone.html").as_uri())
        assert [url for url in asked if not url.startswith("data:")] == [page.url]
        assert report.advice[0] in page.inner_text("#advice")
        assert page.locator("#results tr").count() == 1 + len(report.rows)
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert NASTY in page.inner_text("body") and "broken.jpg" in page.inner_text("body")
        browser.close()


def test_a_run_that_was_cut_short_resumes_and_its_study_file_repeats_it(
    photos, tmp_path, monkeypatch
):
    def stop(row):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compare(study(photos), tmp_path / "cut", on_row=stop)
    whole = compare(study(photos), tmp_path / "whole")
    monkeypatch.setattr(Glance, "fit", None)
    resumed = compare(Study.read(tmp_path / "whole" / "study.toml"), tmp_path / "cut")
    for one, other in zip(resumed.rows, whole.rows, strict=True):
        assert one | {"encode_ms": 0} == other | {"encode_ms": 0}
    monkeypatch.setattr(GlanceEncoder, "encode", None)
    assert compare(study(photos), tmp_path / "cut").rows == resumed.rows
    with pytest.raises(ExistsError):
        compare(study(photos, seed=1), tmp_path / "cut")


def test_schemes_that_describe_alike_describe_each_photo_once(photos, tmp_path, monkeypatch):
    calls, describe = [], Glance.describe
    monkeypatch.setattr(Glance, "describe", lambda *given: calls.append(1) or describe(*given))
    schemes = [TINY["scheme"], "features:views=2", "signs:views=2"]
    compare(study(photos, schemes=schemes, modules=EXAMPLE), tmp_path)
    assert len(calls) == 10


@pytest.mark.parametrize("unseen", [False, True])
def test_fitting_never_sees_a_query(photos, tmp_path, monkeypatch, unseen):
    copy = shutil.copytree(photos, tmp_path / "data")
    shutil.copyfile(copy / "queries/b/1.jpg", copy / "gallery/b/leak.jpg")
    counts, fit = [], Glance.fit

    def counting(scheme, descriptions, labels, count, rng):
        counts.append(len(descriptions))
        return fit(scheme, descriptions, labels, 10, rng)

    monkeypatch.setattr(Glance, "fit", counting)
    compare(study(copy, unseen=unseen, false_matches=False), tmp_path / "report")
    assert (sum(counts), len(counts)) == (10, 1 + unseen)


@pytest.mark.parametrize("cameras", [False, True], ids=["no cameras", "one camera"])
def test_metrics_on_feature_arrays_are_scikit_learns(tmp_path, cameras):
    rng = np.random.default_rng(0)
    centres, ids, asked = rng.normal(size=(20, 16)), np.arange(60) // 3, rng.integers(20, size=50)
    gallery, queries = (centres[n] + rng.normal(size=(len(n), 16)) for n in (ids, asked))
    arrays = {
        "gallery": gallery,
        "gallery_id": ids,
        "query": queries,
        "query_id": 1.0 * asked[:, None],
    }
    same = {"gallery_camera": np.ones(60), "query_camera": np.ones(50)} if cameras else {}
    np.savez(tmp_path / "set.npz", **arrays, **same)
    rows = compare(Study(dataset=tmp_path / "set.npz", bytes=8), tmp_path / "report").rows
    [row], scores = [r for r in rows if r["scheme"] == "features"], queries @ unit(gallery).T
    by_label = scores.reshape(50, 20, 3).max(axis=2)
    for name, k in (("top1", 1), ("top5", 5)):
        assert row[name] == pytest.approx(
            top_k_accuracy_score(asked, by_label, k=k, labels=range(20))
        )
    precisions = [average_precision_score(ids == n, s) for n, s in zip(asked, scores, strict=True)]
    assert row["map"] == pytest.approx(np.mean(precisions))
    assert row["p_at_k"] == pytest.approx(
        np.mean(ids[np.argsort(-scores)[:, :5]] == asked[:, None])
    )
    assert row["bytes"] == 64 and all(r["top1"] > 0.3 for r in rows)
    with pytest.raises(SettingsError, match="needs photos"):
        compare(Study(dataset=tmp_path / "set.npz", schemes="tree"), tmp_path / "other")


def test_market_1501_gives_its_published_figures(tmp_path):
    path = shared("data/market-features/resnet18.npz")
    [row] = compare(Study(dataset=path, schemes="features", false_matches=False), tmp_path).rows
    assert [row[name] for name in ("top1", "top5", "map")] == pytest.approx(
        [0.794, 0.915, 0.593], abs=1e-3
    )


def test_the_advice_is_the_cheapest_that_is_good_enough():
    def row(scheme, size, top1, **more):
        figures = {"top1": top1, "top1_low": top1 - 0.01, "top1_high": top1, "queries": 9}
        figures |= {"sent": 1, "arrived": 1}
        unused = dict.fromkeys(("snr_db", "credits", "airtime_s", "symbols"))
        return (
            {"scheme": scheme, "link": "none", "bytes": size, "mean_bytes": size}
            | figures
            | unused
            | more
        )

    rows = [row("a", 10, 0.8), row("a", 52, 0.93), row("b", 240, 0.99)]
    first, second = advise([*rows, row("c", 2, 0.95, downlink_bytes_a_photo=250)], 0.9)
    assert "use a at 52 B" in first and "over 5 times" in second
    assert "best is b at 240 B" in advise(rows, 1)[0]
