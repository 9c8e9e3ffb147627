"""The camera's side of `glance`."""

from typing import NamedTuple

import numpy as np

from airglance.core.errors import FormatError
from airglance.core.files import Array, Arrays
from airglance.core.linear import product
from airglance.core.photos import Pixels
from airglance.core.symbols import at_unit_power
from airglance.core.work import cores
from airglance.features import keypoints
from airglance.features.backbone import Backbone
from airglance.features.frames import WHOLE, Region, centred, middle
from airglance.features.pooling import unit
from airglance.features.subject import Sight, SubjectFinder, see
from airglance.schemes.glance import wire
from airglance.schemes.glance.quantiser import Quantiser

# Each look's weight in the embedding, and for the closer ones their share of the picture's side.
WHOLE_WEIGHT = 0.9
CLOSE_LOOKS = ((0.62, 1.0), (0.45, 0.75))
KEYPOINT_SIGMA = 0.23
_KEYPOINT_SIDE_PX = 300
KEYPOINTS = 280
# Symbols' amplitudes go as this power of their directions' variances, to even them out a little.
_EVENING = -0.25


class Codec:
    """The fitted tables, which the camera and the server share."""

    def __init__(self, model: Arrays) -> None:
        if int(model["version"]) != wire.VERSION:
            raise FormatError(f"glance version {model['version']} needs a newer Airglance")
        self._mean = model["mean"]
        self._projection = model["projection"]
        self.amplitudes = model["errors"][0] ** _EVENING
        self.quantiser = Quantiser(model)
        self.vocabulary = keypoints.Vocabulary(model["vocabulary"])

    def embed(self, descriptors: Array, weights: list[float]) -> Array:
        """Merge several looks at one thing into a unit vector."""
        looks = unit(product(descriptors - self._mean, self._projection))
        return unit(np.array(weights, np.float32) @ looks)

    def symbols(self, vectors: Array, count: int) -> Array:
        """Pair the directions, most telling first, into `count` symbols. Then they come again."""
        order = np.arange(2 * count) % len(self.amplitudes)
        return at_unit_power(vectors[..., order] * self.amplitudes[order])

    def as_item(self, description: Arrays) -> Array:
        """Return a gallery photo's vector: the mean of its looks and views."""
        return self.embed(description["descriptors"], [1.0] * len(description["descriptors"]))

    def as_query(self, description: Arrays) -> Array:
        """Return the vector that a camera would make of a gallery photo."""
        looks = description["descriptors"][:2]
        return self.embed(looks, [WHOLE_WEIGHT, CLOSE_LOOKS[0][1]][: len(looks)])


class Subject(NamedTuple):
    """What the camera takes a picture to be of."""

    picture: Pixels
    centre: tuple[float, float]
    vector: Array
    region: Region = WHOLE


class GlanceEncoder:
    """Finds the subject, looks at it up to three times, and lists its keypoints."""

    stops_early = True

    def __init__(self, model: Arrays, backbone: bytes, threads: int | None = None) -> None:
        self._codec = Codec(model)
        self._backbone = Backbone(backbone, threads or cores())
        self._finder = SubjectFinder(self._backbone, model["likeness"])

    def encode(self, picture: Pixels, max_bytes: int, *, framed: bool) -> bytes:
        """Return the first `max_bytes` of the picture's one message."""
        subjects = self.subjects(picture, framed=framed)
        message = wire.write_stages([self._codec.quantiser.encode(s.vector) for s in subjects])
        if max_bytes > len(message):
            pictures = (centred(subject.picture, subject.centre) for subject in subjects)
            message += wire.write_keypoints([self._keypoints(picture) for picture in pictures])
        return message[:max_bytes]

    def measure(self, picture: Pixels, *, framed: bool) -> Arrays:
        """Embed the likeliest subject."""
        return {"vector": self.subjects(picture, framed=framed)[0].vector}

    def write_symbols(self, measured: Arrays, count: int) -> Array:
        """Return the first `count` symbols of the picture's one message, at unit power."""
        return self._codec.symbols(measured["vector"], count)

    def subjects(self, picture: Pixels, *, framed: bool) -> list[Subject]:
        """Return the subject, and a less likely one if there is any."""
        if self._backbone.knows_identities:
            vector = self._codec.embed(unit(self._backbone.embed(picture))[None], [1.0])
            return [Subject(picture, (0.5, 0.5), vector)]
        whole = see(self._backbone, picture)
        sights = [whole] if framed else self._finder.candidates(whole)
        centres = [self._finder.aim(sight) for sight in sights]
        # A second subject has used up the time of the closest look, and a box leaves it nothing.
        close = CLOSE_LOOKS[:1] if framed or len(sights) > 1 else CLOSE_LOOKS
        closer = (middle(sights[0].picture, share, centres[0]) for share, _ in close)
        looks = [sights[0], *(see(self._backbone, part) for part in closer)]
        weights = [WHOLE_WEIGHT, *(weight for _, weight in close)]
        vectors = [self._vector(looks, weights), *(self._vector([s], [1.0]) for s in sights[1:])]
        return [
            Subject(sight.picture, centre, vector, sight.region)
            for sight, centre, vector in zip(sights, centres, vectors, strict=True)
        ]

    def frames(self, picture: Pixels) -> list[Array]:
        """Return each subject's centre and mean side, as x and y in fractions of the picture."""
        frames = []
        for subject in self.subjects(picture, framed=False):
            corner, far = np.reshape(subject.region, (2, 2))
            size = np.array(subject.picture.shape[1::-1])
            own = np.stack([subject.centre, size.prod() ** 0.5 / size]) * (far - corner)
            frames.append(own + np.stack([corner, (0, 0)]))
        return frames

    def _vector(self, looks: list[Sight], weights: list[float]) -> Array:
        return self._codec.embed(np.stack([look.descriptor for look in looks]), weights)

    def _keypoints(self, picture: Pixels) -> tuple[Array, Array]:
        found = keypoints.detect(picture, _KEYPOINT_SIDE_PX, KEYPOINTS, KEYPOINT_SIGMA, wire.REACH)
        return found.poses, self._codec.vocabulary.nearest(found.descriptors, 1)[0][:, 0]
