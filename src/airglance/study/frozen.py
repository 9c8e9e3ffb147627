"""Frozen features: a backbone's plain embedding of each photo of a data set."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from airglance.core import photos
from airglance.core.errors import SettingsError
from airglance.core.files import Array, PathLike, pack, written_whole
from airglance.core.work import Progress, counted, in_parallel, silent
from airglance.features.backbone import Backbone, read_backbone
from airglance.features.pooling import unit
from airglance.study.data import reading
from airglance.study.data.dataset import Item


def features_of(items: Sequence[Item], graph: bytes, progress: Progress) -> Array:
    """Return each item's features, at unit length."""
    if not isinstance(items[0].source, Path):
        return unit(np.array([item.source for item in items], np.float32))
    network = Backbone(graph, threads=1)
    rows = in_parallel(lambda item: network.embed(photos.load(item.source, item.box)), items)
    return unit(np.stack(list(counted(rows, "Embedding", len(items), progress))))


def embed(
    dataset: PathLike,
    output: PathLike,
    *,
    backbone: PathLike | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> dict[str, int]:
    """Write a data set as the feature arrays that `compare` and `train` read. Count each part."""
    if Path(output).suffix.lower() != ".npz":
        raise SettingsError(f"the name of a file of features ends in .npz, and {output} does not")
    data = reading.read(Path(dataset))
    if data.has_vectors or any(query.right is not None for query in data.queries):
        raise SettingsError(f"{data.name} is not a set of labelled photos")
    counts = {}
    with written_whole(Path(output), overwrite=overwrite) as scratch:
        graph = read_backbone(backbone)
        arrays = {"made_by": np.array(hashlib.sha256(graph).hexdigest())}
        for part, given in {
            "train": data.train,
            "gallery": data.gallery,
            "query": data.queries,
        }.items():
            if items := reading.readable(given):
                arrays[part] = features_of(items, graph, progress).astype(np.float16)
                arrays[f"{part}_id"] = np.array([item.label for item in items])
                if data.cross_camera:
                    arrays[f"{part}_camera"] = np.array([item.camera for item in items])
                counts[part] = len(items)
        scratch.write_bytes(pack(arrays))
    return counts
