"""ResNet-18 and ResNet-50 (He, Zhang, Ren and Sun), under the names of their published weights."""

from typing import NamedTuple, Self

from torch import Tensor, nn
from torch.nn import functional

from airglance.core.hub import Weights

Stride = int | tuple[int, int]


class Design(NamedTuple):
    """The blocks of each stage, and each block's kernel sizes and widening."""

    blocks: tuple[int, ...]
    kernels: tuple[int, ...]
    widening: int
    imagenet: Weights


RESNET18 = Design(
    (2, 2, 2, 2),
    (3, 3),
    1,
    Weights(
        "timm/resnet18.tv_in1k",
        "bbd144b3e5565108aad885f145491d11bc6ce807",
        "694f673df6520a3158624e8a89af086f59923ee4cd7436fe5bc3bc71d295ad81",
    ),
)
RESNET50 = Design(
    (3, 4, 6, 3),
    (1, 3, 1),
    4,
    Weights(
        "timm/resnet50.tv_in1k",
        "78f3ecfdb38e06d9b8397f662e7ab8fee96026fa",
        "5d061a3c593d795bfe682d9b152bafbcf550579873492def3515b46db1189888",
    ),
)


class _Block(nn.Module):
    def __init__(self, design: Design, before: int, width: int, stride: Stride) -> None:
        super().__init__()
        after, self._depth = width * design.widening, len(design.kernels)
        self.downsample: nn.Module = nn.Identity()
        if before != after:
            shortcut = nn.Conv2d(before, after, 1, stride, bias=False)
            self.downsample = nn.Sequential(shortcut, nn.BatchNorm2d(after))
        for n, kernel in enumerate(design.kernels, 1):
            out = after if n == self._depth else width
            step = stride if n == design.kernels.index(3) + 1 else 1
            self.add_module(
                f"conv{n}", nn.Conv2d(before, out, kernel, step, kernel // 2, bias=False)
            )
            self.add_module(f"bn{n}", nn.BatchNorm2d(out))
            before = out

    def forward(self, x: Tensor) -> Tensor:
        y = x
        for n in range(1, self._depth + 1):
            y = self.get_submodule(f"bn{n}")(self.get_submodule(f"conv{n}")(y))
            y = functional.relu(y if n < self._depth else y + self.downsample(x), inplace=True)
        return y


class ResNet(nn.Sequential):
    """A picture to a map of `channels`. It has a stage after the first for each of `strides`."""

    def __init__(self, design: Design, strides: tuple[Stride, ...]) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        self.relu, self.pool = nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)
        self.channels = 64
        for n, (count, stride) in enumerate(zip(design.blocks, (1, *strides), strict=False)):
            stage = nn.Sequential()
            for block in range(count):
                stage.append(_Block(design, self.channels, 64 << n, 1 if block else stride))
                self.channels = design.widening * 64 << n
            self.add_module(f"layer{n + 1}", stage)

    def train(self, mode: bool = True) -> Self:
        """Set the mode, but leave alone the statistics of layers that do not learn."""
        self.training = mode
        for layer in self:
            layer.train(mode and all(value.requires_grad for value in layer.parameters()))
        return self
