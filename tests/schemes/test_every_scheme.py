"""Each published scheme and baseline, through an index, a kit, a camera and a link."""

import faiss
import numpy as np
import pytest
from support import TINY, poster, posters, retaken
from threadpoolctl import threadpool_limits

from airglance import Camera, Index, open_link
from airglance.core import codecs
from airglance.core.errors import MessageError
from airglance.features.pooling import unit
from airglance.schemes import registry
from airglance.schemes.baselines.codes import FaissCode
from airglance.schemes.baselines.faiss import _itq

SMALL = "views=2,dimensions=16"
SPECS = {
    "tree:depth=3,views=1": 240,
    "tree:depth=3,views=0,prune=error,code=huffman,weights=nister": 240,
    "tree:depth=3,views=0,prune=none,code=fixed,keep=random": 240,
    "bow:depth=3,views=1": 240,
    "sparse:depth=3,views=1,groups=4": 50,
    "sparse:depth=3,views=1,groups=4,dictionary=lasso": 50,
    f"thumbnail:{SMALL},format=webp,crop=1": 1000,
    **{
        f"faiss:{SMALL},method={name},embedding=glance": 10
        for name in ("itq", "opq", "rq", "rabitq")
    },
    f"features:{SMALL},embedding=glance": 2000,
    f"on-device:{SMALL}": 2,
}


@pytest.mark.parametrize(("spec", "budget"), SPECS.items())
def test_a_scheme_works_from_end_to_end(tmp_path, spec, budget):
    photos = posters(tmp_path / "photos", range(6))
    Index.build(photos, tmp_path / "i", spec, backbone=TINY["backbone"]).export_kit(
        tmp_path / "kit"
    )
    index, camera = Index.open(tmp_path / "i"), Camera.load(tmp_path / "kit")
    index.add(poster(6), "p6")
    index.remove("p0")
    connection, right = open_link("lorawan").connect(np.random.default_rng(0)), 0
    for number in range(1, 7):
        message = camera.encode(retaken(poster(number), 4), budget)
        assert 0 < len(message) <= budget
        answer = index.search(connection.send(message).reception)
        right += answer.matches[0].label == f"p{number}"
    assert right >= 4
    assert all(len(camera.encode(poster(1), size)) <= size for size in (1, 3, 7))
    assert index.search(b"").label is None
    if not spec.startswith(("sparse", "faiss")):
        with pytest.raises(MessageError):
            index.search(message[: len(message) // 2])


def test_a_lost_packet_is_refused_by_a_scheme_that_needs_them_all(tmp_path):
    index = Index.build(
        posters(tmp_path / "photos", range(3)), tmp_path / "i", "tree:depth=2,views=0"
    )
    message = Camera(index.kit()).encode(poster(1), 100)
    connection, refused = open_link("sigfox:loss=0.1").connect(np.random.default_rng(0)), 0
    for reception in (connection.send(message).reception for _ in range(20)):
        try:
            assert index.search(reception).matches[0].label == "p1" and reception.complete
        except MessageError:
            refused += 1
    assert 0 < refused < 20


def test_kits_of_different_schemes_share_an_index(index):
    message = Camera(index.kit()).encode(retaken(poster(3)), 100)
    index.refit("features:views=0")
    assert index.search(message).label == "p3"


@pytest.mark.parametrize("kind", codecs.FORMATS)
@pytest.mark.parametrize("side", [5, 40, 230])
def test_a_stripped_picture_decodes_as_the_whole_file_does(kind, side):
    from airglance.core import photos

    file = codecs.compress(np.asarray(poster(1).resize((side, side))), kind, 30)
    head = codecs.header(kind, side, 30)
    body = codecs.stripped(file, kind, head)
    assert len(body) <= len(file) - {"jpeg": 600, "webp": 27, "avif": 270}[kind]
    assert np.array_equal(codecs.restored(body, kind, head), photos.load(file))


def trained(method, count):
    rng = np.random.default_rng(0)
    vectors = unit(rng.normal(size=(count + 20, 64)) * np.linspace(2, 0.2, 64)).astype(np.float32)
    scheme = registry.scheme(f"faiss:method={method}", bytes)[1]
    scheme.sizes = (8,)
    return FaissCode(scheme.train(vectors[20:], rng)), vectors[:20]


@pytest.mark.parametrize("method", ["opq", "rq", "rabitq"])
def test_the_cameras_codes_are_those_of_faiss(method):
    code, vectors = trained(method, 3000)
    points = code.project(vectors, 8)
    if method == "opq":
        quantiser = faiss.ProductQuantizer(64, 8, 8)
        faiss.copy_array_to_vector(code.arrays["8.products"].ravel(), quantiser.centroids)
    elif method == "rq":
        quantiser = faiss.ResidualQuantizer(64, 8, 8)
        faiss.copy_array_to_vector(code.arrays["8.stages"].ravel(), quantiser.codebooks)
        quantiser.is_trained, quantiser.max_beam_size = True, 5
    else:
        quantiser = faiss.RaBitQuantizer(64)
    theirs = [bytes(row[:8]) for row in quantiser.compute_codes(points)]
    assert [code.write(vector, 8) for vector in vectors] == theirs


def test_a_long_itq_code_is_a_rotation_that_quantises_better_than_faisss():
    rng = np.random.default_rng(0)
    points = rng.standard_normal((600, 392), np.float32) / np.arange(1, 393, dtype="f4") ** 0.5
    with threadpool_limits(1):
        ours, theirs = _itq(points, 49)["map"], faiss.ITQMatrix(392)
        theirs.max_iter = 3
        theirs.train(points)
    assert ours.T @ ours == pytest.approx(np.eye(392), abs=1e-4)
    assert abs(points @ ours).mean() > 1.05 * abs(theirs.apply(points)).mean()


@pytest.mark.parametrize("count", [1, 10, 111])
@pytest.mark.parametrize("method", ["itq", "opq", "rq", "rabitq"])
def test_faiss_codes_train_on_any_number_of_vectors(method, count):
    code, vectors = trained(method, count)
    rebuilt = unit(np.array([code.read(code.write(vector, 8)) for vector in vectors]))
    assert np.mean(rebuilt * unit(code.project(vectors, 8))) * 64 > 0.4
