"""The layers that MPRNet and NR-Net are made of."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_HEAD_WIDTH = 16


def conv(before: int, after: int, side: int = 3, stride: int = 1) -> nn.Conv2d:
    """Return a convolution that is padded to keep the size, but for its stride."""
    return nn.Conv2d(before, after, side, stride, side // 2)


def silent(layer: nn.Conv2d) -> nn.Conv2d:
    """Make a layer give zeros until it has learnt."""
    for values in layer.parameters():
        nn.init.zeros_(values)
    return layer


class ChannelAttention(nn.Module):
    """Two convolutions and CAL (equation 5), with a shortcut around them."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(conv(width, width), nn.LeakyReLU(0.2, True), conv(width, width))
        few = max(width // 4, 1)
        self.gate = nn.Sequential(conv(width, few, 1), nn.ReLU(), conv(few, width, 1), nn.Sigmoid())

    def forward(self, x: Tensor) -> Tensor:
        """Return a map of the same shape."""
        y = self.body(x)
        return x + y * self.gate(y.mean(dim=(2, 3), keepdim=True))


class _Transformer(nn.Module):
    """W-MSA (equation 6) and a perceptron, each normalised after it."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self._heads = next(n for n in range(max(width // _HEAD_WIDTH, 1), 0, -1) if width % n == 0)
        self.asks, self.mixes = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.perceptron = nn.Sequential(
            nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))
        for norm in self.norms:
            nn.init.constant_(norm.weight, 0.02)

    def forward(self, windows: Tensor) -> Tensor:
        shape = -1, windows.shape[1], 3 * self._heads, self.mixes.in_features // self._heads
        parts = self.asks(windows).reshape(shape).transpose(1, 2).split(self._heads, dim=1)
        heard = functional.scaled_dot_product_attention(*parts)
        windows = windows + self.norms[0](self.mixes(heard.transpose(1, 2).flatten(2)))
        return windows + self.norms[1](self.perceptron(windows))


class Swin(nn.Module):
    """The paper's SBL: `depth` transformers within windows of `window` pixels a side."""

    def __init__(self, width: int, window: int, depth: int) -> None:
        super().__init__()
        self._window = window
        self.blocks = nn.Sequential(*(_Transformer(width) for _ in range(depth)))

    def forward(self, x: Tensor) -> Tensor:
        """Return a map of the same shape."""
        side, (count, width, height_px, width_px) = self._window, x.shape
        rows, columns = (height_px + side - 1) // side, (width_px + side - 1) // side
        margins = (0, 0, 0, columns * side - width_px, 0, rows * side - height_px)
        x = functional.pad(x.permute(0, 2, 3, 1), margins)
        x = x.reshape(count, rows, side, columns, side, width).transpose(2, 3)
        x = self.blocks(x.reshape(-1, side * side, width))
        x = x.reshape(count, rows, columns, side, side, width).transpose(2, 3)
        x = x.reshape(count, rows * side, columns * side, width)
        return x[:, :height_px, :width_px].permute(0, 3, 1, 2)


class Supervised(nn.Module):
    """SAM: a stage's picture, and its features weighted by what that picture shows."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.features, self.gate = conv(width, width, 1), conv(3, width, 1)
        self.noise = silent(conv(width, 3))

    def forward(self, x: Tensor, noisy: Tensor) -> tuple[Tensor, Tensor]:
        """Return the features for the next stage, and the picture."""
        picture = noisy + self.noise(x)
        return x + self.features(x) * torch.sigmoid(self.gate(picture)), picture
