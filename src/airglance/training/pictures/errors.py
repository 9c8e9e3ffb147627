"""Pairs of clean and received crops, from photos that crossed the link.

A link scrambles what it sends, so its errors do not depend on the picture. The errors of each
transmission are therefore kept, and laid over any crop of any photo: no pair comes twice.
"""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
import torch
from torch import Tensor

from airglance.core.files import Array
from airglance.core.photos import Pixels
from airglance.core.work import Progress, counted, in_parallel
from airglance.features.frames import resized
from airglance.links.contract import Link
from airglance.offload.contract import Allowance
from airglance.offload.senders.raw import Raw, decided

# A block's errors lie in streaks whose look depends on the picture's width.
_HEIGHT_PX, _WIDTHS_PX = 112, (224, 224, 160, 320, 448, 640, 1024)
_SCALES = (0.45, 1.0)


class Pairs:
    """`links` are in order of rising SNR, and share the `transmissions`."""

    def __init__(
        self,
        photos: Sequence[Pixels],
        links: Sequence[Link],
        transmissions: int,
        crop_px: int,
        seed: int,
        progress: Progress,
    ) -> None:
        self._photos, self._crop_px = photos, crop_px
        cameras = [Raw().over(link) for link in links]

        def record(job: tuple[int, int]) -> Array:
            number, width_px = job
            rng = np.random.default_rng([seed, number])
            height_px = max(_HEIGHT_PX * _WIDTHS_PX[0] // width_px + crop_px // 2, crop_px)
            picture = resized(
                photos[int(rng.integers(len(photos)))], max(width_px, crop_px), height_px
            )
            camera = cameras[number * len(cameras) // transmissions]
            soft = camera.send(picture, Allowance(), rng).soft
            return np.asarray(soft * _signs(picture))

        records = in_parallel(record, zip(range(transmissions), cycle(_WIDTHS_PX)))
        self._errors = list(counted(records, "pictures over the link", transmissions, progress))

    def draw(self, count: int) -> tuple[Tensor, Tensor, Tensor]:
        """Return clean crops and received ones, from 0 to 1, and their soft values.

        A batch is spread evenly over the SNRs.
        """
        rng = np.random.default_rng(int(torch.randint(1 << 62, ())))
        clean = [self._crop(rng) for _ in range(count)]
        soft = []
        for number, picture in enumerate(clean):
            errors = self._errors[int((number + rng.random()) / count * len(self._errors))]
            top, left = rng.integers(np.array(errors.shape[1:3]) - self._crop_px + 1)
            window = errors[:, top : top + self._crop_px, left : left + self._crop_px]
            soft.append(window[rng.permutation(3)] * _signs(picture))
        noisy = [decided(own) for own in soft]
        pictures = (torch.tensor(np.stack(x)).permute(0, 3, 1, 2) / 255 for x in (clean, noisy))
        return next(pictures), next(pictures), torch.tensor(np.stack(soft)).float()

    def _crop(self, rng: np.random.Generator) -> Pixels:
        photo = self._photos[int(rng.integers(len(self._photos)))]
        side_px = min(round(self._crop_px / rng.uniform(*_SCALES)), *photo.shape[:2])
        top, left = rng.integers(np.array(photo.shape[:2]) - side_px + 1)
        crop = resized(photo[top : top + side_px, left : left + side_px], *[self._crop_px] * 2)
        return np.ascontiguousarray(np.rot90(crop, int(rng.integers(4)))[:, :: rng.choice([-1, 1])])


def _signs(picture: Pixels) -> Array:
    """Return 1 for each bit that is 0, and -1 for each other, laid out as soft values are."""
    ones = np.unpackbits(np.ascontiguousarray(picture.transpose(2, 0, 1))).view(np.int8)
    return (1 - 2 * ones).reshape(3, *picture.shape[:2], 8)
