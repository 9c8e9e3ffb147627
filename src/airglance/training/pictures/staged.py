"""MPRNet (Zamir et al.) and the offloading paper's NR-Net, which swaps some of its parts.

Both restore in three stages: the picture's quarters, its halves, and the whole.
"""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from airglance.training.pictures.layers import ChannelAttention, Supervised, Swin, conv, silent

_LEVELS = 3


class Design(NamedTuple):
    """A row of the paper's table I."""

    swin_encoder: bool = False
    """SBL and PML in the encoders, and SBL in CSFF."""
    swin_decoder: bool = False
    """SBL and PUL in the decoders."""
    window: int = 7
    depth: int = 1

    def block(self, width: int, swin: bool) -> nn.Module:
        """Return what works on one level."""
        if swin:
            return Swin(width, self.window, self.depth)
        return nn.Sequential(ChannelAttention(width), ChannelAttention(width))


MPRNET = Design()
NR_NET_V1 = Design(True)
NR_NET_V2 = Design(True, True)
NR_NET_V4 = Design(True, True, 11, 2)


def _down(before: int, after: int, merges: bool) -> nn.Module:
    if merges:
        return nn.Conv2d(before, after, 2, 2)
    return nn.Sequential(nn.AvgPool2d(2), conv(before, after, 1))


def _up(before: int, after: int, unfolds: bool = False, factor: int = 2) -> nn.Module:
    if unfolds:
        return nn.Sequential(conv(before, 4 * after, 1), nn.PixelShuffle(2))
    return nn.Sequential(conv(before, after, 1), nn.Upsample(scale_factor=factor, mode="bilinear"))


class _Encoder(nn.Module):
    def __init__(self, design: Design, widths: list[int], fuses: bool) -> None:
        super().__init__()
        swin = design.swin_encoder
        self.blocks = nn.ModuleList(design.block(width, swin) for width in widths)
        self.downs = nn.ModuleList(_down(*pair, merges=swin) for pair in pairwise(widths))
        self.fusions = nn.ModuleList(
            nn.Sequential(conv(2 * width, width, 1), *([design.block(width, True)] if swin else []))
            for width in (widths if fuses else ())
        )

    def forward(self, x: Tensor, earlier: list[Tensor]) -> list[Tensor]:
        maps = []
        for level, block in enumerate(self.blocks):
            x = block(self.downs[level - 1](x) if level else x)
            if earlier:
                x = x + self.fusions[level](earlier[level])
            maps.append(x)
        return maps


class _Decoder(nn.Module):
    def __init__(self, design: Design, widths: list[int]) -> None:
        super().__init__()
        swin = design.swin_decoder
        self.blocks = nn.ModuleList(design.block(width, swin) for width in widths)
        self.ups = nn.ModuleList(_up(widths[n + 1], widths[n], swin) for n in range(_LEVELS - 1))
        self.skips = nn.ModuleList(ChannelAttention(width) for width in widths[:-1])

    def forward(self, encoded: list[Tensor]) -> list[Tensor]:
        maps = [self.blocks[-1](encoded[-1])]
        for level in reversed(range(_LEVELS - 1)):
            x = self.ups[level](maps[0]) + self.skips[level](encoded[level])
            maps.insert(0, self.blocks[level](x))
        return maps


class Staged(nn.Module):
    """`width` channels at full size, and more at each smaller one. MPRNet's published is 80."""

    def __init__(self, design: Design, width: int) -> None:
        super().__init__()
        widths = [width * (level + 1) for level in range(_LEVELS)]
        self.shallow = nn.ModuleList(
            nn.Sequential(conv(3, width), ChannelAttention(width)) for _ in range(3)
        )
        self.encoders = nn.ModuleList(_Encoder(design, widths, fuses) for fuses in (False, True))
        self.decoders = nn.ModuleList(_Decoder(design, widths) for _ in range(2))
        self.supervised = nn.ModuleList(Supervised(width) for _ in range(2))
        self.joins = nn.ModuleList(conv(2 * width, width, 1) for _ in range(2))
        self.full_size = nn.ModuleList(
            nn.Sequential(*(ChannelAttention(width) for _ in range(max(width // 10, 1))))
            for _ in widths
        )
        self.fusions = nn.ModuleList(
            _up(2 * own, width, factor=1 << level) if level else conv(2 * own, width, 1)
            for level, own in enumerate(widths)
        )
        self.last = silent(conv(width, 3))

    def forward(self, noisy: Tensor) -> list[Tensor]:
        """Return each stage's picture. Parts go through a stage together, as a larger batch."""
        halves = _parted(noisy, 2)
        quarters = _parted(halves, 3)
        encoded = [_joined(x, 3) for x in self.encoders[0](self.shallow[0](quarters - 0.5), [])]
        decoded = self.decoders[0](encoded)
        carried, first = self.supervised[0](decoded[0], halves)

        x = self.joins[0](torch.cat([self.shallow[1](halves - 0.5), carried], dim=1))
        encoded = [_joined(x, 2) for x in self.encoders[1](x, _paired(encoded, decoded))]
        decoded = self.decoders[1](encoded)
        carried, second = self.supervised[1](decoded[0], noisy)

        x = self.joins[1](torch.cat([self.shallow[2](noisy - 0.5), carried], dim=1))
        parts = zip(self.full_size, self.fusions, _paired(encoded, decoded), strict=True)
        for block, fusion, earlier in parts:
            x = block(x) + fusion(earlier)
        return [_joined(first, 2), second, noisy + self.last(x)]


def _parted(x: Tensor, axis: int) -> Tensor:
    return torch.cat(x.chunk(2, dim=axis))


def _joined(x: Tensor, axis: int) -> Tensor:
    return torch.cat(x.chunk(2), dim=axis)


def _paired(encoded: list[Tensor], decoded: list[Tensor]) -> list[Tensor]:
    return [torch.cat(pair, dim=1) for pair in zip(encoded, decoded, strict=True)]
