"""Reading photos. The gallery and the camera share this one rule: upright, 8-bit RGB, on white."""

import io
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pillow_heif
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from airglance.core.errors import PhotoError, SettingsError

pillow_heif.register_heif_opener()

Pixels: TypeAlias = NDArray[np.uint8]
"""Height x width x RGB."""
Photo: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview | Image.Image | Pixels
Box: TypeAlias = Sequence[float]
"""Left, top, right and bottom, in pixels of the upright photo."""

MAX_PIXELS = 128_000_000
WORKING_SIDE_PX = 1280
LEAST_JPEG_BYTES = 640
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF", "PPM")
SUFFIXES = frozenset(
    suffix
    for suffix, name in Image.registered_extensions().items()
    if name in FORMATS or name == "MPO"
)

# A JPEG past this size is decoded at a fraction of its resolution, to bound time and memory.
_DRAFT_PIXELS = 20_000_000
_ROUGH_QUALITY = 30


def load(photo: Photo, box: Box | None = None, side_px: int = WORKING_SIDE_PX) -> Pixels:
    """Return the photo, or the `box` of it, with no side over `side_px`."""
    name = name_of(photo)
    try:
        if isinstance(photo, Image.Image):
            return _pixels(photo, box, side_px, name, ours=False)
        if isinstance(photo, np.ndarray):
            return _pixels(_from_array(photo), box, side_px, name, ours=True)
        source: Path | io.BytesIO
        if isinstance(photo, bytes | bytearray | memoryview):
            source = io.BytesIO(photo)
        elif isinstance(photo, str | os.PathLike):
            source = Path(photo)
        else:
            raise PhotoError(
                f"a photo is a path, a file's bytes, a Pillow image or an RGB array, "
                f"not {type(photo).__name__}"
            )
        with Image.open(source, formats=FORMATS) as image:
            return _pixels(image, box, side_px, name, ours=True)
    except (PhotoError, SettingsError):
        raise
    except Image.DecompressionBombError:
        raise _too_large(name) from None
    except UnidentifiedImageError:
        raise PhotoError(f"{name}: not a photo in a known format ({', '.join(FORMATS)})") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        reason = getattr(error, "strerror", None) or f"broken photo ({str(error).strip()})"
        raise PhotoError(f"{name}: {reason}") from error


def is_jpeg(data: bytes) -> bool:
    """Say whether these bytes start as a JPEG file does."""
    return data.startswith(b"\xff\xd8\xff")


def name_of(photo: Photo) -> str:
    """Say which photo this is, for a message."""
    return os.fspath(photo) if isinstance(photo, str | os.PathLike) else "the photo"


def to_jpeg(pixels: Pixels, long_side_px: int, quality: int, *, optimize: bool = False) -> bytes:
    """Compress, shrinking first if a side is over `long_side_px`."""
    image = Image.fromarray(pixels)
    image.thumbnail((long_side_px, long_side_px), Image.Resampling.LANCZOS)
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality, optimize=optimize)
    return file.getvalue()


def to_jpeg_within(pixels: Pixels, max_bytes: int) -> bytes:
    """Return the largest rough JPEG that takes `max_bytes` at most."""
    for side_px in (round(640 * 0.9**step) for step in range(32)):
        if len(file := to_jpeg(pixels, side_px, _ROUGH_QUALITY, optimize=True)) <= max_bytes:
            return file
    raise SettingsError(f"a JPEG needs {LEAST_JPEG_BYTES} bytes or so, not {max_bytes}")


def _too_large(name: str) -> PhotoError:
    return PhotoError(f"{name}: over the limit of {MAX_PIXELS // 10**6} megapixels")


def _from_array(array: Pixels) -> Image.Image:
    if array.dtype != np.uint8 or array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)):
        raise PhotoError(
            f"an array photo is uint8, height x width x 3 (RGB), not {array.dtype} {array.shape}"
        )
    return Image.fromarray(array)


def _pixels(image: Image.Image, box: Box | None, side_px: int, name: str, *, ours: bool) -> Pixels:
    """Normalise `image`; only one that is `ours` may be changed in place."""
    area = image.width * image.height
    if area > MAX_PIXELS:
        raise _too_large(name)
    if area == 0:
        raise PhotoError(f"{name}: has no pixels")
    if ours:
        if area > _DRAFT_PIXELS and box is None:
            image.draft(None, (side_px, side_px))
        ImageOps.exif_transpose(image, in_place=True)
    else:
        image = ImageOps.exif_transpose(image)
    if box is not None:
        image = image.crop(_inside(box, *image.size))
    image = _rgb(image, name)
    return np.asarray(image.reduce(math.ceil(max(image.size) / side_px)))


def _inside(box: Box, width: int, height: int) -> tuple[int, int, int, int]:
    """Clip `box` to the photo: detectors' boxes often overhang it."""
    try:
        left, top, right, bottom = (round(float(edge)) for edge in box)
    except (TypeError, ValueError, OverflowError):
        raise SettingsError(f"box is four numbers, left, top, right, bottom, not {box!r}") from None
    left, top, right, bottom = max(left, 0), max(top, 0), min(right, width), min(bottom, height)
    if right - left < 2 or bottom - top < 2:
        raise SettingsError(
            f"box {tuple(box)} holds nothing of the {width}x{height} photo: "
            "give left, top, right, bottom in pixels"
        )
    return left, top, right, bottom


def _rgb(image: Image.Image, name: str) -> Image.Image:
    if image.mode == "F":
        raise PhotoError(f"{name}: floating-point pixels have no set range; save it as 8 or 16-bit")
    if image.mode.startswith("I"):
        # Pillow clips 16-bit grey at 255 where it should scale it.
        deep = np.asarray(image)
        grey = (np.clip(deep, 0, 65535) >> 8).astype(np.uint8)
        if "transparency" in image.info:
            grey[deep == image.info["transparency"]] = 255
        image = Image.fromarray(grey)
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
