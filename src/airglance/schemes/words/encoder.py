"""The camera's side of `tree` and `bow`."""

import zlib
from bisect import bisect_left, bisect_right

import numpy as np

from airglance.core.files import Array, Arrays
from airglance.core.photos import Pixels
from airglance.schemes.contract import TwoSteps
from airglance.schemes.words.vocabulary import Vocabulary, query_features
from airglance.schemes.words.wire import Wire


class SiftEncoder(TwoSteps):
    """An encoder whose slow step is to find the SIFT features."""

    measures = "sift"

    def measure(self, picture: Pixels, *, framed: bool) -> Arrays:
        """Find the features."""
        return {"sift": query_features(picture)}


class TreeEncoder(SiftEncoder):
    """Sends its features under the largest nested tree that fits, or else fewer of them."""

    def __init__(self, model: Arrays, backbone: bytes = b"") -> None:
        self.vocabulary = Vocabulary(model)
        self.wire = Wire(model, self.vocabulary)
        self._most, self._feature_bits = int(model["features"]), float(model["feature_bits"])
        self._random = bool(model["random"])

    def write(self, measured: Arrays, max_bytes: int) -> bytes:
        """Return at most `max_bytes`."""
        features, vocabulary = measured["sift"][: self._most], self.vocabulary
        if self._random:
            features = np.random.default_rng(zlib.crc32(features.tobytes())).permutation(features)
        # No feature takes under a bit, unless the tree is pruned to almost nothing.
        nodes = vocabulary.quantise(features[: 8 * max_bytes if self._feature_bits else None])
        count, last = len(nodes), vocabulary.trees - 1
        if self._feature_bits:
            count = min(max(int(8 * (max_bytes - 2) / self._feature_bits), 1), count)

        def choice(step: int) -> tuple[int, Array]:
            """Add `count` features under the smallest tree, grow the tree, then add the rest."""
            tree = min(max(step - count + 1, 0), last)
            return tree, vocabulary.within(nodes[: step + 1 - tree], tree)

        steps = range(len(nodes) + last if count else 0)
        low, high = (
            bisect_left(steps, size, key=lambda step: self.wire.guess_bytes(*choice(step)))
            for size in (0.97 * max_bytes, 1.05 * max_bytes + 1)
        )
        written: dict[int, bytes] = {}

        def length(step: int) -> int:
            written[step] = self.wire.write(*choice(step))
            return len(written[step])

        # The guess narrows the search. Only real bytes decide.
        for start, end in ((max(low - 1, 0), min(high + 1, len(steps))), (0, max(low - 1, 0))):
            if (after := bisect_right(steps, max_bytes, start, end, key=length)) > start:
                return written[after - 1]
        return b""
