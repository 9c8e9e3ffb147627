"""Photos to offload or train on, with their masks or boxes where their folder has them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image
from pydantic import BaseModel, ValidationError

from airglance.core.errors import FormatError, PhotoError
from airglance.core.files import Array, PathLike
from airglance.index import sources
from airglance.offload.findings import Box, Findings, mask_at

# The folders of photos and of masks: ours, and PASCAL VOC's.
_LAYOUTS = (("images", "masks"), ("JPEGImages", "SegmentationClass"))
_BOXES = "annotations.json"
_SHAPE_TOLERANCE = 0.02


@dataclass(frozen=True)
class Labelled:
    """A photo, and what is known to be in it."""

    path: Path
    name: str
    """Its path below the folder of photos, with its suffix only where that sets it apart."""
    mask: Path | None = None
    boxes: tuple[Box, ...] | None = None
    """In fractions of the photo's width and height."""

    def truth_for(self, shape: Sequence[int]) -> Findings:
        """Return the labels, at the size of a picture of `shape`."""
        boxes = self.boxes and tuple(box.scaled(shape[1], shape[0]) for box in self.boxes)
        return Findings((), self.mask_for(shape), boxes)

    def mask_for(self, shape: Sequence[int]) -> Array | None:
        """Return each pixel's class, at the size of a picture of `shape`."""
        if self.mask is None:
            return None
        try:
            with Image.open(self.mask) as image:
                if image.mode not in ("P", "L", "1"):
                    raise PhotoError(
                        f"{self.mask}: a mask holds class numbers, as a palette or 8-bit grey PNG"
                    )
                values = np.asarray(image).astype(np.uint8)
        except (OSError, Image.DecompressionBombError) as error:
            raise PhotoError(f"{self.mask}: broken mask ({error})") from error
        stretch = values.shape[0] * shape[1] / (values.shape[1] * shape[0])
        if abs(stretch - 1) > _SHAPE_TOLERANCE + 1 / min(shape[:2]):
            raise PhotoError(f"{self.mask}: the mask is not the shape of {self.path.name}")
        return mask_at(values, shape[1], shape[0])


class _Picture(BaseModel):
    id: int | str
    file_name: str
    width: float
    height: float


class _Annotation(BaseModel):
    image_id: int | str
    category_id: int
    bbox: tuple[float, float, float, float]
    iscrowd: bool = False


class _Category(BaseModel):
    id: int
    name: str


class _Coco(BaseModel):
    images: list[_Picture]
    annotations: list[_Annotation]
    categories: list[_Category]


def find(given: PathLike) -> list[Labelled]:
    """Return one photo, or those of a folder. docs/offload.md says where labels lie."""
    top = Path(given).absolute()
    home, folder, masks = top if top.is_dir() else top.parent, top, {}
    for photos_name, masks_name in _LAYOUTS:
        root = home.parent if home.name == photos_name else home
        if (root / photos_name).is_dir() and (
            (root / masks_name).is_dir() or (root / _BOXES).is_file()
        ):
            home, folder = root, root / photos_name if top == root else top
            if (root / masks_name).is_dir():
                masks = {mask.stem: mask for mask in _files(root / masks_name)}
            break
    paths = _files(folder)
    below = folder if folder.is_dir() else folder.parent
    names = [path.relative_to(below) for path in paths]
    uses = Counter(name.with_suffix("").as_posix().casefold() for name in names)
    boxes = _boxes(home / _BOXES) if (home / _BOXES).is_file() else {}
    found = []
    for path, name in zip(paths, names, strict=True):
        stem = name.with_suffix("").as_posix()
        own = sources.as_text(stem if uses[stem.casefold()] == 1 else name.as_posix())
        found.append(Labelled(path, own, masks.get(path.stem)))
    return [replace(photo, boxes=boxes.get(sources.as_text(photo.path.name))) for photo in found]


def judge(found: Sequence[Labelled], sample: Findings) -> bool:
    """Say whether these photos have labels for a task that gives such findings."""
    if sample.boxes is None:
        return sample.mask is not None and any(photo.mask for photo in found)
    names = {box.label for photo in found for box in photo.boxes or ()}
    if names and names.isdisjoint(sample.classes):
        raise FormatError(
            f"the detector knows no class of {_BOXES}, such as {min(names)!r}: "
            "name its classes with classes="
        )
    return bool(names)


def _files(folder: Path) -> list[Path]:
    return [source.photo for source in sources.find(folder)[0] if isinstance(source.photo, Path)]


def _boxes(path: Path) -> dict[str, tuple[Box, ...]]:
    try:
        coco = _Coco.model_validate_json(path.read_bytes().decode("utf-8-sig", "replace"))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise FormatError(f"{path} is not in COCO's format: {place} {first['msg']}") from None
    names, notes = {c.id: c.name for c in coco.categories}, defaultdict(list)
    for note in coco.annotations:
        if note.category_id not in names:
            raise FormatError(f"{path}: category {note.category_id} is used, but not listed")
        notes[note.image_id].append(note)

    def box(note: _Annotation, picture: _Picture) -> Box:
        left, top, width, height = note.bbox
        own = Box(names[note.category_id], 1, left, top, left + width, top + height, note.iscrowd)
        return own.scaled(1 / max(picture.width, 1), 1 / max(picture.height, 1))

    return {
        sources.as_text(picture.file_name.replace("\\", "/").rpartition("/")[2]): tuple(
            box(note, picture) for note in notes[picture.id]
        )
        for picture in coco.images
    }
