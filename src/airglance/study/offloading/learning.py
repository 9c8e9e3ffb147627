"""What `train` does for a restorer or a segmenter: gather the examples, and run once."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from airglance.core import photos
from airglance.core.errors import PhotoError, SettingsError, TrainingError
from airglance.core.files import Array
from airglance.core.photos import Pixels
from airglance.core.settings import Settings
from airglance.core.work import Progress, counted, in_parallel
from airglance.links.contract import Link
from airglance.links.registry import open_link
from airglance.offload import classes
from airglance.offload.recipes import RestorerRecipe, SegmenterRecipe
from airglance.study.offloading import labels
from airglance.study.offloading.plan import for_pictures
from airglance.training.checkpoint import Checkpoint, Losses
from airglance.training.loop import Trainer, device
from airglance.training.pictures import restorer, segmenter
from airglance.training.pictures.errors import Pairs

log = logging.getLogger("airglance")

# The paper's table II, with three more SNRs where it leaves gaps.
_SNRS_DB = (-1, 1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 18, 20)
_DOPPLERS_HZ = (100, 300, 350, 400, 500, 750)
_MOST_PHOTOS, _SIDE_PX = 3000, 640


@dataclass(frozen=True)
class PictureJob:
    """It resumes from `checkpoint`, if that is of the same job."""

    folder: Path
    checkpoint: Path
    seed: int
    afresh: bool
    progress: Progress

    def train(
        self, recipe: RestorerRecipe | SegmenterRecipe, link: str, start: bytes
    ) -> tuple[bytes, Losses, int]:
        """Return the ONNX file, the losses and the number of photos."""
        device()  # An absent one is named before the slow work.
        if isinstance(recipe, SegmenterRecipe):
            return self._segmenter(recipe, start)
        if start:
            raise SettingsError("a restorer starts from nothing, so it takes no backbone")
        return self._restorer(recipe, link)

    def _restorer(self, recipe: RestorerRecipe, link: str) -> tuple[bytes, Losses, int]:
        links, found = _sweep(for_pictures(open_link(link))), labels.find(self.folder)
        if len(found) > _MOST_PHOTOS:
            chosen = np.random.default_rng(self.seed).choice(len(found), _MOST_PHOTOS, False)
            found = [found[row] for row in sorted(chosen)]
        pictures = [pixels for _, pixels in self._read(found)]
        pairs = Pairs(
            pictures, links, recipe.transmissions, recipe.crop_px, self.seed, self.progress
        )
        trainer = self._trainer(recipe, [own.spec for own in links], pictures)
        return *restorer.train(recipe, pairs, trainer), len(pictures)

    def _segmenter(self, recipe: SegmenterRecipe, start: bytes) -> tuple[bytes, Losses, int]:
        found = [photo for photo in labels.find(self.folder, "masks") if photo.mask]
        if not found:
            raise TrainingError(f"a segmenter learns from {self.folder}/images and masks beside it")
        examples = [
            (pixels, np.asarray(photo.mask_for(pixels.shape)))
            for photo, pixels in self._read(found)
        ]
        count = 1 + max(labels.highest_class(mask) for _, mask in examples)
        names = classes.named(recipe.classes, count)
        if count < 2:
            raise TrainingError(
                f"the masks hold no class but 0; {classes.VOID} marks a pixel with no label"
            )
        arrays = [array for example in examples for array in example]
        trainer = self._trainer(recipe, [names, hashlib.sha256(start).hexdigest()], arrays)
        return *segmenter.train(recipe, examples, names, start, trainer), len(examples)

    def _read(self, found: Sequence[labels.Labelled]) -> list[tuple[labels.Labelled, Pixels]]:
        def read(photo: labels.Labelled) -> Pixels | None:
            try:
                return photos.load(photo.path, side_px=_SIDE_PX)
            except PhotoError as error:
                log.warning("skipped %s", error)
                return None

        pictures = counted(in_parallel(read, found), "photos", len(found), self.progress)
        if read_well := [pair for pair in zip(found, pictures, strict=True) if pair[1] is not None]:
            return read_well  # type: ignore[return-value]
        raise TrainingError(f"no photo in {self.folder} can be read")

    def _trainer(self, recipe: Settings, facts: object, arrays: Sequence[Array]) -> Trainer:
        # A run that diverged carries on at a lower rate.
        fixed = recipe.changed(learning_rate=None).spell()
        job = hashlib.sha256(repr((fixed, self.seed, facts)).encode())
        for array in arrays:
            job.update(array.tobytes())
        checkpoint = Checkpoint(self.checkpoint, job.hexdigest(), self.afresh)
        return Trainer(checkpoint, self.seed, self.progress)


def _sweep(link: Link) -> list[Link]:
    """Return the link at each of the paper's SNRs and Doppler shifts, unless the user set them."""
    links = [link]
    for key, values in (("snr_db", _SNRS_DB), ("doppler_hz", _DOPPLERS_HZ)):
        if key in type(link).model_fields and key not in link.model_fields_set:
            links = [own.changed(**{key: value}) for own in links for value in values]
    return links
