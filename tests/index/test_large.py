"""A gallery that is searched through a finder. The size at which that starts is lowered."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from support import GOLDEN, TINY, poster, posters, retaken

from airglance import Camera, Index, NoisySymbols, Reception, Segment
from airglance.core.errors import GalleryError
from airglance.features.pooling import unit
from airglance.index import finder
from airglance.index.sieve import Sieve
from airglance.index.store import Store
from airglance.schemes.contract import Aim

DISTRACTORS = 3000


@pytest.fixture(autouse=True)
def lowered(monkeypatch):
    monkeypatch.setattr(finder, "LARGE_PHOTOS", 16)
    monkeypatch.setattr(finder, "_LAG_PHOTOS", 10)


def enrol(path, labels, vectors):
    """Add records as any release would: by plain SQL, with no thought of a finder."""
    rng = np.random.default_rng(list(labels[0].encode()))
    with closing(sqlite3.connect(path)) as db, db:
        for label, vector in zip(labels, vectors, strict=True):
            row = "INSERT INTO photos VALUES (NULL, ?, '', 0, NULL, ?)"
            new = db.execute(row, (label, rng.bytes(32))).lastrowid
            db.execute(
                "INSERT INTO records VALUES (?, 1, ?, NULL)", (new, vector.astype("<f4").data)
            )
            db.execute(
                "INSERT INTO details SELECT ?, 1, arrays FROM details WHERE photo = 1", (new,)
            )


def vector_of(path, label):
    with closing(Store(path)) as store:
        own = "SELECT vector FROM photos JOIN records ON id = photo WHERE label = ?"
        return np.frombuffer(store.value(own, label), "<f4")


@pytest.fixture(scope="module")
def grown(built, tmp_path_factory):
    path = shutil.copyfile(built, tmp_path_factory.mktemp("grown") / "site.index")
    rng = np.random.default_rng(0)
    real = np.stack([vector_of(path, f"p{n}") for n in range(12)])
    vectors = unit(real.std(axis=0) * rng.standard_normal((DISTRACTORS, real.shape[1])))
    # Two thirds stand alone, and the rest are labels of four photos.
    enrol(path, [f"d{n if n < 2000 else 2000 + n // 4}" for n in range(DISTRACTORS)], vectors)
    with Index.open(path) as index:
        index.calibrate()
    return path


@pytest.fixture
def path(grown, tmp_path):
    path = shutil.copyfile(grown, tmp_path / "site.index")
    with Index.open(path) as index:
        index.calibrate()
    return path


@pytest.fixture(scope="module")
def messages(camera):
    return [camera.encode(retaken(poster(number)), 240) for number in range(12)]


def file_of(path):
    [file] = finder.files_of(path).values()
    return file


def labels_of(index, message, top=5):
    return [match.label for match in index.search(message, top=top).matches]


def test_it_answers_as_a_search_of_every_photo_does(index, path, messages, camera):
    asked = [message[:size] for message in messages for size in (3, 10, 50, 240)]
    asked += [Reception((Segment(0, m[:10]), Segment(48, m[48:]))) for m in messages]
    for number in range(12):
        symbols = camera.encode_symbols(poster(number), 8)
        asked += [NoisySymbols(1j * symbols, 0.01, gain) for gain in (1j, None)]
    with Index.open(path, exhaustive=True) as exact:
        for message in asked:
            ours, theirs = index.search(message), exact.search(message)
            assert (ours.label, ours.matches[0].photo) == (theirs.label, theirs.matches[0].photo)
            assert ours.matches[0].score == pytest.approx(theirs.matches[0].score, abs=1e-4)
            assert ours.confidence == pytest.approx(theirs.confidence, abs=0.03)
    assert len(set(labels_of(index, messages[0], top=500))) == 500
    assert index.search(b"").label is None


def test_a_search_reads_few_of_the_photos(index, messages, monkeypatch):
    rows, run = [], Store.run
    monkeypatch.setattr(Store, "run", lambda *call: rows.extend(found := run(*call)) or found)
    index.search(messages[0])
    assert 24 < len(rows) < DISTRACTORS / 3


def test_changes_are_seen_at_once_and_without_writing_the_file(index, path, camera, messages):
    message, written = camera.encode(poster(40), 240), file_of(path).stat().st_mtime_ns
    assert labels_of(index, messages[3])[0] == "p3"
    with Index.open(path) as other:
        other.add(poster(40), "new")
        other.remove("p3")
    for one in (index, Index.open(path)):
        assert labels_of(one, message)[0] == "new"
        assert "p3" not in labels_of(one, messages[3], top=100)
    assert file_of(path).stat().st_mtime_ns == written


def test_the_file_is_written_anew_once_it_lags(index, path):
    before = file_of(path).stat().st_size
    index.remove(*(f"d{n}" for n in range(100)))
    assert file_of(path).stat().st_size < before


def test_the_file_of_a_copy_that_went_its_own_way_is_not_used(path, messages, tmp_path, caplog):
    twin = shutil.copyfile(path, tmp_path / "twin.index")
    vector = vector_of(path, "p5")
    # Both get the same ids and the same number of changes.
    for file, sign in ((path, 1), (twin, -1)):
        with Index.open(file) as index:
            index.remove("p5")
            enrol(file, ["again"], [sign * vector])
            finder.path_of(file, index.kit().id).unlink()
            index.calibrate()
    shutil.copyfile(file_of(twin), file_of(path))
    assert labels_of(Index.open(path), messages[5][:40])[0] == "again"
    assert "not this index's" in caplog.text


@pytest.mark.parametrize("harm", ["deleted", "cut", "flipped", "emptied"])
def test_a_lost_or_damaged_file_is_made_again(path, messages, harm):
    file = file_of(path)
    whole = file.read_bytes()
    flipped = whole[:9000] + bytes([whole[9000] ^ 1]) + whole[9001:]
    file.write_bytes({"cut": whole[:9000], "flipped": flipped}.get(harm, b""))
    if harm == "deleted":
        file.unlink()
    path.chmod(0o640)
    assert labels_of(Index.open(path), messages[2])[0] == "p2"
    assert file.read_bytes() == whole
    assert file.stat().st_mode & 0o777 == 0o640


def test_it_answers_where_the_file_cannot_be_written(path, messages, caplog):
    (file := file_of(path)).unlink()
    file.mkdir()
    assert labels_of(Index.open(path), messages[2])[0] == "p2"
    assert "cannot write" in caplog.text


def test_one_label_of_many_photos_crowds_out_no_other(index, path, messages, monkeypatch):
    monkeypatch.setattr(finder, "_LAG_PHOTOS", 10_000)
    message, before = messages[4][:40], labels_of(index, messages[4][:40])
    noise = np.random.default_rng(0).normal(0, 0.01, (600, 16))
    enrol(path, ["many"] * 600, unit(vector_of(path, "p4") + noise))
    assert set(labels_of(index, message, top=6)) == {"many", *before}
    enrol(path, [f"each{n}" for n in range(600)], unit(vector_of(path, "p4") + noise))
    assert "each" in labels_of(index, message)[-1]
    index.remove("many", *(f"each{n}" for n in range(600)))
    assert labels_of(index, message) == before


def test_files_come_and_go_with_kits_and_with_size(tmp_path):
    path = tmp_path / "site [1].index"
    index = Index.build(posters(tmp_path / "photos", range(17)), path, **TINY)
    first = index.kit().id
    assert {f.name for f in tmp_path.glob("site*")} == {path.name, f"{path.name}.{first}.finder"}
    second = index.refit()
    index.retire(first)
    assert list(finder.files_of(path)) == [second]
    index.remove("p0", "p1")
    assert not finder.files_of(path)


def test_counts_follow_any_changes(path):
    rng = np.random.default_rng(0)
    with closing(Store(path)) as store:
        for _ in range(60):
            label = f"d{rng.integers(2500, 2505)}"
            if rng.random() < 0.5:
                store.run(
                    "INSERT INTO photos VALUES (NULL, ?, '', 0, NULL, ?)", label, rng.bytes(8)
                )
            else:
                store.run(
                    "DELETE FROM photos WHERE label = ? AND id % 2 = ?", label, int(rng.integers(2))
                )
            assert [store.tally()] == store.run(
                "SELECT count(*), count(DISTINCT label) FROM photos"
            )
            waiting = store.column("SELECT id FROM photos EXCEPT SELECT photo FROM records")
            assert (store.unenrolled(1), store.unfinished()) == (waiting, len(waiting))


def test_a_released_index_is_read_as_it_is_and_gets_its_tallies_when_changed(tmp_path):
    released = GOLDEN / "v1" / "site.index"
    with Index.open(path := shutil.copyfile(released, tmp_path / "site.index")) as index:
        before = index.info()
        index.search(bytes(10))
        assert path.read_bytes() == released.read_bytes()
        index.add(poster(50), "new")
        assert index._store.keeps_tallies()
        after = index.info()
    assert (after.photos, after.labels, after.unfinished) == (
        before.photos + 1,
        before.labels + 1,
        0,
    )


def test_an_index_that_takes_the_name_of_an_open_one_answers_in_its_place(index, path, tmp_path):
    old = index.kit().id
    with Index.build(posters(tmp_path / "other", range(60, 66)), tmp_path / "new", **TINY) as new:
        message = Camera(new.kit()).encode(poster(61), 240)
    (tmp_path / "new").replace(path)
    assert (labels_of(index, message)[0], index.info().photos) == ("p61", 6)
    with pytest.raises(GalleryError, match=f"no kit '{old}'"):
        index.search(message, kit=old)


def test_labels_are_listed_a_page_at_a_time(index):
    assert index.find_labels(offset=1, limit=2) == (["d1", "d10"], len(index.labels()))
    assert index.find_labels("P1", limit=2) == (["p1", "p10"], 3)
    assert "p1" in index and "p" not in index


@pytest.mark.parametrize(("width", "used"), [(256, 24), (256, 256), (33, 33), (600, 100)])
def test_the_sieve_keeps_the_best_by_the_true_score(width, used):
    rng = np.random.default_rng(0)
    spread = (np.arange(width, dtype=np.float32) + 1) ** -0.45
    # As in a real gallery, the lengths in the first few directions differ widely.
    vectors = spread * rng.standard_normal((4000, width), np.float32)
    vectors[:, :8] *= rng.lognormal(0, 0.7, (4000, 1))
    sieve = Sieve.fitted((vectors := unit(vectors))[:700])
    sieve.add(np.arange(4000) + 7, vectors)
    weights = (np.arange(width) < used) / spread
    aims = [
        Aim(weights * spread * rng.standard_normal((1, width)), weights, 1, 1) for _ in range(50)
    ]
    found = Sieve.read(sieve.arrays()).sift(aims, 40)
    kept = [
        aim.scores(vectors).argmax() + 7 in dict(own) for aim, own in zip(aims, found, strict=True)
    ]
    assert np.mean(kept) >= 0.96


def test_a_small_index_answers_while_a_great_many_photos_wait_to_be_enrolled(
    built, tmp_path, messages
):
    with Index.open(shutil.copyfile(built, tmp_path / "small.index")) as index:
        for n in range(40):
            index._store.run("INSERT INTO photos VALUES (NULL, 'x', '', 0, NULL, ?)", bytes([n]))
        assert labels_of(index, messages[2])[0] == "p2"


def test_a_label_is_found_by_its_mean_whatever_is_in_its_name(index, path, messages):
    vector, aside = vector_of(path, "p6"), 2 * unit(np.random.default_rng(0).normal(size=16))
    aside -= (aside @ vector) * vector
    enrol(path, ["p1\0 ' é"] * 2, unit(np.stack([vector + aside, vector - aside])))
    index.remove("p6")
    assert labels_of(index, messages[6][:40])[0] == "p1\0 ' é"
