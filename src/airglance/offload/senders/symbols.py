"""Senders at a fixed number of channel symbols a pixel, as image-transmission papers draw them."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Annotated, TypeAlias

import numpy as np
from numpy.random import Generator
from pydantic import Field

from airglance.core.codecs import from_av1
from airglance.core.errors import FormatError, SettingsError
from airglance.core.files import Array, existing_file
from airglance.core.photos import Pixels
from airglance.core.settings import one_of
from airglance.core.work import cores
from airglance.features.frames import resized
from airglance.features.runtime import Graph
from airglance.links.channels import Channel
from airglance.links.codes import CODES
from airglance.links.contract import Cost, Link
from airglance.offload.contract import Allowance, Camera, Received, Sender, Stopwatch
from airglance.offload.senders.cutting import Detail
from airglance.offload.senders.fitting import DRAFT_SPEED, fitted, scaled_for

Half: TypeAlias = Callable[[Array], Array]

# The shares of fades that a sender who does not know the gain may give up on.
_OUTAGES = (0.3, 0.1, 0.03, 0.01, 0.003)
# An LDPC code's rate is found at this loss, and then lowered a little to lose next to nothing.
_TRIAL_LOSS, _MARGIN = 0.05, 0.97
_TRIAL_SYMBOLS = 1 << 14
_STRIDE = "; if your coder has a stride, give it as multiple_px="


class Codec(Sender):
    """The whole photo in AV1, as long as the channel code can carry at this SNR.

    The receiver is taken to know the picture's size and length.
    """

    name = "codec"
    code: Annotated[str, one_of(*CODES)] = "ldpc"
    speed: int = Field(default=5, ge=0, le=10)
    """Of the AV1 encoder."""

    @property
    def spec(self) -> str:
        """With the code, which is what tells two apart in a figure."""
        return f"codec:code={self.code}" + f",speed={self.speed}" * (
            "speed" in self.model_fields_set
        )

    def over(self, link: Link) -> Camera:
        """Take `awgn` or `fading`."""
        if not isinstance(link, Channel):
            raise SettingsError(f"codec sends over awgn or fading, not {link.name}: use patches")
        return _CodecCamera(link.changed(code=self.code, error_rate=_TRIAL_LOSS), self.speed)


class _CodecCamera:
    def __init__(self, link: Channel, speed: int) -> None:
        self.link, self._speed = link, speed
        self._sized = lru_cache(64)(lambda symbols: link.changed(symbols=symbols))

    def send(self, photo: Pixels, allowance: Allowance, rng: Generator) -> Received:
        link = self._sized(_symbols(photo, allowance))
        connection, snr = link.connect(rng), 10 ** (link.snr_db / 10)
        if (gain := connection.next_gain) is not None:
            outages_at = {abs(gain) ** 2: 0.0}
        else:
            outages_at = dict(zip(link.power_exceeded(np.array(_OUTAGES)), _OUTAGES, strict=True))
        sizes = {self._bytes(link.symbols, snr * power): own for power, own in outages_at.items()}
        with (encoding := Stopwatch()).running():
            detail = Detail(photo)
            size = _best_size(photo, detail, sizes) if len(sizes) > 1 else min(sizes)
            chosen = _coded(photo, detail, size, self._speed)
        if chosen is None:
            return Received.nothing(Cost(symbols=link.symbols))
        delivery = connection.send(chosen[0])
        if not delivery.reception.complete:
            return replace(Received.nothing(delivery.cost), encode_s=encoding.seconds)
        with (decoding := Stopwatch()).running():
            pixels = from_av1(*chosen)
        return Received(
            pixels, delivery.cost, 0, encode_s=encoding.seconds, decode_s=decoding.seconds
        )

    def _bytes(self, symbols: int, snr: float) -> int:
        if self.link.code != "ldpc":
            return int(self._sized(symbols).coder.largest_at(snr))
        # Photos of like sizes share one trial, on no more symbols than any of them has.
        tried = min(1 << symbols.bit_length() - 1, _TRIAL_SYMBOLS)
        return int(_MARGIN * self._sized(tried).coder.largest_at(snr) * symbols / tried)


class Own(Sender):
    """A researcher's encoder and decoder, as ONNX files or as functions of NumPy arrays.

    The encoder takes 1 x 3 x height x width, from 0 to 1, and gives reals of any shape, two to a
    symbol. They are scaled to unit power. The decoder gets them back, in that shape and noisy.
    """

    name = "own"
    encoder: Path | Half
    decoder: Path | Half
    label: str = "own"
    multiple_px: int = Field(default=1, ge=1, le=512)
    """A photo is mirrored out to a multiple of this, and cut back once it is decoded."""

    @property
    def spec(self) -> str:
        """Its label."""
        return self.label

    def over(self, link: Link) -> Camera:
        """Take any link that carries symbols."""
        return _OwnCamera(link, self.multiple_px, *self._halves)

    @cached_property
    def _halves(self) -> tuple[Half, Half]:
        return _half(self.encoder, "encoder"), _half(self.decoder, "decoder")


class _OwnCamera:
    def __init__(self, link: Link, multiple_px: int, encode: Half, decode: Half) -> None:
        self._multiple_px = multiple_px
        self.link, self._encode, self._decode = link, encode, decode

    def send(self, photo: Pixels, allowance: Allowance, rng: Generator) -> Received:
        height, width = photo.shape[:2]
        margins = [(0, -side % self._multiple_px) for side in (height, width)]
        photo = np.pad(photo, [*margins, (0, 0)], "symmetric")
        planes = photo.transpose(2, 0, 1)[None] / np.float32(255)
        with (encoding := Stopwatch()).running():
            code, most = np.asarray(self._encode(planes)), _symbols(photo, allowance)
        if code.dtype.kind != "f" or code.size % 2 or not np.isfinite(code).all():
            raise FormatError("an encoder gives finite real numbers, two for each symbol")
        if not 0 < (count := code.size // 2) <= most:
            raise SettingsError(
                f"the encoder gives {3 * count / photo.size:.4g} symbols a pixel, and "
                f"{allowance.symbols_a_pixel:g} are allowed{_STRIDE}"
            )
        symbols = np.ascontiguousarray(code, np.float64).reshape(-1).view(complex)
        power = np.mean(abs(symbols) ** 2)
        link = self.link.changed(symbols=count) if isinstance(self.link, Channel) else self.link
        delivery = link.connect(rng).send_symbols(symbols / power**0.5 if power else symbols + 1)
        heard = (delivery.reception.symbols / (delivery.reception.gain or 1)).astype(np.complex64)
        with (decoding := Stopwatch()).running():
            decoded = np.asarray(self._decode(heard.view(np.float32).reshape(code.shape)))
        if decoded.shape != planes.shape or not np.isfinite(decoded).all():
            raise FormatError(
                f"the decoder must give finite {planes.shape}, not {decoded.shape}{_STRIDE}"
            )
        pixels = (255 * decoded[0].transpose(1, 2, 0)).round().clip(0, 255).astype(np.uint8)
        return Received(
            pixels[:height, :width],
            delivery.cost,
            0,
            encode_s=encoding.seconds,
            decode_s=decoding.seconds,
        )


def _half(given: Path | Half, what: str) -> Half:
    if not isinstance(given, Path):
        return given
    graph = Graph(existing_file(given.expanduser(), what), cores(), f"the {what}")
    return lambda values: graph.run(values)[0]


def _symbols(photo: Pixels, allowance: Allowance) -> int:
    if allowance.symbols_a_pixel is None:
        raise SettingsError("codec and own need a number of symbols: give --symbols-a-pixel")
    return max(round(allowance.symbols_a_pixel * photo.size / 3), 1)


def _coded(photo: Pixels, detail: Detail, size: int, speed: int) -> tuple[bytes, int, int] | None:
    """Return the photo in AV1, with the width and height that it was shrunk to."""
    picture = scaled_for(photo, detail, size)[0]
    data = size and fitted(picture, size, speed)
    return (data, picture.shape[1], picture.shape[0]) if data else None


def _best_size(photo: Pixels, detail: Detail, outages: dict[int, float]) -> int:
    """Return the size with the least expected error, as quick drafts show it."""
    best, least, if_lost = 0, np.inf, _error(photo, None)
    for size, outage in sorted(outages.items()):
        if outage * if_lost < least and (draft := _coded(photo, detail, size, DRAFT_SPEED)):
            error = (1 - outage) * _error(photo, from_av1(*draft)) + outage * if_lost
            least, best = min((least, best), (error, size))
    return best


def _error(photo: Pixels, picture: Pixels | None) -> float:
    shown = 128 if picture is None else resized(picture, *photo.shape[1::-1])
    return float(np.mean((photo - np.float32(1) * shown) ** 2))
