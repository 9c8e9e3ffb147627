"""Frozen features: a backbone's plain embedding of each photo of a data set."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from airglance.core.errors import PhotoError, SettingsError
from airglance.core.files import Array, PathLike, pack, written_whole
from airglance.core.work import Progress, Shared, counted, silent, spread
from airglance.features.backbone import Backbone, read_backbone
from airglance.features.pooling import unit
from airglance.features.runtime import accelerated, checked_device
from airglance.study.data import reading
from airglance.study.data.dataset import Item, Shot

log = logging.getLogger("airglance")


@dataclass
class _Embedder(Shared):
    graph: bytes
    device: str

    @cached_property
    def _network(self) -> Backbone:
        return Backbone(self.graph, threads=1)

    def __call__(self, shot: Shot) -> Array | PhotoError:
        try:
            picture = shot.load()
        except PhotoError as error:
            return error
        with accelerated(self.device):
            return self._network.embed(picture)


def features_of(
    items: Sequence[Item], graph: bytes, progress: Progress
) -> tuple[list[Item], Array]:
    """Return the items that can be read, and their features at unit length. Name the others."""
    if not isinstance(items[0].source, Path):
        return list(items), unit(np.array([item.source for item in items], np.float32))
    embedded = spread(_Embedder(graph, checked_device()), (item.shot for item in items))
    kept, rows = [], []
    for item, row in zip(items, counted(embedded, "Embedding", len(items), progress), strict=True):
        if isinstance(row, PhotoError):
            log.warning("skipped %s", row)
        else:
            kept.append(item)
            rows.append(row)
    return kept, unit(np.stack(rows)) if rows else np.zeros((0, 0), np.float32)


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
            items, features = features_of(given, graph, progress) if given else ([], np.zeros(0))
            if items:
                arrays[part] = features.astype(np.float16)
                arrays[f"{part}_id"] = np.array([item.label for item in items])
                if data.cross_camera:
                    arrays[f"{part}_camera"] = np.array([item.camera for item in items])
                counts[part] = len(items)
        scratch.write_bytes(pack(arrays))
    return counts
