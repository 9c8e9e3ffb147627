"""Published data sets, known by their files. A reader returns None for any other folder."""

import re
from pathlib import Path

from airglance.core.errors import FormatError
from airglance.core.photos import SUFFIXES
from airglance.core.tables import text_of
from airglance.study.data.dataset import DataSet, Item

# Train, gallery and queries: of Market-1501 and CUHK03's new protocol, and of VeRi-776.
_REID_FOLDERS = (
    ("bounding_box_train", "bounding_box_test", "query"),
    ("image_train", "image_test", "image_query"),
)


def reidentification(folder: Path) -> DataSet | None:
    """Names are IDENTITY_cCAMERA. Identity -1 is junk, and Market's 0 stays as a distractor."""
    if (folder / "cuhk-03.mat").exists():
        raise FormatError(
            f"{folder} is CUHK03 as one .mat file: give CUHK03-NP, its release as photos"
        )
    if (folder / "detected" / "query").is_dir() and (folder / "labeled").is_dir():
        raise FormatError(
            f"CUHK03 has two kinds of box: give {folder / 'detected'} or its labeled/"
        )
    for names in _REID_FOLDERS:
        if all((folder / name).is_dir() for name in names[1:]):
            train, gallery, queries = (_identities(folder / name) for name in names)
            return DataSet(folder.name, gallery, queries, train, cross_camera=True)
    return None


def oxford(folder: Path) -> DataSet | None:
    """Queries are boxes of gallery photos; `good` and `ok` are right, and `junk` is ignored."""
    files = sorted(folder.glob("*_query.txt")) or sorted(folder.glob("*/*_query.txt"))
    if not files:
        return None
    photos = {path.stem: path for path in _photos(folder)}
    queries: list[Item] = []
    landmarks: dict[str, str] = {}
    for file in files:
        name = file.name.removesuffix("_query.txt")
        good, ok, junk, asked = (
            _words(file.with_name(f"{name}_{kind}.txt")) for kind in ("good", "ok", "junk", "query")
        )
        stem = asked[0].removeprefix("oxc1_") if asked else ""
        if stem not in photos or len(asked) != 5 or re.search(r"[^\d.-]", "".join(asked[1:])):
            raise FormatError(f"{file} does not give a photo under {folder} and four edges")
        label, box = name.rpartition("_")[0], tuple(map(float, asked[1:]))
        landmarks |= dict.fromkeys(good + ok + junk, label)
        queries.append(Item(photos[stem], label, None, box, frozenset(good + ok), frozenset(junk)))
    gallery = [Item(path, landmarks.get(stem, stem)) for stem, path in photos.items()]
    asked_about = {str(query.source) for query in queries}
    train = [item for item in gallery if str(item.source) not in asked_about]
    return DataSet(folder.name, gallery, queries, train, trapezoids=True)


def zubud(folder: Path) -> DataSet | None:
    """The ground truth pairs the number of each `qimg` with that of its `object`."""
    files = [*folder.glob("zubud_groundtruth.txt"), *folder.glob("*/zubud_groundtruth.txt")]
    if not files:
        return None
    numbers = [int(word) for word in _words(files[0]) if word.isdecimal()]
    truth, gallery, queries = dict(zip(numbers[::2], numbers[1::2], strict=False)), [], []
    for path in _photos(folder):
        if found := re.match(r"object(\d+)\.view", path.name, re.I):
            gallery.append(Item(path, str(int(found[1]))))
        elif found := re.match(r"qimg(\d+)", path.name, re.I):
            if int(found[1]) not in truth:
                raise FormatError(f"{files[0]} has no line for {path.name}")
            queries.append(Item(path, str(truth[int(found[1])])))
    return DataSet(folder.name, gallery, queries)


def _photos(folder: Path) -> list[Path]:
    found = (path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES)
    return sorted(path for path in found if not path.name.startswith("."))


def _words(path: Path) -> list[str]:
    with text_of(path, "ground truth") as text:
        return text.split()


def _identities(folder: Path) -> list[Item]:
    items = []
    for path in _photos(folder):
        if not (found := re.match(r"(-?\d+)_c(\d+)", path.name)):
            raise FormatError(
                f"{path} is not named IDENTITY_cCAMERA, as 0002_c1s1_000451_03.jpg is"
            )
        if int(found[1]) >= 0:
            items.append(Item(path, str(int(found[1])), str(int(found[2]))))
    return items
