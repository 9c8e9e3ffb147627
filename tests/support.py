"""Photos and a tiny backbone for the tests."""

from functools import cache
from importlib import resources
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image, ImageDraw

from airglance.core import photos

GOLDEN = Path(__file__).parent / "golden"
TINY = {"scheme": "glance:views=2,dimensions=16", "backbone": GOLDEN / "tiny.onnx"}


def shared(part):
    path = Path(__file__).parents[2] / "shared" / part
    if not path.exists():
        pytest.skip(f"needs ../shared/{part}, which is not distributed with the project")
    return path


@cache
def sample(name):
    return photos.load(resources.files("skimage").joinpath("data", name).read_bytes())


def poster(number, side=256):
    """Return a picture of coloured shapes, the same for the same number."""
    rng = np.random.default_rng(number)
    colours = [tuple(colour) for colour in rng.integers(256, size=(5, 3)).tolist()]
    image = Image.new("RGB", (side, side), colours[0])
    pen = ImageDraw.Draw(image)
    for _ in range(160):
        corners = rng.uniform(0, side, 2) + rng.normal(0, side / 16, (3, 2))
        pen.polygon(corners.ravel().tolist(), colours[rng.integers(5)])
    return image


def retaken(image, degrees=12):
    """Return the picture turned, nearer, and at another resolution."""
    turned = image.rotate(degrees, Image.Resampling.BICUBIC)
    margin = image.width // 14
    return turned.crop((margin, margin, image.width - margin, image.height - margin)).resize(
        (300, 300)
    )


def posters(folder, numbers):
    folder.mkdir(parents=True, exist_ok=True)
    for number in numbers:
        poster(number).save(folder / f"p{number}.png")
    return folder


def graph(nodes, constants, shape, side=64):
    """Return an ONNX model from `x` to `y`."""
    value = onnx.helper.make_tensor_value_info
    body = onnx.helper.make_graph(
        nodes,
        "tiny",
        [value("x", onnx.TensorProto.FLOAT, [1, 3, side, side])],
        [value("y", onnx.TensorProto.FLOAT, shape)],
        [onnx.numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    opsets = [onnx.helper.make_opsetid("", 18)]
    return onnx.helper.make_model(body, opset_imports=opsets, ir_version=9).SerializeToString()
