"""What is trained on: feature vectors or photos, each of an identity."""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from airglance.core import photos
from airglance.core.errors import PhotoError, TrainingError
from airglance.core.files import Array
from airglance.core.photos import Pixels
from airglance.core.work import Progress, counted, in_parallel
from airglance.features.backbone import normalised
from airglance.features.frames import resized
from airglance.training.loop import device
from airglance.training.networks import FeatureEncoder

log = logging.getLogger("airglance")

NETWORK_PACE = 0.2
"""The factor on the rate of a network that learns beside a code."""

FEWEST_IDENTITIES = 5
# Photos this much higher than wide are taken to be of people.
_UPRIGHT = 1.5
_SHIFT = 1 / 20
_ERASED_SIDES = (0.15, 0.55)
_BATCH = 32


class Identities:
    """Each example's identity, as a number."""

    def __init__(self, labels: Sequence[str]) -> None:
        names, numbers, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        if (several := int((sizes > 1).sum())) < FEWEST_IDENTITIES:
            raise TrainingError(
                f"training needs {FEWEST_IDENTITIES} identities or more with two examples each, "
                f"and there are {several}: give each identity's photos one label"
            )
        self.numbers, self.count = torch.from_numpy(numbers), len(names)

    def of(self, rows: Tensor) -> Tensor:
        """Return the identities of some examples."""
        return self.numbers[rows].to(device())


class Frozen:
    """Gives the features of examples by their rows, from a table."""

    def __init__(self, vectors: Array) -> None:
        self._vectors = torch.tensor(vectors, dtype=torch.float32, device=device())
        self.width = vectors.shape[1]
        self.parts: list[nn.Module] = []

    def __call__(self, rows: Tensor) -> Tensor:
        """Return rows x `width`."""
        return self._vectors[rows]

    def table(self, progress: Progress) -> Tensor:
        """Return every example's features."""
        return self._vectors


class Photographed:
    """Gives them from a network that learns, and that sees each photo mirrored and moved at random.

    The photos are kept in a scratch file, so their number is not bound by memory. `kept` numbers
    those that could be read.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        network: FeatureEncoder,
        shape: str | None,
        size_px: tuple[int, int] | None,
        progress: Progress,
    ) -> None:
        self.network, self.width, self.erased_share = network, network.width, 0.0
        self.parts: list[nn.Module] = [network.trunk, network.head]
        if shape is None and size_px is None:
            sample = map(_loaded, paths[:: len(paths) // 50 + 1])
            ratios = [np.divide(*p.shape[:2]) for p in sample if not isinstance(p, PhotoError)]
            upright = np.median(ratios or 1) > _UPRIGHT
            shape = "people" if upright else "vehicles"
        people_px = (128, 64) if network.kind == "small" else (256, 128)
        height, width = self.size_px = size_px or (people_px if shape == "people" else (128, 128))
        with tempfile.TemporaryFile() as file:
            self._pixels = np.memmap(file, np.uint8, "w+", shape=(len(paths), height, width, 3))
        read = in_parallel(lambda path: _loaded(path, width, height), paths)
        self.kept: list[int] = []
        for row, picture in enumerate(counted(read, "Reading", len(paths), progress)):
            if isinstance(picture, PhotoError):
                log.warning("skipped %s", picture)
            else:
                self._pixels[len(self.kept)] = picture
                self.kept.append(row)

    def __call__(self, rows: Tensor) -> Tensor:
        """Return rows x `width`."""
        pictures = torch.from_numpy(normalised(self._pixels[rows.numpy()]))
        if self.network.trunk.training:
            pictures = torch.stack([self._varied(picture) for picture in pictures])
        features: Tensor = self.network(pictures.to(device()).permute(0, 3, 1, 2))
        return features

    @torch.no_grad()
    def table(self, progress: Progress) -> Tensor:
        """Return every example's features, as they are now."""
        mode, batches = self.network.trunk.training, torch.arange(len(self.kept)).split(_BATCH)
        self.network.to(device()).eval()
        rows = counted(batches, "Embedding", len(batches), progress)
        features = torch.cat([self(batch) for batch in rows])
        self.network.train(mode)
        return features

    def _varied(self, picture: Tensor) -> Tensor:
        (height, width), reach = self.size_px, round(_SHIFT * self.size_px[0])
        mirror, erase, y, x, top, left, high, wide = torch.rand(8).tolist()
        y, x = (int(share * (2 * reach + 1)) for share in (y, x))
        padded = functional.pad(picture.flip(1) if mirror < 0.5 else picture, (0, 0, *[reach] * 4))
        picture = padded[y : y + height, x : x + width]
        if erase < self.erased_share:
            high, wide = np.interp([high, wide], (0, 1), _ERASED_SIDES) * self.size_px
            top, left = top * (height - high), left * (width - wide)
            picture[int(top) : int(top + high), int(left) : int(left + wide)] = 0
        return picture


Source = Frozen | Photographed


def _loaded(path: Path, *size_px: int) -> Pixels | PhotoError:
    try:
        picture = photos.load(path)
    except PhotoError as error:
        return error
    return resized(picture, *size_px) if size_px else picture


def levelled(features: Tensor) -> Tensor:
    """Scale each row to a mean square of one, as a camera does before a learned code."""
    return functional.normalize(features, dim=1) * features.shape[1] ** 0.5
