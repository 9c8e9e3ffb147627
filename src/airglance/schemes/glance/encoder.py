"""The camera's side of `glance`."""

import numpy as np

from airglance.core.errors import FormatError
from airglance.core.files import Array, Arrays
from airglance.core.linear import product
from airglance.core.photos import Pixels
from airglance.core.work import cores
from airglance.features import keypoints
from airglance.features.backbone import Backbone
from airglance.features.frames import centred, middle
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


class Codec:
    """The fitted tables, which the camera and the server share."""

    def __init__(self, model: Arrays) -> None:
        if int(model["version"]) != wire.VERSION:
            raise FormatError(f"glance version {model['version']} needs a newer Airglance")
        self._mean = model["mean"]
        self._projection = model["projection"]
        self.quantiser = Quantiser(model)
        self.vocabulary = keypoints.Vocabulary(model["vocabulary"])

    def embed(self, descriptors: Array, weights: list[float]) -> Array:
        """Merge several looks at one thing into a unit vector."""
        looks = unit(product(descriptors - self._mean, self._projection))
        return unit(np.array(weights, np.float32) @ looks)


class GlanceEncoder:
    """Finds the subject, looks at it up to three times, and lists its keypoints."""

    def __init__(self, model: Arrays, backbone: bytes) -> None:
        self._codec = Codec(model)
        self._backbone = Backbone(backbone, cores())
        self._finder = SubjectFinder(self._backbone, model["likeness"])

    def encode(self, picture: Pixels, max_bytes: int, *, framed: bool) -> bytes:
        """Return the first `max_bytes` of the picture's one message."""
        whole = see(self._backbone, picture)
        subjects = [whole] if framed else self._finder.candidates(whole)
        centres = [self._finder.aim(subject) for subject in subjects]
        # A second subject has used up the time of the closest look, and a box leaves it nothing.
        close = CLOSE_LOOKS[:1] if framed or len(subjects) > 1 else CLOSE_LOOKS
        closer = (middle(subjects[0].picture, share, centres[0]) for share, _ in close)
        looks = [subjects[0], *(see(self._backbone, part) for part in closer)]
        weights = [WHOLE_WEIGHT, *(weight for _, weight in close)]
        stages = [self._stages(looks, weights), *(self._stages([s], [1.0]) for s in subjects[1:])]
        message = wire.write_stages(stages)
        if max_bytes > len(message):
            pictures = (centred(s.picture, c) for s, c in zip(subjects, centres, strict=True))
            message += wire.write_keypoints([self._keypoints(picture) for picture in pictures])
        return message[:max_bytes]

    def _stages(self, looks: list[Sight], weights: list[float]) -> bytes:
        descriptors = np.stack([look.descriptor for look in looks])
        return self._codec.quantiser.encode(self._codec.embed(descriptors, weights))

    def _keypoints(self, picture: Pixels) -> tuple[Array, Array]:
        found = keypoints.detect(picture, _KEYPOINT_SIDE_PX, KEYPOINTS, KEYPOINT_SIGMA, wire.REACH)
        return found.poses, self._codec.vocabulary.nearest(found.descriptors, 1)[0][:, 0]
