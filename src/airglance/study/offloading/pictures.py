"""The pictures, masks and boxes that a study writes, and the overlays of its report."""

import io
import json
from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageDraw

from airglance.core.photos import Pixels, to_jpeg
from airglance.features.frames import resized
from airglance.offload.findings import Findings, mask_at
from airglance.study.asking import Row
from airglance.study.charts import file_names

_SHOWN_PX, _TINT = 224, 0.5
_COLOURS = (255 * colormaps["hsv"](np.arange(256) * 0.618 % 1)[:, :3]).astype(np.uint8)
_COLOURS[0] = 0


def folder_names(columns: Sequence[Row]) -> list[str]:
    """Name each column's folder by what sets it apart from the others."""
    units = {"snr_db": "{:g}dB", "doppler_hz": "{:g}Hz", "sender": "{}", "restorer": "{}"}
    varied = [key for key in units if len({column[key] for column in columns}) > 1] or ["sender"]
    return file_names("_".join(units[k].format(own[k]) for k in varied) for own in columns)


def files(picture: Pixels, found: Findings) -> dict[str, bytes]:
    """Return the picture's file, with one of its mask or boxes, by the ends of their names."""
    made = {".png": _png(Image.fromarray(picture), compress_level=1)}
    if found.mask is not None:
        mask = Image.fromarray(found.mask)
        mask.putpalette(_COLOURS.tobytes())
        made[".mask.png"] = _png(mask)
    if found.boxes is not None:
        boxes = [{k: v for k, v in box._asdict().items() if k != "crowd"} for box in found.boxes]
        made[".boxes.json"] = json.dumps(boxes).encode()
    return made


def _png(image: Image.Image, **options: int) -> bytes:
    image.save(file := io.BytesIO(), "PNG", **options)
    return file.getvalue()


def thumbnail(picture: Pixels, found: Findings | None, like: Pixels) -> bytes:
    """Return a small JPEG of the picture, in the shape of `like`, with what was found drawn on."""
    found = found or Findings(())
    scale = _SHOWN_PX / max(like.shape[:2])
    small = resized(picture, round(like.shape[1] * scale), round(like.shape[0] * scale))
    if found.mask is not None:
        mask = mask_at(found.mask, *small.shape[1::-1])
        tinted = (1 - _TINT) * small + _TINT * _COLOURS[mask]
        small = np.where(mask[..., None] > 0, tinted, small).astype(np.uint8)
    image = Image.fromarray(small)
    pen = ImageDraw.Draw(image)
    for box in found.sure_boxes:
        colour = tuple(_COLOURS[found.classes.index(box.label) % 255 + 1].tolist())
        left, top, right, bottom = (edge * scale for edge in box[2:6])
        pen.rectangle((left, top, max(right, left), max(bottom, top)), outline=colour, width=2)
        pen.text((left + 3, top + 1), box.label, "white", stroke_width=1, stroke_fill="black")
    return to_jpeg(np.asarray(image), _SHOWN_PX, 85)
