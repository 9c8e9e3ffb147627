import gc
import shutil
import sqlite3
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import TINY, poster, posters, retaken

from airglance import Camera, Index, Reception, Segment
from airglance.core.errors import ExistsError, FormatError, GalleryError, MissingError


def message_of(camera, number):
    return camera.encode(retaken(poster(number)), 240)


def test_it_answers_without_its_photo_folder(index):
    answer = index.search(message_of(Camera(index.kit()), 3))
    assert (answer.label, answer.kit) == ("p3", Camera(index.kit()).kit_id)
    assert answer.matches[0].path.endswith("p3.png")
    scores = [match.score for match in answer.matches]
    assert len(scores) == 5
    assert scores == sorted(scores, reverse=True)
    assert index.picture(answer.matches[0].photo).size == (256, 256)


def test_a_message_whose_first_packet_is_lost_is_still_answered(index):
    message = message_of(Camera(index.kit()), 7)
    parts = (Segment(150, message[150:]), Segment(50, message[50:100]))
    assert index.search(Reception(parts)).matches[0].label == "p7"


def test_survivors_keep_their_ids_through_remove_add_and_reopening(index, path, tmp_path):
    camera = Camera(index.kit())
    before = {label: index.photos(label) for label in index.labels()}
    assert index.remove("p2", "p9") == 2
    index.add(posters(tmp_path / "more", [20, 21]))
    index.close()
    with Index.open(path) as again:
        for number in (0, 1, 3, 8, 10, 11, 20, 21):
            match = again.search(message_of(camera, number)).matches[0]
            assert match.label == f"p{number}"
            assert match.photo in before.get(match.label, (13, 14))
        assert "p2" not in [m.label for m in again.search(message_of(camera, 2), top=99).matches]
        assert Camera(again.kit()).kit_id == camera.kit_id


def test_a_change_by_another_connection_is_seen(index, path):
    message = message_of(Camera(index.kit()), 30)
    assert index.search(message).label is None
    with Index.open(path) as other:
        other.add(poster(30), "new")
    assert index.search(message).label == "new"


def test_searches_stay_right_while_the_gallery_changes(index):
    message = message_of(Camera(index.kit()), 5)
    with ThreadPoolExecutor(2) as pool:
        work = pool.submit(lambda: (index.remove("p0"), index.add(poster(31), "a")))
        seen = set()
        while not work.done():
            seen.add(index.search(message).matches[0].label)
    assert work.result()[0] == 1
    assert seen == {"p5"}


def test_an_emptied_gallery_says_no_match_and_fills_again(index):
    message = message_of(Camera(index.kit()), 5)
    index.remove(*index.labels())
    assert (index.search(message).label, index.search(message).matches) == (None, ())
    index.add(poster(5), "back")
    assert index.search(message).matches[0].label == "back"


def test_removing_what_is_not_there_removes_nothing(index):
    with pytest.raises(GalleryError, match=r"no label 'p11x'.*did you mean 'p11'"):
        index.remove("p1", "p11x")
    with pytest.raises(GalleryError, match="no photo with id 99"):
        index.remove(photo=99)
    assert len(index.labels()) == 12


def test_refitting_adds_a_kit_and_the_old_one_works_until_it_is_retired(index):
    old = Camera(index.kit())
    assert index.refit() != old.kit_id
    new = Camera(index.kit())
    index.add(poster(32), "late")
    for camera in (old, new):
        for kit in (camera.kit_id, None):
            answer = index.search(message_of(camera, 32), kit=kit)
            assert (answer.label, answer.kit) == ("late", camera.kit_id)
    assert [index.search(message_of(old, n), kit=new.kit_id).label for n in range(8)] == [None] * 8
    index.retire(old.kit_id)
    with pytest.raises(GalleryError, match=f"its kits: {new.kit_id}"):
        index.search(b"x", kit=old.kit_id)
    with pytest.raises(GalleryError, match="only kit"):
        index.retire(new.kit_id)


def test_the_kit_holds_no_label_path_or_picture(tmp_path):
    index = Index.build(posters(tmp_path / "p" / "top-secret", range(6)), tmp_path / "i", **TINY)
    index.add(poster(9), "classified")
    index.refit()
    index.export_kit(tmp_path / "kit")
    for secret in ("classified", "top-secret", "JFIF"):
        for encoding in ("utf-8", "utf-32-le"):
            assert secret.encode(encoding) not in (tmp_path / "kit").read_bytes()


@pytest.mark.parametrize("count", [10, 111])
def test_galleries_of_any_size_can_be_fitted(tmp_path, count):
    index = Index.build(posters(tmp_path / "photos", range(count)), tmp_path / "i", **TINY)
    camera = Camera(index.kit())
    assert all(index.search(message_of(camera, n)).label == f"p{n}" for n in range(0, count, 9))


def test_a_backbone_with_no_prior_states_its_minimum(tmp_path):
    with pytest.raises(GalleryError, match=r"needs 5 labels.*default backbone"):
        Index.build(posters(tmp_path / "photos", [0]), tmp_path / "i", **TINY)


def test_nothing_is_overwritten_unasked(index, path, tmp_path):
    folder, before = posters(tmp_path / "photos", range(20, 26)), path.read_bytes()
    with pytest.raises(ExistsError):
        Index.build(folder, path, **TINY)
    with pytest.raises(GalleryError, match="the index itself"):
        index.export_kit(path, overwrite=True)
    with pytest.raises(ExistsError):
        index.export_kit(folder / "p20.png")
    assert path.read_bytes() == before
    assert len(Index.build(folder, path, overwrite=True, **TINY).labels()) == 6


def test_a_cut_foreign_or_newer_index_is_refused(path, tmp_path):
    data = path.read_bytes()
    sqlite3.connect(tmp_path / "other.db").executescript("CREATE TABLE t (x)")
    newer = data[:60] + (2).to_bytes(4) + data[64:]
    for bad, cause in [
        (b"", "not an Airglance index"),
        (b"text" * 999, "not an Airglance index"),
        ((tmp_path / "other.db").read_bytes(), "not an Airglance index"),
        (data[:40_960], "cut or damaged"),
        (data[:-1], "cut or damaged"),
        (newer, "newer Airglance"),
    ]:
        path.write_bytes(bad)
        with pytest.raises(FormatError, match=cause):
            Index.open(path)
        assert path.read_bytes() == bad
    with pytest.raises(MissingError):
        Index.open(tmp_path / "none")
    assert not (tmp_path / "none").exists()


def test_what_was_read_of_a_gallery_is_freed_as_soon_as_it_is_outdated(index, path, built, camera):
    def held():
        for message in (message_of(camera, 3), camera.encode_symbols(poster(3))):
            index.search(message)
        vectors = index._held.prepared(index._held.live()[0])[0]._whole._vectors
        return weakref.ref(vectors), weakref.ref(index._store)

    gc.disable()
    try:
        vectors, store = held()
        index.remove("p1")
        held()
        assert vectors() is None and store() is not None
        shutil.copyfile(built, path.with_suffix(".new")).replace(path)
        held()
        assert store() is None
    finally:
        gc.enable()
