import numpy as np
import pytest
from sklearn.metrics import average_precision_score
from support import poster

from airglance.core.errors import AirglanceError
from airglance.study.data.reading import read
from airglance.study.metrics import average_precision
from airglance.study.plan import Study


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        poster(0, 16).save(folder / name, "PNG")
    return folder


def summary(data):
    """Each query's right and ignored photos, by name."""
    names = np.array([item.source.name for item in data.gallery])
    return {q.source.name: [sorted(names[mask]) for mask in data.truth(q)] for q in data.queries}


def test_average_precision_is_scikit_learns_and_oxfords():
    rng = np.random.default_rng(0)
    for _ in range(50):
        hits = rng.permutation(40) < rng.integers(1, 40)
        assert average_precision(hits) == pytest.approx(
            average_precision_score(hits, -np.arange(40))
        )
    # Recall 1/2 at precisions 0 to 1/2, and the other half at 1/3 to 1/2.
    area = average_precision(np.array([0, 1, 0, 1]), trapezoids=True)
    assert area == pytest.approx((1 / 4 + 5 / 12) / 2)


def test_gallery_queries_and_train_folders(tmp_path):
    data = read(
        touch(tmp_path, "Gallery/a/1.jpg", "Gallery/b/2.jpg", "query/a/3.jpg", "train/c/4.jpg")
    )
    assert (summary(data), len(data.train)) == ({"3.jpg": [["1.jpg"], []]}, 1)


def test_one_folder_is_split_the_same_way_for_a_seed(tmp_path):
    touch(tmp_path, "lone/0.jpg", *(f"{label}/{label}{n}.jpg" for label in "ab" for n in range(5)))
    data = read(tmp_path)
    assert (len(data.gallery), len(data.queries)) == (7, 4)
    assert not {i.source for i in data.gallery} & {i.source for i in data.queries}
    assert summary(data) == summary(read(tmp_path)) != summary(read(tmp_path, seed=1))


@pytest.mark.parametrize(
    "folders",
    [
        ("bounding_box_train", "bounding_box_test", "query"),
        ("image_train", "image_test", "image_query"),
    ],
)
def test_reidentification_ignores_junk_and_the_querys_own_camera(tmp_path, folders):
    train, test, query = folders
    names = ("0001_c1s1_1.jpg", "0001_c002_2.jpg.jpg", "0000_c1s1_3.jpg", "-1_c1s1_4.jpg")
    touch(
        tmp_path,
        f"{train}/0009_c1_1.png",
        f"{query}/0001_c001_5.jpg",
        *(f"{test}/{n}" for n in names),
    )
    (tmp_path / test / "Thumbs.db").touch()
    assert summary(read(tmp_path)) == {"0001_c001_5.jpg": [[names[1]], [names[0]]]}
    assert len(read(tmp_path).gallery) == 3
    assert summary(read(tmp_path, cross_camera=False))["0001_c001_5.jpg"][1] == []


def test_oxford(tmp_path):
    touch(tmp_path, *(f"oxbuild_images/all_souls_{n}.jpg" for n in range(5)))
    lists = {"query": "oxc1_all_souls_0 1.5 2 12 14", "good": "all_souls_0\nall_souls_1"}
    (tmp_path / "gt_files").mkdir()
    for kind, text in (lists | {"ok": "all_souls_2", "junk": "all_souls_3"}).items():
        (tmp_path / "gt_files" / f"all_souls_1_{kind}.txt").write_text(text)
    data = read(tmp_path)
    right = [f"all_souls_{n}.jpg" for n in range(3)]
    assert summary(data) == {"all_souls_0.jpg": [right, ["all_souls_3.jpg"]]}
    assert (data.queries[0].box, len(data.train), data.trapezoids) == ((1.5, 2, 12, 14), 4, True)


def test_zubud(tmp_path):
    views = [f"png-ZuBuD/object{n:04}.view0{v}.png" for n in (1, 100) for v in (1, 2)]
    touch(tmp_path, "1000city/qimage/qimg0001.JPG", *views)
    (tmp_path / "zubud_groundtruth.txt").write_text("TEST\tTRAIN\n001\t100\n")
    assert summary(read(tmp_path))["qimg0001.JPG"][0] == [name[10:] for name in views[2:]]


@pytest.mark.parametrize(
    "text",
    [
        "path,label,split\nx/1.jpg,a,gallery\nx/2.jpg,b,gallery\nx/3.jpg,a,query\n",
        "\ufeffMy photos\r\n\r\nSplit;File Name;LABEL;Camera\r\nGallery;x\\1.jpg;a;1\r\n;;;\r\n"
        'gallery; "x\\2.jpg"; b ;1\r\nQueries;x\\3.jpg;a;1',
    ],
)
def test_a_csv_as_people_save_it(tmp_path, text):
    (touch(tmp_path, "x/1.jpg", "x/2.jpg", "x/3.jpg") / "set.csv").write_bytes(text.encode())
    assert summary(read(tmp_path / "set.csv").answerable()) == {"3.jpg": [["1.jpg"], []]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,kind\n1.jpg,a", "columns path and label"),
        ("path,label\n1.jpg,a\n9.jpg,a", "line 3: no photo at"),
        ("path,label\n1.jpg,", "label is empty"),
        ("path,label\n1.jpg,a\n1.jpg,b", "two labels"),
        ("path,label\n1.jpg,a\n1.jpg,A", "is 'A' the label 'a'"),
        ("path,label\n1.jpg,a", "nothing to ask"),
        ("path,label,split\n1.jpg,a,test", "not 'test'"),
        ("path,label,split\n1.jpg,a,gallery", "has no queries"),
    ],
)
def test_a_bad_csv_is_refused_with_the_cause(tmp_path, text, cause):
    (touch(tmp_path, "1.jpg") / "set.csv").write_text(text)
    with pytest.raises(AirglanceError, match=cause):
        read(tmp_path / "set.csv")


def test_a_study_file_as_people_type_it_reads_as_the_clean_one(tmp_path):
    clean = Study(dataset=tmp_path / "data/new", schemes=["tree"], bytes=[10, 50], snr_db=[-3, 0])
    (tmp_path / "a.toml").write_text(clean.as_toml())
    typed = '\ufeffDataSet = "data\\new"\r\nScheme = "tree"\r\nbytes = "10,50"\r\nSNR-dB = "-3:0:3"'
    (tmp_path / "b.toml").write_bytes(typed.encode())
    assert Study.read(tmp_path / "a.toml") == Study.read(tmp_path / "b.toml") == clean
    for text, cause in (
        ("dataset = data", "not TOML.*line 1"),
        ('dataset="a"\nbyts=3', "is bytes"),
    ):
        (tmp_path / "c.toml").write_text(text + "\n")
        with pytest.raises(AirglanceError, match=cause):
            Study.read(tmp_path / "c.toml")
