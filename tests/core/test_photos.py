import csv
import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image
from support import sample, shared

from airglance.core import photos
from airglance.core.errors import PhotoError, SettingsError


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def test_every_way_to_give_a_photo_gives_the_same_pixels(tmp_path):
    pixels = sample("coffee.png")
    path = tmp_path / "p.png"
    Image.fromarray(pixels).save(path)
    for photo in (path, str(path), path.read_bytes(), Image.open(path), pixels):
        assert np.array_equal(photos.load(photo), pixels)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_turns_agree_with_opencv(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = saved(Image.fromarray(sample("coffee.png")), "JPEG", exif=exif)
    upright = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)[..., ::-1]
    for photo in (data, Image.open(io.BytesIO(data))):
        assert np.abs(photos.load(photo).astype(int) - upright).mean() < 0.5


def test_the_callers_image_is_left_alone():
    exif = Image.Exif()
    exif[0x0112] = 6
    image = Image.open(io.BytesIO(saved(Image.new("RGB", (40, 20)), "JPEG", exif=exif)))
    assert photos.load(image).shape == (40, 20, 3)
    assert image.size == (40, 20)


def test_sixteen_bit_grey_is_scaled_and_not_clipped():
    grey = sample("camera.png")[..., 0]
    data = saved(Image.fromarray(grey.astype(np.uint16) * 257), "PNG")
    assert np.array_equal(photos.load(data)[..., 1], grey)


def test_what_is_transparent_is_white():
    rgba = np.zeros((4, 4, 4), np.uint8)
    rgba[0] = (10, 20, 30, 255)
    pixels = photos.load(saved(Image.fromarray(rgba), "PNG"))
    assert pixels[0, 0].tolist() == [10, 20, 30]
    assert pixels[1:].min() == 255


def test_every_image_form_loads_upright_and_as_opencv_reads_it():
    folder, compared = shared("data/image-forms"), 0
    with (folder / "MANIFEST.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        path = folder / row["file"]
        width, height = int(row["upright_width"]), int(row["upright_height"])
        pixels, factor = photos.load(path), -(-max(width, height) // photos.WORKING_SIDE_PX)
        assert pixels.shape == (-(-height // factor), -(-width // factor), 3), path
        opaque = not Image.open(path).has_transparency_data
        if opaque and path.parent.name not in ("heic", "avif"):
            theirs = cv2.imread(str(path))[..., ::-1]
            if path.name == "hopper_orientation_6.webp":  # OpenCV skips a WebP file's EXIF.
                theirs = np.rot90(theirs, -1)
            theirs = cv2.resize(theirs, pixels.shape[1::-1], interpolation=cv2.INTER_AREA)
            assert np.abs(pixels.astype(int) - theirs).mean() < 2, path
            compared += 1
    assert compared > 45


def test_a_box_is_in_upright_pixels_and_may_overhang():
    pixels = sample("coffee.png")
    assert np.array_equal(photos.load(pixels, (-5, 10, 100, 9999)), pixels[10:, :100])


@pytest.mark.parametrize("box", [(0, 0, 1), (50, 0, 10, 40), (0.1, 0.1, 0.9, 0.9), "abcd"])
def test_a_bad_box_is_refused(box):
    with pytest.raises(SettingsError, match="left, top, right, bottom"):
        photos.load(sample("coffee.png"), box)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [12_000, 60_000])
def test_a_huge_image_is_refused_from_its_header(side):
    data = bytearray(saved(Image.new("L", (8, 8)), "PNG"))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(PhotoError, match="128 megapixels"):
        photos.load(data)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP"])
def test_a_cut_file_is_named(tmp_path, kind):
    data = saved(Image.fromarray(sample("coffee.png")[:96, :96]), kind)
    (tmp_path / "cut").write_bytes(data[: len(data) * 2 // 3])
    with pytest.raises(PhotoError, match=r"cut: (broken|not a) photo"):
        photos.load(tmp_path / "cut")


@pytest.mark.parametrize(
    ("photo", "cause"),
    [
        (b"", "not a photo"),
        ("nowhere.jpg", "nowhere.jpg: No such file"),
        (np.zeros((8, 8, 3)), "uint8"),
        (np.zeros((3, 8, 8), np.uint8), "height x width x 3"),
        (None, "not NoneType"),
    ],
)
def test_what_is_no_photo_is_refused(photo, cause):
    with pytest.raises(PhotoError, match=cause):
        photos.load(photo)
