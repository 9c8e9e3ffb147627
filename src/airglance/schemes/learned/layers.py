"""Fully connected layers, run in NumPy."""

import numpy as np

from airglance.core.errors import FormatError
from airglance.core.files import Array, Arrays, under


class Layers:
    """Layer `n` has `n.weight`, `n.bias`, and the `n.slope` of its outputs below zero."""

    def __init__(self, arrays: Arrays) -> None:
        self.layers = [under(str(number), arrays) for number in range(len(arrays) // 3)]

    def __call__(self, values: Array) -> Array:
        """Run them all. With no layers, the values come back as they are."""
        for layer in self.layers:
            values = values @ layer["weight"] + layer["bias"]
            values = np.where(values < 0, layer["slope"] * values, values)
        return values


def levelled(vectors: Array, width: int) -> Array:
    """Scale unit vectors to a mean square of one. A model takes those of one `width` only."""
    if vectors.shape[-1] != width:
        raise FormatError(
            f"the model was trained on features of length {width}, and these have "
            f"{vectors.shape[-1]}: train it on this data, or give the backbone that it was made for"
        )
    return np.asarray(vectors * width**0.5)
