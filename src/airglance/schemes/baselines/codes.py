"""The camera's side of the schemes that send one embedding vector, and their codes."""

import hashlib
from abc import ABC, abstractmethod
from functools import cached_property
from typing import ClassVar

import numpy as np

from airglance.core.errors import MessageError
from airglance.core.files import Array, Arrays, under
from airglance.core.photos import Pixels
from airglance.core.work import cores
from airglance.features.backbone import Backbone
from airglance.features.pooling import unit
from airglance.schemes.contract import TwoSteps
from airglance.schemes.glance.encoder import GlanceEncoder
from airglance.schemes.ranking import standing

_BEAM = 5


class VectorCode(ABC):
    """Turns a unit vector into bytes and back, given the arrays that training made."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays

    @abstractmethod
    def write(self, vector: Array, max_bytes: int) -> bytes:
        """Return at most `max_bytes`."""

    @abstractmethod
    def read(self, message: bytes) -> Array:
        """Return a vector, whose cosine with each of `project`'s is the score."""

    def project(self, vectors: Array, size: int) -> Array:
        """Take the gallery to where a message of `size` bytes is read into."""
        return vectors

    def alike(self, size: int) -> int:
        """Return one size for all those that `project` treats alike."""
        return size

    def facts(self, message: bytes) -> dict[str, float]:
        """Return numbers by name, for a study to average."""
        return {}


class Embedder:
    """Turns a picture into `glance`'s embedding if the model has one, or else the plain one."""

    def __init__(self, model: Arrays, backbone: bytes, threads: int | None = None) -> None:
        self._glance, self._graph = under("glance", model), backbone
        self._threads = threads or cores()
        digest = hashlib.sha256(backbone)
        for name in ("projection", "likeness") if self._glance else ():
            digest.update(self._glance[name].tobytes())
        self.measures = f"embedding {digest.hexdigest()}"

    @cached_property
    def _network(self) -> Backbone | GlanceEncoder:
        if self._glance:
            return GlanceEncoder(self._glance, self._graph, self._threads)
        return Backbone(self._graph, self._threads)

    def embed(self, picture: Pixels, *, framed: bool) -> Array:
        """Return a unit vector."""
        if isinstance(network := self._network, GlanceEncoder):
            return network.subjects(picture, framed=framed)[0].vector
        return unit(network.embed(picture))

    def measure(self, picture: Pixels, *, framed: bool) -> Arrays:
        """Take an encoder's slow step."""
        return {"vector": self.embed(picture, framed=framed)}


class VectorEncoder(Embedder, TwoSteps):
    """Embeds a picture, and writes it in a subclass's `code`."""

    code: ClassVar[type[VectorCode]]

    def __init__(self, model: Arrays, backbone: bytes) -> None:
        super().__init__(model, backbone)
        self._code = self.code(under("code", model))

    def write(self, measured: Arrays, max_bytes: int) -> bytes:
        """Return at most `max_bytes`."""
        return self._code.write(measured["vector"], max_bytes)


def _check_length(message: bytes, lengths: list[int]) -> None:
    if len(message) not in lengths:
        valid = ", ".join(map(str, lengths))
        raise MessageError(f"the message is cut: it has {len(message)} bytes, and not {valid}")


class FaissCode(VectorCode):
    """A code that faiss trained, applied from its plain arrays.

    Each size has a linear map, and then sign bits, a product quantiser or a residual one.
    """

    def __init__(self, arrays: Arrays) -> None:
        super().__init__(arrays)
        self._sizes = arrays["sizes"].tolist()
        self._parts = {n: under(str(n), arrays) for n in self._sizes}

    def write(self, vector: Array, max_bytes: int) -> bytes:
        """Use the largest size that fits."""
        size = max((size for size in self._sizes if size <= max_bytes), default=0)
        if not size:
            return b""
        part, point = self._parts[size], self.project(vector, size)
        if "products" in part:
            gaps = part["products"] - point.reshape(size, 1, -1)
            return bytes(np.einsum("mkd,mkd->mk", gaps, gaps).argmin(axis=1).astype(np.uint8))
        if "stages" not in part:
            return np.packbits(point > 0, bitorder="little").tobytes()
        rests, paths = point[None], np.zeros((1, 0), np.uint8)
        for book, norms in zip(part["stages"], part["norms"], strict=True):
            errors = (rests**2).sum(axis=1)[:, None] + norms - 2 * rests @ book.T
            path, word = np.divmod(np.argpartition(errors, _BEAM, axis=None)[:_BEAM], len(book))
            rests, paths = rests[path] - book[word], np.c_[paths[path], word.astype(np.uint8)]
        return bytes(paths[(rests**2).sum(axis=1).argmin()])

    def read(self, message: bytes) -> Array:
        """Rebuild the mapped vector."""
        _check_length(message, self._sizes)
        part, words = self._parts[len(message)], np.frombuffer(message, np.uint8)
        if "products" in part:
            return np.asarray(part["products"][np.arange(len(words)), words].ravel())
        if "stages" in part:
            return np.asarray(part["stages"][np.arange(len(words)), words].sum(axis=0))
        return np.unpackbits(words, bitorder="little") * np.float32(2) - 1

    def project(self, vectors: Array, size: int) -> Array:
        """Centre, and apply the size's map."""
        return np.asarray((vectors - self.arrays["mean"]) @ self._parts[size]["map"])


class FloatCode(VectorCode):
    """No compression: little-endian float32."""

    def write(self, vector: Array, max_bytes: int) -> bytes:
        """Send all of it or nothing."""
        return vector.astype("<f4").tobytes() if 4 * len(vector) <= max_bytes else b""

    def read(self, message: bytes) -> Array:
        """Refuse what is no unit vector."""
        _check_length(message, [4 * int(self.arrays["dimensions"])])
        vector = np.frombuffer(message, "<f4")
        if not (abs(vector) <= 1.001).all():
            raise MessageError("the message is damaged, or was made with another kit")
        return vector


class LabelCode(VectorCode):
    """The camera holds each photo's vector. It sends the nearest's number, and how sure it is."""

    def __init__(self, arrays: Arrays) -> None:
        super().__init__(arrays)
        self._items = unit(arrays["items"].astype(np.float32))
        self._width = max(((len(self._items) - 1).bit_length() + 7) // 8, 1)

    def write(self, vector: Array, max_bytes: int) -> bytes:
        """Search on board."""
        cosines = self._items @ vector
        sureness = int(np.clip(round(128 + 10 * standing(np.sort(cosines)[::-1])), 0, 255))
        message = int(cosines.argmax()).to_bytes(self._width) + bytes([sureness])
        return message if len(message) <= max_bytes else b""

    def read(self, message: bytes) -> Array:
        """Return the vector that the camera chose."""
        _check_length(message, [self._width + 1])
        return np.asarray(self._items[int.from_bytes(message[:-1]) % len(self._items)])

    def facts(self, message: bytes) -> dict[str, float]:
        """A photo that comes costs each camera its vector and its label's number."""
        return {"downlink_bytes_a_photo": self._items.shape[1] + len(message) - 1}

    @staticmethod
    def evidence(message: bytes) -> float:
        """Return how sure the camera was, in log odds."""
        return (message[-1] - 128) / 10


class FaissEncoder(VectorEncoder):
    """The camera's side of `faiss`."""

    code = FaissCode


class FeaturesEncoder(VectorEncoder):
    """The camera's side of `features`."""

    code = FloatCode


class OnDeviceEncoder(VectorEncoder):
    """The camera's side of `on-device`."""

    code = LabelCode
