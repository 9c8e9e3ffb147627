"""Users' own data: labelled folders, a CSV of paths and labels, or feature arrays."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from airglance.core.errors import FormatError, GalleryError
from airglance.core.files import Array, unpack
from airglance.core.tables import find_table, text_of
from airglance.index import sources
from airglance.study.data.dataset import DataSet, Item

_PARTS = {
    **dict.fromkeys(("gallery", "database", "db", "reference"), "gallery"),
    **dict.fromkeys(("queries", "query"), "queries"),
    **dict.fromkeys(("train", "training"), "train"),
}
_COLUMNS = {
    **dict.fromkeys(
        ("path", "file", "filename", "filepath", "image", "imagepath", "photo"), "path"
    ),
    **dict.fromkeys(("label", "class", "identity", "pid"), "label"),
    **dict.fromkeys(("split", "part", "set"), "split"),
    **dict.fromkeys(("camera", "cam", "camid", "cameraid"), "camera"),
}
_MAX_ARRAY_BYTES = 8_000_000_000


def from_folder(folder: Path, seed: int) -> DataSet:
    """Read gallery/ and queries/, or split one labelled folder."""
    parts = {_PARTS[p.name.lower()]: p for p in folder.iterdir() if p.name.lower() in _PARTS}
    if not parts.keys() & {"gallery", "queries"}:
        return _split(folder.name, _labelled(folder), seed)
    return _from_parts(folder.name, {part: _labelled(path) for part, path in parts.items()})


def from_csv(path: Path, seed: int) -> DataSet:
    """Read the columns path and label, and optionally split and camera."""

    def names(cells: list[str]) -> list[str | None]:
        return [_COLUMNS.get(re.sub("[^a-z]", "", cell.lower())) for cell in cells]

    parts: dict[str, list[Item]] = defaultdict(list)
    with text_of(path, "list of photos") as text:
        table = find_table(
            text, lambda cells: {"path", "label"} <= {*names(cells)}, "path and label"
        )
        columns = names(table.header)
        if twice := [name for name in columns if name and columns.count(name) > 1]:
            raise FormatError(f"two columns give the {twice[0]}: rename the one to leave out")
        spellings: dict[str, str] = {}
        listed: dict[tuple[Path, str], str] = {}
        for line, cells in table.rows:
            row = dict(zip(columns, cells, strict=False))
            photo = path.parent / Path(row["path"].replace("\\", "/")).expanduser()
            part = _PARTS.get(row["split"].lower()) if "split" in row else ""
            if not row["label"] or not photo.is_file():
                cause = f"no photo at {photo}" if row["label"] else "the label is empty"
                raise FormatError(f"line {line}: {cause}")
            if part is None:
                raise FormatError(
                    f"line {line}: a split is gallery, query or train, not {row['split']!r}"
                )
            if (other := spellings.setdefault(row["label"].lower(), row["label"])) != row["label"]:
                raise FormatError(
                    f"line {line}: is {row['label']!r} the label {other!r}, or another?"
                )
            if (photo, part) not in listed:
                parts[part].append(Item(photo, row["label"], row.get("camera") or None))
            if listed.setdefault((photo, part), row["label"]) != row["label"]:
                raise FormatError(f"line {line}: {row['path']} is listed under two labels")
    return (
        _split(path.stem, parts[""], seed)
        if "split" not in columns
        else _from_parts(path.stem, parts)
    )


def from_arrays(path: Path) -> DataSet:
    """Read `gallery`, `query` and any `train`, each with `*_id` and any `*_camera`."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_ARRAY_BYTES:
                raise ValueError(f"over the limit of {_MAX_ARRAY_BYTES // 10**9} GB")
        arrays = {name.lower(): array for name, array in unpack(path.read_bytes()).items()}
    except (ValueError, zipfile.BadZipFile) as error:
        raise FormatError(f"{path} is not an .npz file of plain arrays ({error})") from None
    parts, widths = {}, set()
    for name in arrays.keys() & _PARTS:
        vectors = arrays[name]
        ids = next(
            (arrays[k] for e in ("id", "ids", "label", "labels") if (k := f"{name}_{e}") in arrays),
            None,
        )
        cameras = arrays.get(f"{name}_camera", np.full(vectors.shape[:1], ""))
        ids, cameras = None if ids is None else _names(ids), _names(cameras)
        if vectors.ndim != 2 or vectors.dtype.kind not in "fiu" or not np.isfinite(vectors).all():
            raise FormatError(f"{path}: {name} must be rows of finite numbers")
        if ids is None or not ids.shape == cameras.shape == vectors.shape[:1]:
            raise FormatError(
                f"{path}: {name}_id, and any {name}_camera, need a value for each row"
            )
        widths.add(vectors.shape[1])
        parts[_PARTS[name]] = list(map(Item, vectors, map(str, ids), map(str, cameras)))
    if len(widths) > 1 or min(widths, default=8) < 8:
        raise FormatError(f"{path}: all vectors need one length of 8 or more, not {sorted(widths)}")
    several = len({item.camera for items in parts.values() for item in items} - {""}) > 1
    data = _from_parts(path.stem, parts, cross_camera=several)
    return replace(data, made_by=str(arrays.get("made_by", "")))


def _names(values: Array) -> Array:
    """MATLAB and pandas save whole numbers as floats, and rows as columns."""
    whole = values.dtype.kind == "f" and np.array_equal(values, np.round(values))
    return (values.astype(np.int64) if whole else values).ravel()


def _labelled(folder: Path) -> list[Item]:
    found = sources.find(folder)[0]
    return [Item(source.photo, source.label) for source in found if isinstance(source.photo, Path)]


def _from_parts(name: str, parts: dict[str, list[Item]], *, cross_camera: bool = False) -> DataSet:
    if missing := [part for part in ("gallery", "queries") if not parts.get(part)]:
        raise GalleryError(f"{name} has no {' and no '.join(missing)}")
    return DataSet(name, parts["gallery"], parts["queries"], parts.get("train", ()), cross_camera)


def _split(name: str, items: Sequence[Item], seed: int) -> DataSet:
    """Ask about half of each label's photos, rounded down, and enrol the rest."""
    by_label: dict[str, list[Item]] = defaultdict(list)
    ordered = sorted(items, key=lambda item: str(item.source))
    for number in np.random.default_rng(seed).permutation(len(items)):
        by_label[ordered[number].label].append(ordered[number])
    queries = [item for own in by_label.values() for item in own[1::2]]
    if not queries:
        raise GalleryError(
            f"no label of {name} has two photos, so there is nothing to ask about or learn"
        )
    gallery = [item for own in by_label.values() for item in own[::2]]
    note = "Each label's photos were split at random."
    return DataSet(name, gallery, queries, was_split=True, notes=(note,))
