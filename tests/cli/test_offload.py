import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import poster, posters, sample, shared

from airglance.offload.contract import Task
from airglance.offload.findings import Box, Findings
from airglance.study.offloading.intervals import leads
from airglance.study.offloading.run import offload

QUICK = ("--link", "pipe", "--slots", 2, "--send", "patches:speed=9", "--task", "none")
NASTY = "=<img src=x onerror=alert(1)>"


def test_33_db_in_ten_slots_at_1_db(run):
    kodak = shared("data/photos/kodak")
    command = "--link", "nr:snr_db=1", "--slots", 10, "--task", "none", "-o", "out", "--json"
    status, out, _ = run("offload", kodak, *command)
    rows = [json.loads(line) for line in out]
    assert status == 0 and len(rows) == 24
    assert 10 * np.log10(255**2 / np.mean([row["mse"] for row in rows])) >= 33
    assert 9.5 <= np.mean([row["slots"] for row in rows]) <= 10
    for row in rows:
        pair = [
            np.asarray(Image.open(p), float)
            for p in (row["picture"], kodak / f"{row['photo']}.png")
        ]
        assert np.mean((pair[0] - pair[1]) ** 2) == pytest.approx(row["mse"])
        assert row["raw"]["slots"] == row["slots"] and row["raw"]["mse"] > row["mse"]


def test_the_papers_tables_and_curves_in_a_browser(run):
    from playwright.sync_api import sync_playwright

    Path("photos").mkdir()
    Image.fromarray(sample("astronaut.png")[::4, ::4]).save(f"photos/{NASTY}.png")
    restorers = "--restore", "none", "--restore", "soft"
    sweeps = "--link", "nr:doppler_hz=300", "--snr-db", "1,10", "--doppler-hz", "300,750"
    status, out, _ = run("offload", "photos", *restorers, *sweeps, "--task", "segment:side_px=128")
    assert status == 0 and out[0].startswith("raw over nr, 1 dB, 300 Hz: PSNR")
    rows = list(csv.DictReader(Path("offloaded/results.csv").read_text().splitlines()))
    states = [(row["snr_db"], row["doppler_hz"]) for row in rows[::2]]
    assert states == [("1.0", "300.0"), ("10.0", "300.0"), ("10.0", "750.0")]
    assert float(rows[3]["iou"]) > float(rows[0]["iou"])
    assert "64QAM 600/1024" in out[0] and "--repeats 20" in out[7]
    mask = Image.open(f"offloaded/pictures/10dB_750Hz_soft/{NASTY}.mask.png")
    assert (mask.mode, mask.size) == ("P", (128, 128))

    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 390, "height": 800})
        page.goto(shutil.copyfile("offloaded/report.html", Path("alone.html").absolute()).as_uri())
        for table in ("snr_db", "doppler_hz"):
            assert page.locator(f"#{table} tr").count() == 1 + 2 * 3
        assert page.locator(".charts img").count() == 6 and page.locator(".strip img").count() == 10
        assert page.locator("#caution").count() == 1 and not page.locator(".best").count()
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert NASTY in page.inner_text("body")
        browser.close()


def test_raw_pixels_get_equal_airtime_whatever_the_users_harq(tmp_path):
    settings = {"link": "nr:snr_db=1,mcs=6,harq=4", "slots": 4, "task": "none"}
    ours, raw = offload(posters(tmp_path / "in", [1]), tmp_path / "out", **settings).rows
    assert 0 < raw["slots"] == ours["slots"] <= 4
    for row in (ours, raw):  # TS 38.214, table 5.1.3.1-1
        assert (row["mcs"], row["modulation"], row["code_rate"]) == (6, "qpsk", 449 / 1024)
    assert ours["encode_ms"] > 0 < ours["decode_ms"] and raw["encode_ms"] is None
    assert "MCS 6, QPSK 449/1024" in (tmp_path / "out/report.html").read_text()


def test_repeats_meet_new_luck_and_give_students_interval(run):
    from scipy import stats

    Path("photos").mkdir()
    poster(1, 32).save("photos/a.png")
    Path("photos/bad.jpg").write_text("no photo")
    lossy = "--link", "pipe:loss=0.3,payload_bytes=100", "--send", "raw", "--restore", "none"
    more = "--task", "none", "--repeats", 8, "--deadline-ms", 9000
    _, out, err = run("offload", "photos", *lossy, *more)
    assert len(err) == 1 and "1 photo sent 8 times" in out[1] and "for the air alone" in out[3]
    assert "within 9.0 s on the air</h1>" in Path("offloaded/report.html").read_text()
    each = list(map(json.loads, Path("offloaded/photos.jsonl").read_text().splitlines()))
    [row] = csv.DictReader(Path("offloaded/results.csv").read_text().splitlines())
    ssims, errors, psnrs = ([own[name] for own in each] for name in ("ssim", "mse", "psnr_db"))
    assert len(set(errors)) == 8 and float(row["worst_psnr_db"]) == min(psnrs)
    assert float(row["median_psnr_db"]) == pytest.approx(np.median(psnrs))
    assert float(row["ssim_high"]) == pytest.approx(
        stats.ttest_1samp(ssims, 0).confidence_interval()[1]
    )
    wide = stats.ttest_1samp(errors, 0).confidence_interval()[1] / np.mean(errors)
    assert float(row["psnr_db"]) - float(row["psnr_db_low"]) == pytest.approx(
        4.343 * (wide - 1), 1e-3
    )


def test_only_a_lead_beyond_the_intervals_of_enough_photos_counts():
    def leading(photos, *bounds):
        line = [{"photos": photos, "repeats": 2, "iou_low": a, "iou_high": b} for a, b in bounds]
        return [leads(row, line, "iou") for row in line]

    assert leading(10, (0.1, 0.3), (0.4, 0.6)) == [False, True]
    assert not any(leading(10, (0.1, 0.5), (0.4, 0.6)) + leading(9, (0.1, 0.3), (0.4, 0.6)))


def test_a_stopped_run_says_how_to_carry_on_and_is_not_discarded_unasked(run, monkeypatch):
    def stop(_, row):
        if row["photo"] == "p2":
            raise KeyboardInterrupt

    command = "offload", posters(Path("photos"), [1, 2]), *QUICK[:4], "--send", "raw"
    command += "--restore", "none", "--task", "none", "--json"
    with monkeypatch.context() as patch:
        patch.setattr("airglance.cli.offload.say", stop)
        assert run(*command)[::2] == (130, ["airglance: stopped: the same command carries on"])
        status, _, [error] = run(*command, "--seed", 1)
        assert status == 1 and "seed was 0" in error and "--overwrite" in error
        assert "carrying on" in run(*command)[2][0]
    status, _, [note] = run(*command, "--seed", 1, "--overwrite")
    assert status == 0 and "discarding" in note


def test_a_broken_photo_is_skipped_and_twins_keep_apart(run):
    posters(Path("photos"), [1])
    poster(2).save("photos/p1.jpg")
    Path("photos/bad.jpg").write_text("no photo")
    status, out, err = run("offload", "photos", *QUICK, "-o", "photos/out", "--json")
    assert status == 1 and "bad.jpg" in err[0]
    rows = [json.loads(line) for line in out]
    assert [row["photo"] for row in rows] == ["p1.jpg", "p1.png"]
    assert sum(row["slots"] for row in rows) <= 4
    again = [
        json.loads(line)
        for line in run("offload", "photos", *QUICK, "-o", "photos/out", "--json")[1]
    ]
    assert [row["mse"] for row in again] == [row["mse"] for row in rows]


def test_nothing_but_its_own_report_is_replaced(run):
    posters(Path("photos"), [1])
    posters(Path("album/pictures"), [2])
    assert (
        "is not from offload"
        in run("offload", "photos", *QUICK, "-o", "album", "--overwrite")[2][0]
    )
    assert Path("album/pictures/p2.png").exists()
    assert run("offload", "photos", *QUICK)[0] == 0
    assert "--overwrite" in run("offload", "photos", *QUICK, "--seed", 1)[2][0]
    assert (
        "choose another output" in run("offload", "offloaded/pictures", *QUICK, "--overwrite")[2][0]
    )
    assert run("offload", "photos", *QUICK, "--link", "sigfox", "--overwrite")[0] == 1
    assert Path("offloaded/report.html").exists()
    Path("offloaded/pictures/notes.txt").write_text("mine")
    assert run("offload", "photos", *QUICK, "--no-pictures", "--overwrite")[0] == 0
    assert [path.name for path in Path("offloaded/pictures").iterdir()] == ["notes.txt"]


def test_a_stopped_run_leaves_the_last_report_as_it_was(tmp_path):
    def stop(row):
        raise KeyboardInterrupt

    def contents():
        return {p: p.is_file() and p.read_bytes() for p in (tmp_path / "out").rglob("*")}

    places, settings = (
        (posters(tmp_path / "in", [1]), tmp_path / "out"),
        {"link": "pipe", "task": "none"},
    )
    offload(*places, slots=2, **settings)
    before = contents()
    with pytest.raises(KeyboardInterrupt):
        offload(*places, slots=1, overwrite=True, on_photo=stop, **settings)
    assert contents() == before


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--link", "lorawan", "--snr-db", "1,2"), "lorawan has no snr_db"),
        (("--send", "glance"), "search --link nr"),
        (("--slots", 0), "the nearest valid one is slots=1"),
        (("--send", "codec", "--link", "awgn"), "--symbols-a-pixel"),
        (("--symbols-a-pixel", 1), "awgn or fading, not nr"),
        (("--symbols-a-pixel", 1, "--slots", 3), "not both"),
        (("--symbols-a-pixel", "1/0"), "such as 0.25 or 1/12"),
        (("--bandwidth-ratio", "25/3"), "symbols_a_pixel=25"),
        (("--restore", "soft", "--restore", "soft"), "given twice"),
        (("--link", "awgn:code=capacity", "--deadline-ms", 5), "no clock"),
    ],
)
def test_impossible_settings_are_named(run, arguments, words):
    status, _, err = run("offload", posters(Path("photos"), [1]), "--task", "none", *arguments)
    assert status == 1 and len(err) == 1 and words in err[0]
    assert not Path("offloaded").exists()


class Corner(Task):
    """Finds a cat in the top left quarter."""

    name = "corner"
    finds = "masks"

    def find(self, pixels):
        height, width = pixels.shape[:2]
        mask = np.zeros((height, width), np.uint8)
        mask[: height // 2, : width // 2] = 1
        if self.finds == "boxes":
            return Findings(("cat",), boxes=(Box("cat", 0.9, 0, 0, width / 2, height / 2),))
        return Findings(("none", "cat"), mask)


class BoxedCorner(Corner):
    finds = "boxes"


def test_labels_are_used_where_they_are_and_else_the_clean_answer(tmp_path):
    data = tmp_path / "data"
    posters(data / "images", [1])

    def score(name, boxes):
        settings = {
            "link": "pipe",
            "slots": 2,
            "send": "raw",
            "task": BoxedCorner() if boxes else Corner(),
        }
        done = offload(data, tmp_path / "out", overwrite=True, **settings)
        return done.clean["against"], round(done.rows[0][name], 3)

    assert score("iou", False) == score("map", True) == ("the clean photo", 1)
    (data / "masks").mkdir()
    Image.fromarray(np.uint8(np.arange(256) < 128)[None].repeat(256, 0)).save(data / "masks/p1.png")
    coco = {
        "images": [{"id": 5, "file_name": "images\\p1.png", "width": 512, "height": 512}],
        "annotations": [{"image_id": 5, "category_id": 3, "bbox": [0, 0, 256, 185]}],
        "categories": [{"id": 3, "name": "cat"}],
    }
    (data / "annotations.json").write_text(json.dumps(coco), "utf-8-sig")
    assert score("iou", False) == ("labels", round((1 / 2 + 2 / 3) / 2, 3))
    assert score("map", True) == ("labels", 0.5)
    (data / "annotations.json").write_text(json.dumps(coco).replace('"cat"', '"Katze"'))
    with pytest.raises(ValueError, match="knows no class"):
        score("map", True)
    Image.new("L", (256, 256), 255).save(data / "masks/p1.png")
    with pytest.raises(ValueError, match="255 marks a pixel with no label"):
        score("iou", False)
    poster(1).save(data / "masks/p1.png")
    assert (
        offload(data, tmp_path / "plain", link="pipe", send="raw", task="none").rows[0]["mse"] == 0
    )
    with pytest.raises(ValueError, match="a mask holds class numbers"):
        score("iou", False)
