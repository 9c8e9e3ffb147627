"""The default scheme on the real backbone and real photos."""

import shutil

import numpy as np
import pytest
from PIL import Image
from support import poster, posters, retaken, sample, shared

from airglance import Camera, Index
from airglance.core import photos
from airglance.core.kit import Kit
from airglance.features.pooling import unit
from airglance.schemes.glance.scan import Scan


@pytest.fixture(scope="module")
def books(tmp_path_factory):
    """An index of the first 24 books, and the set's queries."""
    source, work = shared("data/retrieval/books"), tmp_path_factory.mktemp("books")
    for folder in sorted(source.glob("gallery/*"))[:24]:
        shutil.copytree(folder, work / "photos" / folder.name, copy_function=shutil.copyfile)
    index = Index.build(work / "photos", work / "books.index")
    return index, Camera(index.kit()), sorted(source.glob("queries/*/*"))


def test_real_queries_are_named_and_real_strangers_are_not(books):
    index, camera, queries = books
    messages = [camera.encode(query, 240) for query in queries[:64]]
    for size, least in ((10, 14), (50, 18), (240, 21)):
        named = [index.search(message[:size]).label for message in messages]
        assert sum(n == q.parent.name for n, q in zip(named[:24], queries, strict=False)) >= least
        assert sum(name is not None for name in named[24:]) <= 2


def test_a_subject_in_a_corner_is_found_with_a_box_and_without(books):
    index, camera, queries = books
    found = np.zeros(2)
    for query in queries[:10]:
        book = Image.open(query)
        scene = Image.fromarray(sample("chelsea.png")).resize((2 * book.width, 2 * book.height))
        scene.paste(book, book.size)
        for way, box in enumerate((None, (*book.size, *scene.size))):
            answer = index.search(camera.encode(scene, 240, box))
            found[way] += answer.matches[0].label == query.parent.name
    assert found.min() >= 9


@pytest.mark.parametrize("size", [4, 10, 50, 240])
def test_noise_is_hardly_ever_named(books, size):
    rng = np.random.default_rng(size)
    assert sum(books[0].search(rng.bytes(size)).label is not None for _ in range(200)) <= 10


def test_every_image_form_gives_the_message_of_its_upright_rgb_copy(books):
    _, camera, _ = books
    for name in ("exif/Landscape_6.jpg", "heic/arrow.heic", "avif/kimono.rotate90.avif"):
        path = shared("data/image-forms") / name
        assert camera.encode(path, 240) == camera.encode(photos.load(path), 240) != b""


def test_a_gallery_of_one_works_and_its_kit_holds_nothing_of_the_photo(tmp_path):
    models = []
    for name in ("astronaut.png", "coffee.png"):
        picture = Image.fromarray(sample(name))
        picture.save(tmp_path / name)
        index = Index.build(tmp_path / name, tmp_path / f"{name}.index")
        index.export_kit(tmp_path / f"{name}.kit")
        models.append(Kit.read((tmp_path / f"{name}.kit").read_bytes(), name).model)
    camera = Camera(index.kit())
    for size in (10, 50, 240):
        assert index.search(camera.encode(retaken(picture), size)).label == "coffee"
        assert index.search(camera.encode(sample("rocket.jpg"), size)).label is None
    # The codebooks are random numbers.
    assert [k for k in models[0] if not np.array_equal(models[0][k], models[1][k])] == ["codebooks"]


def test_a_shared_background_proves_nothing(tmp_path):
    def staged(number, shift=0):
        scene = Image.fromarray(sample("motorcycle_left.png"))
        if number is not None:
            scene.paste(poster(number).resize((190, 190)), (275 + shift, 155 - shift))
        return scene

    folder = posters(tmp_path / "photos", [])
    for number in range(8):
        staged(number).save(folder / f"p{number}.jpg")
    index = Index.build(folder, tmp_path / "fixed.index")
    camera = Camera(index.kit())
    answers = [index.search(camera.encode(staged(n, 15), 240)) for n in (*range(20), None)]
    assert [answer.matches[0].label for answer in answers[:8]] == [f"p{n}" for n in range(8)]
    assert sum(answer.label is not None for answer in answers[:8]) >= 6
    assert [answer.label for answer in answers[8:]] == [None] * 13
    confidences = [answer.confidence for answer in answers]
    assert np.mean(confidences[:8]) > 0.8 and np.mean(confidences[8:]) < 0.25


def test_a_large_gallerys_rough_scan_finds_the_best_exactly():
    rng = np.random.default_rng(0)
    vectors = unit(
        rng.standard_normal((5000, 255), np.float32) * np.geomspace(3, 1, 255, dtype="f4")
    )
    scan, scales = Scan(vectors), rng.uniform(0.9, 1.1, 5000).astype(np.float32)
    for query in unit(vectors[:20] + vectors[20:40]):
        exact, scores = vectors @ query * scales, scan.scores(query, scales, 24)
        best = np.argsort(-exact)[:25]
        assert np.allclose(scores[best], exact[best], atol=1e-6)
        assert 1e-4 < abs(scores - exact).max() < 0.005
