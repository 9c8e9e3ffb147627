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
from airglance.core.tables import text_of
from airglance.index import sources
from airglance.offload.classes import VOID
from airglance.offload.findings import Box, Findings, Kind, mask_at
from airglance.study.offloading import outputs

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

    def mask_values(self) -> Array | None:
        """Return each pixel's class, at the mask's own size."""
        if self.mask is None:
            return None
        try:
            with Image.open(self.mask) as image:
                if image.mode not in ("P", "L", "1"):
                    raise PhotoError(
                        f"{self.mask}: a mask holds class numbers, as a palette or 8-bit grey PNG"
                    )
                return np.asarray(image).astype(np.uint8)
        except (OSError, Image.DecompressionBombError) as error:
            raise PhotoError(f"{self.mask}: broken mask ({error})") from error

    def mask_for(self, shape: Sequence[int]) -> Array | None:
        """Return each pixel's class, at the size of a picture of `shape`."""
        if (values := self.mask_values()) is None:
            return None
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


def find(given: PathLike, wanted: Kind = None) -> list[Labelled]:
    """Return one photo, or those of a folder, with any `wanted` labels. See docs/offload.md."""
    top = Path(given).absolute()
    home, below, masks = _layout(top)
    paths = _files(below if top == home else top)
    # What earlier runs wrote within the folder is no photo of it.
    paths = [path for path in paths if not outputs.holds(path, top)] or paths
    stems = [_stem(path, below) for path in paths]
    uses = Counter(stem.casefold() for stem in stems)
    found = [
        Labelled(path, stem if uses[stem.casefold()] == 1 else stem + path.suffix)
        for path, stem in zip(paths, stems, strict=True)
    ]
    if wanted == "masks" and masks:
        files = {_stem(path, masks): path for path in _files(masks)}
        if files.keys().isdisjoint(stems):
            raise FormatError(f"no mask in {masks} has the name of a photo, such as {stems[0]}.png")
        return [replace(f, mask=files.get(stem)) for f, stem in zip(found, stems, strict=True)]
    if wanted == "boxes" and (home / _BOXES).is_file():
        boxes = _boxes(home / _BOXES)
        return [replace(photo, boxes=_of(photo.path, boxes)) for photo in found]
    return found


def check(found: Sequence[Labelled], highest_class: int, classes: Sequence[str]) -> None:
    """Refuse labels that cannot be those of a model with these classes."""
    names = {box.label for photo in found for box in photo.boxes or ()}
    if names and names.isdisjoint(classes):
        raise FormatError(
            f"the detector knows no class of {_BOXES}, such as {min(names)!r}: "
            "name its classes with classes="
        )
    if any(photo.mask for photo in found) and not 0 < highest_class < len(classes):
        raise FormatError(
            f"the masks' highest class is {highest_class}, and the segmenter's are 1 to "
            f"{len(classes) - 1}; {VOID} marks a pixel with no label, not a class"
        )


def highest_class(mask: Array | None) -> int:
    """Return the highest value of a mask that is a class."""
    return 0 if mask is None else int(mask[mask != VOID].max(initial=0))


def _layout(top: Path) -> tuple[Path, Path, Path | None]:
    """Return where labels would lie, the folder of the photos, and that of any masks."""
    folder = top if top.is_dir() else top.parent
    for photos_name, masks_name in _LAYOUTS:
        home = folder.parent if folder.name == photos_name else folder
        masks = home / masks_name if (home / masks_name).is_dir() else None
        within = top == home or folder.name == photos_name
        if within and (home / photos_name).is_dir() and (masks or (home / _BOXES).is_file()):
            return home, home / photos_name, masks
    return folder, folder, None


def _stem(path: Path, below: Path) -> str:
    return sources.as_text(path.relative_to(below).with_suffix("").as_posix())


def _files(folder: Path) -> list[Path]:
    return [source.photo for source in sources.find(folder)[0] if isinstance(source.photo, Path)]


def _of(path: Path, boxes: dict[str, tuple[Box, ...]]) -> tuple[Box, ...] | None:
    """Return the boxes under the longest name that ends the path."""
    endings = (sources.as_text("/".join(path.parts[n:])) for n in range(len(path.parts)))
    return next((boxes[ending] for ending in endings if ending in boxes), None)


def _boxes(path: Path) -> dict[str, tuple[Box, ...]]:
    with text_of(path, "list of boxes") as text:
        try:
            coco = _Coco.model_validate_json(text)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            raise FormatError(f"not in COCO's format: {place} {first['msg']}") from None
    names, notes = {c.id: c.name for c in coco.categories}, defaultdict(list)
    for note in coco.annotations:
        if note.category_id not in names:
            raise FormatError(f"{path}: category {note.category_id} is used, but not listed")
        notes[note.image_id].append(note)

    def box(note: _Annotation, picture: _Picture) -> Box:
        left, top, width, height = note.bbox
        own = Box(names[note.category_id], 1, left, top, left + width, top + height, note.iscrowd)
        return own.scaled(1 / max(picture.width, 1), 1 / max(picture.height, 1))

    listed = {
        sources.as_text(picture.file_name.replace("\\", "/")): tuple(
            box(note, picture) for note in notes[picture.id]
        )
        for picture in coco.images
    }
    # The folders may be those of another machine, where a file's own name is enough.
    uses = Counter(name.rpartition("/")[2] for name in listed)
    bare = {name.rpartition("/")[2]: own for name, own in listed.items()}
    return {name: own for name, own in bare.items() if uses[name] == 1} | listed
