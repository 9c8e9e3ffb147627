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
ONLY_THE_CAMERAS_LIBRARIES = """
import sys
ALLOWED = {"airglance", "numpy", "PIL", "pillow_heif", "_pillow_heif", "cv2", "onnxruntime"}
class OnlyTheCamerasLibraries:
    def find_spec(self, name, path, target=None):
        if name.partition(".")[0] not in ALLOWED | sys.stdlib_module_names:
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, OnlyTheCamerasLibraries())
"""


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


def spams_tree(groups, size):
    """Return a root over heaps of `size` as SPAMS wants it, and our atoms in its order."""
    from scipy.sparse import csc_matrix

    def below(first, node):
        if node < size:
            yield first + node, first + (node - 1) // 2 if node else 0
            yield from below(first, 2 * node + 1)
            yield from below(first, 2 * node + 2)

    pairs = [(0, None), *(pair for group in range(groups) for pair in below(1 + group * size, 0))]
    places = {atom: place for place, (atom, _) in enumerate(pairs)}
    children = np.zeros((len(pairs), len(pairs)), bool)
    for atom, parent in pairs[1:]:
        children[places[atom], places[parent]] = True
    tree = {
        "eta_g": np.ones(len(pairs)),
        "groups": csc_matrix(children),
        "own_variables": np.arange(len(pairs), dtype=np.int32),
        "N_own_variables": np.ones(len(pairs), np.int32),
    }
    return tree, np.array(list(places))


def tree_penalty(code, size):
    """Return the sum of the norms of every node's subtree."""
    squares = code[1:].reshape(-1, size) ** 2
    for node in range(size - 1, 0, -1):
        squares[:, (node - 1) // 2] += squares[:, node]
    return np.linalg.norm(code) + np.sqrt(squares).sum()


def identities(path, *, width=48, people=40, each=8, spread=0.7):
    """Write features of made-up people, who vary most in a few directions that tell nothing."""
    rng, arrays = np.random.default_rng(0), {}
    scales = spread * np.where(np.arange(width) < 4, 4, 1)
    centres = rng.normal(size=(2, people, width))
    for part, group, count in (("train", 0, each), ("gallery", 1, each), ("query", 1, 5)):
        ids = np.repeat(np.arange(people), count)
        arrays[part] = centres[group, ids] + scales * rng.normal(size=(len(ids), width))
        arrays[f"{part}_id"] = ids + people * group
        arrays[f"{part}_camera"] = rng.integers(3, size=len(ids))
    np.savez(path, **arrays)
    return path


def retaken_posters(folder, numbers, times=3):
    for number in numbers:
        (folder / f"p{number}").mkdir(parents=True)
        for n in range(times):
            retaken(poster(number), 4 * n).resize((96, 96)).save(folder / f"p{number}" / f"{n}.png")
    return folder
