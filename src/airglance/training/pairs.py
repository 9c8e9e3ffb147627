"""A researcher's own torch encoder and decoder as a scheme of `compare`, with no export."""

import hashlib
from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import nn

from airglance.core.errors import MessageError
from airglance.core.files import Array, Arrays
from airglance.core.photos import Pixels
from airglance.core.settings import Settings
from airglance.core.symbols import at_unit_power
from airglance.features.frames import resized
from airglance.features.pooling import unit
from airglance.schemes import registry
from airglance.schemes.learned.analog import JsccEncoder, Transmitter
from airglance.schemes.learned.matcher import DecodingMatcher
from airglance.schemes.learned.schemes import OnFeatures


def register_pair(
    name: str,
    encoder: nn.Module,
    decoder: nn.Module,
    *,
    symbols: int,
    picture_px: tuple[int, int] | None = None,
) -> None:
    """Add a trained pair under `name`. Each takes and gives a batch.

    The encoder takes feature vectors of unit length; or, with `picture_px` as height and width, RGB
    pictures from 0 to 1. It gives twice `symbols` reals, which are sent at unit power. The decoder
    takes those reals as they arrive, and gives features. The gallery goes through both, noiseless.
    """
    pair = _Pair(name, nn.Identity() if picture_px else encoder.eval(), decoder.eval(), symbols)
    digest = hashlib.sha256(repr((encoder, decoder, picture_px)).encode())
    for value in (*encoder.state_dict().values(), *decoder.state_dict().values()):
        digest.update(value.cpu().numpy().tobytes())

    def look(picture: Pixels, size_px: tuple[int, int]) -> Array:
        pixels = resized(picture, *size_px[::-1]).transpose(2, 0, 1) / np.float32(255)
        return unit(pair.run(encoder.eval(), pixels))

    class Scheme(OnFeatures):
        def __init__(self, options: str, backbone: Callable[[], bytes]) -> None:
            Settings.parse(options.removeprefix(self.options))
            self.backbone, self.symbols = b"" if picture_px else backbone(), symbols
            self.least_symbols = symbols
            if picture_px:
                self.measures, self.describe_vector = self.options, None  # type: ignore[assignment]

        options = f"weights={digest.hexdigest()[:16]}"

        def describe(self, picture: Pixels, others: Sequence[Pixels], rng: Generator) -> Arrays:
            if picture_px:
                return {"plain": look(picture, picture_px)[None]}
            return super().describe(picture, others, rng)

        def fit(self, *examples: object) -> Arrays:
            return {}

        def matcher(self, model: Arrays) -> DecodingMatcher:
            return DecodingMatcher(pair, coded_gallery=True)

    class Encoder(JsccEncoder):
        def __init__(self, model: Arrays, backbone: bytes) -> None:
            super().__init__(model, backbone)
            self.measures = Scheme.options if picture_px else self.measures

        def code_of(self, model: Arrays) -> Transmitter:
            return pair

        def measure(self, picture: Pixels, *, framed: bool) -> Arrays:
            if picture_px:
                return {"vector": look(picture, picture_px)}
            return super().measure(picture, framed=framed)

    registry.register(name, Scheme, Encoder)


class _Pair:
    def __init__(self, name: str, encoder: nn.Module, decoder: nn.Module, symbols: int) -> None:
        self._name, self._encoder, self._decoder, self.symbols = name, encoder, decoder, symbols

    def write(self, vector: Array) -> Array:
        values = self.run(self._encoder, vector)
        if values.dtype.kind != "f" or len(values) != 2 * self.symbols:
            raise MessageError(
                f"the encoder of {self._name} gave {len(values)} values of {values.dtype}, "
                f"and {self.symbols} symbols are {2 * self.symbols} reals"
            )
        return at_unit_power(values)

    def read(self, symbols: Array) -> Array:
        return np.asarray(self.run(self._decoder, symbols.astype(np.complex64).view(np.float32)))

    def beside(self, vector: Array) -> Array:
        return vector

    @torch.no_grad()
    def run(self, module: nn.Module, values: Array) -> Array:
        """Run a module on one example, on the device that holds it."""
        batch = torch.tensor(values[None], device=next(module.parameters(), torch.ones(0)).device)
        try:
            return np.asarray(module(batch).flatten().cpu().numpy())
        except RuntimeError as error:
            cause = " ".join(str(error).split())
            side = f"the {'decoder' if module is self._decoder else 'encoder'} of {self._name}"
            raise MessageError(f"{side} fails on {tuple(batch.shape)}: {cause}") from error
