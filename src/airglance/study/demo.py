"""The demo: scikit-image's sample photos, asked about from changed viewpoints."""

from dataclasses import dataclass
from importlib import resources
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from airglance.camera.camera import Camera
from airglance.core import photos
from airglance.core.errors import ExistsError
from airglance.core.photos import Pixels
from airglance.core.work import Progress, counted
from airglance.features import views
from airglance.features.backbone import read_backbone
from airglance.index.answers import Answer
from airglance.index.index import Index

SIZES = (4, 10, 50, 240)
_GALLERY = {
    "astronaut": "astronaut.png",
    "cat": "chelsea.png",
    "coffee": "coffee.png",
    "photographer": "camera.png",
    "rocket": "rocket.jpg",
    "motorcycle": "motorcycle_left.png",
    "bricks": "brick.png",
    "galaxies": "hubble_deep_field.jpg",
    "grass": "grass.png",
    "page": "page.png",
    "retina": "retina.jpg",
}
_ASKED = ("astronaut", "cat", "coffee", "photographer", "rocket")
# A second real photo, from another place. The other queries are rendered.
_RETAKEN = {"motorcycle": "motorcycle_right.png"}
_STRANGERS = {"coins": "coins.png", "tissue": "ihc.png"}
_QUERY_SIDE_PX = 480
_TILE_PX, _CAPTION_PX, _GAP_PX = 176, 40, 8


@dataclass(frozen=True)
class Trial:
    """One query, and its answer at each size."""

    query: Path
    truth: str | None
    answers: dict[int, Answer]

    def verdict(self, size: int) -> str:
        """Say what the answer was, and whether it is right."""
        label = self.answers[size].label
        if label == self.truth:
            return f"{label or 'no match'}: right"
        return f"{label}: wrong" if label else "no match: unsure"


def run_demo(folder: Path | None, progress: Progress) -> tuple[Path, list[Trial]]:
    """Fill a new folder with a gallery, queries, an index, a kit and a picture of the outcome."""
    names = (Path("airglance-demo" + (f"-{n}" if n > 1 else "")) for n in count(1))
    folder = folder or next(name for name in names if not name.exists())
    if folder.exists() and any(folder.iterdir()):
        raise ExistsError(f"{folder} is not empty: choose another folder")
    read_backbone(None)  # If it cannot be had, say so before anything is written.
    for label, name in _GALLERY.items():
        _save(_sample(name), folder / "photos" / f"{label}.jpg")
    rng, floor = np.random.default_rng(0), [_sample("gravel.png")]
    posed = {label: _GALLERY[label] for label in _ASKED} | _STRANGERS
    queries = {label: _sample(name) for label, name in _RETAKEN.items()} | {
        label: views.render(_sample(name), floor, number, _QUERY_SIDE_PX, rng)
        for number, (label, name) in enumerate(posed.items())
    }
    trials = []
    with Index.build(folder / "photos", folder / "demo.index", progress=progress) as index:
        index.export_kit(folder / "demo.kit")
        camera = Camera.load(folder / "demo.kit")
        for label, pixels in counted(queries.items(), "Asking", len(queries), progress):
            query = _save(pixels, folder / "queries" / f"{label}.jpg")
            message = camera.encode(query, max(SIZES))
            answers = {size: index.search(message[:size]) for size in SIZES}
            trials.append(Trial(query, label if label in _GALLERY else None, answers))
        _sheet(index, trials).save(folder / "matches.png")
    return folder / "matches.png", trials


def _sample(name: str) -> Pixels:
    return photos.load(resources.files("skimage").joinpath("data", name).read_bytes())


def _save(pixels: Pixels, path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(photos.to_jpeg(pixels, photos.WORKING_SIDE_PX, 92))
    return path


def _sheet(index: Index, trials: list[Trial]) -> Image.Image:
    """Draw a column for each query, and under it the best match at each size."""
    across, down = _TILE_PX + _GAP_PX, _TILE_PX + _CAPTION_PX + _GAP_PX
    size = (across * len(trials) + _GAP_PX, down * (len(SIZES) + 1) + _GAP_PX)
    sheet = Image.new("RGB", size, "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)

    def tile(column: int, row: int, image: Image.Image, caption: str, colour: str) -> None:
        x, y = _GAP_PX + column * across, _GAP_PX + row * down
        sheet.paste(ImageOps.fit(image, (_TILE_PX, _TILE_PX)), (x, y))
        pen.text((x, y + _TILE_PX + 3), caption, colour, font)

    for column, trial in enumerate(trials):
        caption = f"Query: {trial.query.stem}" + ("" if trial.truth else "\n(not in the gallery)")
        tile(column, 0, Image.fromarray(photos.load(trial.query)), caption, "black")
        for row, (size_bytes, answer) in enumerate(trial.answers.items(), 1):
            best = index.picture(answer.matches[0].photo)
            if answer.label is None:
                best = Image.blend(best, Image.new("RGB", best.size, "white"), 0.8)
            colour = "darkgreen" if answer.label == trial.truth else "firebrick"
            caption = (
                f"{size_bytes} B, confidence {answer.confidence:.2f}\n{trial.verdict(size_bytes)}"
            )
            tile(column, row, best, caption, colour)
    return sheet
