"""Two of the offloading paper's baselines: DenoiseNet (Remez et al.) and MIMO-UNet (Cho et al.)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from airglance.training.pictures.layers import conv, silent

_LAYERS, _LINEAR_LAYERS = 20, 2
_LUMA = (0.299, 0.587, 0.114)


class DenoiseNet(nn.Module):
    """Every layer gives one channel of the correction. Only luma is corrected: chroma stays."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(conv(width - 1 if n else 1, width) for n in range(_LAYERS))
        for layer in self.layers:
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
            nn.init.zeros_(layer.bias)
            nn.init.zeros_(layer.weight[0])
        self.register_buffer("luma", torch.tensor(_LUMA).view(1, 3, 1, 1))

    def forward(self, noisy: Tensor) -> list[Tensor]:
        """Return the picture. A change in luma alone is the same change in red, green and blue."""
        x, correction = functional.conv2d(noisy, self.luma) - 0.5, 0
        for number, layer in enumerate(self.layers):
            own, x = layer(x).split([1, layer.out_channels - 1], dim=1)
            correction = correction + own
            x = x.relu() if number < _LAYERS - _LINEAR_LAYERS else x
        return [noisy + correction / _LAYERS**0.5]


class _Blocks(nn.Module):
    def __init__(self, width: int, count: int) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(
            nn.Sequential(_active(width, width), conv(width, width)) for _ in range(count)
        )

    def forward(self, x: Tensor) -> Tensor:
        for block in self.blocks:
            x = x + block(x)
        return x


class _Shallow(nn.Module):
    """SCM, and the attention that joins its features to those from the level above."""

    def __init__(self, width: int) -> None:
        super().__init__()
        quarter, half = width // 4, width // 2
        self.layers = nn.Sequential(
            _active(3, quarter),
            _active(quarter, half, 1),
            _active(half, half),
            _active(half, width - 3, 1),
        )
        self.mix, self.merge = conv(width, width, 1), conv(width, width)
        self.down = _active(half, width, stride=2)

    def forward(self, picture: Tensor, above: Tensor) -> Tensor:
        own, x = self.mix(torch.cat([picture, self.layers(picture)], dim=1)), self.down(above)
        return x + self.merge(x * own)


class MimoUnet(nn.Module):
    """A U-Net that takes and gives the picture at three sizes. Published: `width=32`."""

    def __init__(self, width: int) -> None:
        super().__init__()
        widths, count = (width, 2 * width, 4 * width), max(width // 4 if width >= 32 else 2, 1)
        self.first = _active(3, width)
        self.shallow = nn.ModuleList(_Shallow(each) for each in widths[1:])
        self.encoders, self.decoders = (
            nn.ModuleList(_Blocks(each, count) for each in widths) for _ in range(2)
        )
        self.fusions = nn.ModuleList(
            nn.Sequential(_active(sum(widths), each, 1), conv(each, each)) for each in widths[:2]
        )
        self.ups = nn.ModuleList(nn.ConvTranspose2d(2 * w, w, 4, 2, 1) for w in widths[:2])
        self.joins = nn.ModuleList(_active(2 * each, each, 1) for each in widths[:2])
        self.outputs = nn.ModuleList(silent(conv(each, 3)) for each in widths)

    def forward(self, noisy: Tensor) -> list[Tensor]:
        """Return the picture at a quarter, a half and the whole of its side."""
        sizes = [noisy, functional.avg_pool2d(noisy, 2), functional.avg_pool2d(noisy, 4)]
        maps = [self.encoders[0](self.first(noisy - 0.5))]
        for level in (1, 2):
            maps.append(self.encoders[level](self.shallow[level - 1](sizes[level] - 0.5, maps[-1])))
        x, pictures = maps[2], []
        for level in (2, 1, 0):
            if level < 2:
                alike = [
                    functional.interpolate(own, scale_factor=2.0 ** (n - level))
                    for n, own in enumerate(maps)
                ]
                fused = self.fusions[level](torch.cat(alike, dim=1))
                x = self.joins[level](torch.cat([self.ups[level](x).relu(), fused], dim=1))
            x = self.decoders[level](x)
            pictures.append(sizes[level] + self.outputs[level](x))
        return pictures


def _active(before: int, after: int, side: int = 3, stride: int = 1) -> nn.Module:
    return nn.Sequential(conv(before, after, side, stride), nn.ReLU(inplace=True))
