"""A segmenter on MobileNetV2 (Sandler et al.), under the names of its published weights."""

from typing import Self

import torch
from safetensors import SafetensorError
from safetensors.torch import load, load_file
from torch import Tensor, nn
from torch.nn import functional

from airglance.core.errors import FormatError
from airglance.core.hub import Weights

IMAGENET = Weights(
    "timm/mobilenetv2_100.ra_in1k",
    "5afa12513b048c79b9147a5d210e9bdc50035481",
    "55ea4fb3a96010b933710ebf44fc965b070d5cd054d3f35e44f2d1320b4a714e",
)
MULTIPLE_PX = 16

# Each stage's channels, blocks, stride and dilation. The last two keep a sixteenth of the side.
_STAGES = (
    *((16, 1, 1, 1), (24, 2, 2, 1), (32, 3, 2, 1), (64, 4, 2, 1)),
    *((96, 3, 1, 1), (160, 3, 1, 2), (320, 1, 1, 2)),
)
# The stages down to an eighth of the side stay as ImageNet left them: half of the time.
_FIXED_STAGES = 3
_HEAD, _DETAIL = 160, 48


class _Block(nn.Module):
    def __init__(self, before: int, after: int, stride: int, dilation: int) -> None:
        super().__init__()
        first = after < before
        wide = before if first else 6 * before
        layers = {
            "conv_pw": nn.Conv2d(before, wide, 1, bias=False),
            "conv_dw": nn.Conv2d(wide, wide, 3, stride, dilation, dilation, wide, bias=False),
            "conv_pwl": nn.Conv2d(wide, after, 1, bias=False),
        }
        if first:
            layers = {"conv_dw": layers["conv_dw"], "conv_pw": layers["conv_pwl"]}
        for number, (name, layer) in enumerate(layers.items(), 1):
            self.add_module(name, layer)
            self.add_module(f"bn{number}", nn.BatchNorm2d(layer.out_channels))
            if number < len(layers):
                self.add_module(f"act{number}", nn.ReLU6(inplace=True))
        self._adds = before == after

    def forward(self, x: Tensor) -> Tensor:
        y = x
        for layer in self.children():
            y = layer(y)
        return x + y if self._adds else y


class _Trunk(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv_stem, self.bn1 = nn.Conv2d(3, 32, 3, 2, 1, bias=False), nn.BatchNorm2d(32)
        self.blocks, before, spread = nn.Sequential(), 32, 1
        for after, count, stride, dilation in _STAGES:
            stage = nn.Sequential(_Block(before, after, stride, spread))
            self.blocks.append(
                stage.extend(_Block(after, after, 1, dilation) for _ in range(count - 1))
            )
            before, spread = after, dilation
        self._fixed = (self.conv_stem, self.bn1, *self.blocks[:_FIXED_STAGES])
        for layer in self._fixed:
            layer.requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for layer in self._fixed:
            layer.eval()
        return self

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x = functional.relu6(self.bn1(self.conv_stem(x)), inplace=True)
        for number, stage in enumerate(self.blocks, 1):
            x = stage(x)
            if number == _FIXED_STAGES:
                fine = x
        return fine, x


class _Head(nn.Module):
    """Near, far and whole-picture context, and then the finer map's edges."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        deep, fine = _STAGES[-1][0], _STAGES[_FIXED_STAGES - 1][0]
        self.near = _unit(deep, _HEAD, 1)
        self.far = nn.Sequential(_unit(_HEAD, _HEAD, 3, 4, _HEAD), _unit(_HEAD, _HEAD, 1))
        self.whole = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(deep, _HEAD, 1))
        self.mix = nn.Sequential(_unit(_HEAD, _HEAD, 1), nn.Dropout2d(0.1))
        self.coarse = nn.Conv2d(_HEAD, classes + _DETAIL, 1)
        self.fine = nn.Conv2d(fine, _DETAIL, 1)
        self.edges = nn.Sequential(_unit(_DETAIL, _DETAIL, 3), nn.Conv2d(_DETAIL, classes, 1))

    def forward(self, fine: Tensor, deep: Tensor) -> Tensor:
        near = self.near(deep)
        coarse = self.coarse(self.mix(near + self.far(near) + self.whole(deep)))
        coarse = functional.interpolate(coarse, scale_factor=2, mode="bilinear")
        detail = torch.relu(coarse[:, -_DETAIL:] + self.fine(fine))
        return coarse[:, :-_DETAIL] + self.edges(detail)


class Segmenter(nn.Module):
    """Normalised pictures to each class's score, at an eighth of the side."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.trunk, self.head = _Trunk(), _Head(classes)
        self.to(memory_format=torch.channels_last)

    def forward(self, pictures: Tensor) -> Tensor:
        """Return pictures x classes x rows x columns."""
        return self.head(*self.trunk(pictures))

    def start_from_imagenet(self, given: bytes) -> None:
        """Load the trunk from the `given` safetensors file, or else from the published one."""
        then = "give that file as --backbone"
        try:
            weights = load(given) if given else load_file(IMAGENET.download(then))
            self.trunk.load_state_dict({name: weights[name] for name in self.trunk.state_dict()})
        except (SafetensorError, KeyError, RuntimeError):
            raise FormatError(
                f"a segmenter starts from weights laid out as those of {IMAGENET.repository}"
            ) from None


def _unit(before: int, after: int, side: int, dilation: int = 1, groups: int = 1) -> nn.Module:
    layer = nn.Conv2d(before, after, side, 1, side // 2 * dilation, dilation, groups, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(after), nn.ReLU(inplace=True))
