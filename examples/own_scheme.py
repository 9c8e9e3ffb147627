"""A scheme and a link of your own.

airglance compare DATA --module examples/own_scheme.py --scheme signs --scheme glance --link pigeon
"""

import numpy as np

from airglance.links import registry
from airglance.links.radios.pipe import Pipe
from airglance.schemes.baselines.codes import VectorCode
from airglance.schemes.baselines.vectors import VectorScheme


class SignBits(VectorCode):
    def write(self, vector, max_bytes):  # On the camera.
        return np.packbits(self.project(vector, max_bytes) > 0).tobytes()

    def read(self, message):  # On the server, which scores it against the projected gallery.
        return 2.0 * np.unpackbits(np.frombuffer(message, np.uint8)) - 1

    def project(self, vectors, size):
        return (vectors - self.arrays["mean"]) @ self.arrays["planes"][:, : 8 * size]


class Signs(VectorScheme):
    code = SignBits

    def train(self, vectors, rng):
        return {"mean": vectors.mean(axis=0), "planes": rng.normal(size=(vectors.shape[1], 2048))}


class Pigeon(Pipe):
    name = "pigeon"
    loss: float = 0.1


Signs.register("signs")
registry.register(Pigeon)
