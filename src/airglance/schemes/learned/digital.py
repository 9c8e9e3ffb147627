"""The camera's side of `digital`: a linear map, rounding, and an arithmetic coder."""

from bisect import bisect_right
from itertools import accumulate, pairwise

import numpy as np

from airglance.core.coding import ArithmeticDecoder, ArithmeticEncoder
from airglance.core.errors import MessageError
from airglance.core.files import Array, Arrays, under
from airglance.schemes.baselines.codes import VectorCode, VectorEncoder
from airglance.schemes.learned.layers import levelled

REACH = 255
"""Values are clipped to this, each way."""
# A cosine does not see the scale, so values are shrunk until they fit, and no byte says how far.
_SHRINKS = 0.96 ** np.arange(80)[:, None]
_FAINTEST = 0.501


class DigitalCode(VectorCode):
    """It has a rung for each lambda. A message's length says which one wrote it."""

    def __init__(self, arrays: Arrays) -> None:
        super().__init__(arrays)
        self._rungs = [under(str(number), arrays) for number in range(len(arrays["mean_bits"]))]
        self._tables = [[0, *accumulate(rung["counts"].tolist())] for rung in self._rungs]
        self._bits = [np.log2(rung["counts"].sum() / rung["counts"]) for rung in self._rungs]
        # A rung takes over midway between its mean size and the last one's.
        sizes = np.ceil(arrays["mean_bits"] / 8).astype(int).tolist()
        self._shortest = [1, *((low + high + 1) // 2 for low, high in pairwise(sizes))]

    def write(self, vector: Array, max_bytes: int) -> bytes:
        """Return at most `max_bytes`; none if not even one value that is not zero fits."""
        rung = self._rung(max_bytes)
        latent = self.project(vector, max_bytes)
        # One that would round to nothing at all is enlarged.
        latent = latent * max(_FAINTEST / (abs(latent).max() + 1e-12), 1)
        values = np.clip(np.round(_SHRINKS * latent), -REACH, REACH)
        steps = values[values.any(axis=1)].astype(int) + REACH
        for row in steps[self._bits[rung][steps].sum(axis=1) <= 8 * max_bytes]:
            if len(message := self._coded(row.tolist(), rung)) <= max_bytes:
                return message
        return b""

    def read(self, message: bytes) -> Array:
        """Return the integers that were sent."""
        rung, decoder = self._rung(len(message)), ArithmeticDecoder(message)
        read = [decoder.get(self._tables[rung]) for _ in self._rungs[rung]["bias"]]
        steps = [step for step in read if step is not None]
        if len(steps) < len(read) or self._coded(steps, rung) != message:
            raise MessageError("the message is cut or damaged, or was made with another kit")
        return np.array([step - REACH for step in steps])

    def project(self, vectors: Array, size: int) -> Array:
        """Apply the map of the size's rung, with no rounding."""
        rung = self._rungs[self._rung(size)]
        return np.asarray(levelled(vectors, len(rung["weight"])) @ rung["weight"] + rung["bias"])

    def alike(self, size: int) -> int:
        """Return the shortest message of the size's rung."""
        return self._shortest[self._rung(size)]

    def facts(self, message: bytes) -> dict[str, float]:
        """Return the message's information under the entropy model."""
        steps = self.read(message) + REACH
        return {"entropy_bits": float(self._bits[self._rung(len(message))][steps].sum())}

    def _rung(self, size: int) -> int:
        return max(bisect_right(self._shortest, size) - 1, 0)

    def _coded(self, steps: list[int], rung: int) -> bytes:
        encoder = ArithmeticEncoder()
        for step in steps:
            encoder.put(step, self._tables[rung])
        return encoder.finish().ljust(self._shortest[rung], b"\0")


class DigitalEncoder(VectorEncoder):
    """The camera's side of `digital`."""

    code = DigitalCode
