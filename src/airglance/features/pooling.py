"""Pooling one look into a descriptor that favours the middle of the picture.

Deep tokens say what kind of thing is there. The spread of shallower ones, and colour, tell two
things of one kind apart.
"""

import numpy as np

from airglance.core.files import Array
from airglance.core.linear import product
from airglance.core.photos import Pixels
from airglance.features.backbone import Look
from airglance.features.frames import bell, square

_COLOUR_LEVELS = 5
_COLOUR_SIDE_PX = 48


def pool(look: Look, picture: Pixels) -> list[tuple[Array, float]]:
    """Return the descriptor's blocks, each with how much it should count."""
    blocks = [(_mean(grid, 0.35), 1.0) for grid in look.grids[-2:]]
    blocks += [(_spread(grid, 0.5), 1.0) for grid in look.grids[:-1][-3:]]
    if look.summary.size:
        blocks.append((look.summary, 0.6))
    return [*blocks, (colours(picture), 0.5)]


def descriptor(look: Look, picture: Pixels) -> Array:
    """Return the blocks, joined."""
    return np.concatenate([block for block, _ in pool(look, picture)], dtype=np.float32)


def colours(picture: Pixels) -> Array:
    """Return the root of a soft RGB histogram, with the colour of the light taken out."""
    rgb = square(picture, _COLOUR_SIDE_PX).reshape(-1, 3) / 255 + 0.02
    light = np.mean(rgb**6, axis=0) ** (1 / 6)
    place = np.clip(rgb / (1.3 * light) * _COLOUR_LEVELS - 0.5, 0, _COLOUR_LEVELS - 1)
    red, green, blue = np.maximum(1 - np.abs(place.T[..., None] - np.arange(_COLOUR_LEVELS)), 0)
    red *= bell(_COLOUR_SIDE_PX, _COLOUR_SIDE_PX, 0.45).reshape(-1, 1)
    counts = product(red.T, (green[:, :, None] * blue[:, None]).reshape(len(rgb), -1))
    return np.sqrt(counts.ravel())


def unit(vectors: Array) -> Array:
    """Scale the last axis to length one; zero stays zero."""
    scaled: Array = vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12)
    return scaled


def _mean(grid: Array, sigma: float) -> Array:
    mean: Array = np.einsum("yx,yxc->c", bell(len(grid), grid.shape[1], sigma), grid)
    return mean


def _spread(grid: Array, sigma: float) -> Array:
    return np.sqrt(_mean((grid - _mean(grid, sigma)) ** 2, sigma))
