import os
import shlex
import shutil
import unicodedata

import pytest
from PIL import Image, ImageOps
from support import poster, posters, shared

from airglance import Camera
from airglance.core.errors import GalleryError, MissingError, StorageError


def put(folder, name, number):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    poster(number).save(folder / name, "JPEG")
    return folder / name


def test_a_folder_as_people_keep_it(index, tmp_path, caplog):
    folder = tmp_path / "my photos"
    names = ["TOP SHOT.JPG", "shelf 1/茶/a.Jpeg", "shelf 1/茶/b.jpg", "Cafe\u0301/x.jpg"]
    for number, name in enumerate([*names, os.fsdecode(b"caf\xe9.jpg")], 20):
        put(folder, name, number)
    for name in (".DS_Store", "._TOP SHOT.JPG", "Thumbs.db", "shelf 1/a.xmp", "broken.jpg"):
        (folder / name).write_bytes(b"junk")
    put(folder, "@eaDir/thumb.jpg", 40)
    Image.new("RGB", (99, 99)).save(folder / "black.png")
    (folder / "shelf 1" / "loop").symlink_to(folder)
    before = set(index.labels())
    summary = index.add(folder)
    added = {label: n for label, n in index.labels().items() if label not in before}
    cafe = unicodedata.normalize("NFC", "Cafe\u0301")
    assert added == {"TOP SHOT": 1, "shelf 1/茶": 2, cafe: 1, "caf\\xe9": 1}
    assert (summary.added, len(summary.broken), summary.passed_over) == (5, 2, 2)
    assert "broken.jpg" in caplog.text
    assert "black.png" in caplog.text
    assert index.remove("Cafe\u0301") == 1


def test_the_same_photo_is_stored_once_whatever_its_file(index, tmp_path):
    folder = posters(tmp_path / "again", [0, 20])
    poster(20).save(folder / "p20.bmp")
    assert (index.add(folder).added, index.summary.already_there) == (1, 2)
    assert (index.add(folder).added, index.summary.already_there) == (0, 3)


def test_two_photos_with_one_stem_never_merge(index, tmp_path):
    index.add(put(tmp_path, "card1/IMG_0001.jpg", 20).parent)
    summary = index.add(put(tmp_path, "card2/IMG_0001.jpg", 21).parent)
    assert "'IMG_0001 (2)'" in summary.renamed[0]
    assert index.add(tmp_path / "card2").already_there == 1
    assert (index.labels()["IMG_0001"], index.labels()["IMG_0001 (2)"]) == (1, 1)


def test_a_label_that_is_asked_for_does_merge(index, tmp_path):
    index.add(put(tmp_path, "back.jpg", 20), label="p1")
    index.add(put(tmp_path, "more/p1/side.jpg", 21).parents[1])
    assert index.labels()["p1"] == 3


def test_one_photo_under_two_labels_is_reported(index, tmp_path):
    for label in ("cat", "dog"):
        put(tmp_path / "pets", f"{label}/1.jpg", 20)
    [conflict] = index.add(tmp_path / "pets").conflicts
    assert "'cat'" in conflict
    assert "'dog'" in conflict
    assert "dog" not in index.labels()


def test_nothing_to_add_is_an_error(index, tmp_path):
    with pytest.raises(MissingError):
        index.add(tmp_path / "nowhere")
    with pytest.raises(GalleryError, match="no photos in"):
        index.add(posters(tmp_path / "empty", []))
    with pytest.raises(GalleryError, match="needs a label"):
        index.add(poster(20))
    with pytest.raises(GalleryError, match="no photo could be used"):
        index.add(b"junk", "label")


def test_every_image_form_is_the_same_photo_as_its_upright_rgb_copy(index, tmp_path):
    camera, compared = Camera(index.kit()), 0
    for path in sorted(shared("data/image-forms").glob("*/*")):
        image = ImageOps.exif_transpose(Image.open(path))
        if image.mode == "I;16":  # Pillow cannot make this copy; tests/core compares with OpenCV.
            continue
        white = Image.new("RGBA", image.size, "white")
        copy = Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
        assert camera.encode(path, 240) == camera.encode(copy.copy(), 240), path
        compared += 1
    assert compared > 60
    shutil.copytree(shared("data/image-forms"), tmp_path / "forms", copy_function=shutil.copyfile)
    skipped = index.add(tmp_path / "forms").broken
    assert all("blank" in note or "16 pixels" in note for note in skipped)


def test_a_bad_photo_in_a_list_does_not_stop_the_rest(index, tmp_path):
    first, last = sorted(posters(tmp_path / "new", [20, 21]).iterdir())
    (tmp_path / "bad.jpg").write_bytes(b"junk")
    summary = index.add([first, tmp_path / "bad.jpg", last])
    assert (summary.added, len(summary.broken)) == (2, 1)


def test_a_folder_named_as_a_label_is_not_taken_for_new_labels(index, tmp_path):
    with pytest.raises(GalleryError, match="--label p3"):
        index.add(posters(tmp_path / "p3", [20]))
    assert index.add(tmp_path / "p3", "p3").added == 1


def test_a_label_that_is_spelt_like_another_is_noted(index, tmp_path, caplog):
    labels = ["Mum's Clé", "mum's", "mum\N{RIGHT SINGLE QUOTATION MARK}s clÉ", "Mum's Clé"]
    for number, label in enumerate(labels, 20):
        index.add(poster(number), label)
    [note] = caplog.messages
    assert note.startswith(f"{labels[2]!r} is a new label beside {labels[0]!r}")
    with pytest.raises(GalleryError) as refusal:
        index.add(posters(tmp_path / labels[0], [30]))
    assert shlex.split(str(refusal.value).split("--label")[1].split(";")[0]) == labels[:1]


def test_a_replica_is_searched_and_never_changed(index, path, camera):
    path.chmod(0o444)
    before = path.read_bytes()
    for change in (
        lambda: index.add(poster(20), "new"),
        lambda: index.remove("p1"),
        lambda: index.retire(camera.kit_id),
        lambda: index.calibrate(stranger_share=0),
        index.refit,
    ):
        with pytest.raises(StorageError, match="read-only copy"):
            change()
    assert index.search(camera.encode(poster(1), 240)).label == "p1"
    assert path.read_bytes() == before
