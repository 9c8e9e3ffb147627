"""Feature encoders: a ResNet with a head, their starting weights, and their ONNX export."""

import base64
from itertools import islice

import onnx
import torch
from safetensors import SafetensorError
from safetensors.torch import load, load_file
from torch import Tensor, nn

from airglance.core.errors import FormatError
from airglance.core.files import Arrays, pack
from airglance.training import export
from airglance.training.resnet import RESNET18, RESNET50, ResNet

# The map is pooled whole, in halves and in quarters, from top to bottom.
_STRIPES = (1, 2, 4)
# The small network's stem and first stage stay as ImageNet left them: a third of the time.
_FIXED_LAYERS = 5


class FeatureEncoder(nn.Module):
    """Normalised pictures to `width` features, which come in `parts` of equal length.

    `paper` is ResNet-50 and a mean. `resnet50` and `small` pool stripes of a finer map.
    `small` is ResNet-18 without its last stage.
    """

    def __init__(self, kind: str) -> None:
        super().__init__()
        self.kind, self.head = kind, nn.Sequential()
        self._design = RESNET18 if kind == "small" else RESNET50
        if kind == "small":
            self.trunk, channels, each = ResNet(RESNET18, (2, (1, 2))), 768, 128
            widen = nn.Conv2d(self.trunk.channels, channels, 1, bias=False)
            self.head.extend([widen, nn.BatchNorm2d(channels), nn.ReLU(inplace=True)])
            for layer in islice(self.trunk, _FIXED_LAYERS):
                layer.requires_grad_(False)
        else:
            self.trunk = ResNet(RESNET50, (2, 2, 2 if kind == "paper" else 1))
            channels, each = self.trunk.channels, 256
        self.parts, self.width = 1, channels
        if kind != "paper":
            self.parts, self.width = sum(_STRIPES), sum(_STRIPES) * each
            self.head.append(_Stripes())
            self.head.append(nn.Conv1d(self.parts * channels, self.width, 1, groups=self.parts))
            self.head.extend([nn.Flatten(), nn.BatchNorm1d(self.width)])
        else:
            self.head.extend([nn.AdaptiveAvgPool2d(1), nn.Flatten()])
        self.to(memory_format=torch.channels_last)

    def forward(self, pictures: Tensor) -> Tensor:
        """Return pictures x `width`."""
        features: Tensor = self.head(self.trunk(pictures))
        return features

    def start_from_imagenet(self, given: bytes | None) -> None:
        """Load the trunk from the `given` safetensors file, or else from the published one."""
        then = "give that file as --backbone"
        try:
            weights = load(given) if given else load_file(self._design.imagenet.download(then))
            self.trunk.load_state_dict({name: weights[name] for name in self.trunk.state_dict()})
        except (SafetensorError, KeyError, RuntimeError):
            raise FormatError(
                f"to start {self.kind} from, give a backbone trained with network={self.kind}, or "
                f"weights laid out as those of {self._design.imagenet.repository}"
            ) from None

    def start_from_graph(self, graph: bytes) -> None:
        """Load what `exported` wrote."""
        saved = {
            tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor))
            for tensor in onnx.load_from_string(graph).graph.initializer
        }
        own = self.state_dict()
        wanted = {name: value.shape for name, value in own.items() if value.ndim}
        if any(name not in saved or saved[name].shape != shape for name, shape in wanted.items()):
            raise FormatError(f"the backbone was not trained with network={self.kind}")
        self.load_state_dict(own | {name: saved[name] for name in wanted})

    def exported(self, size_px: tuple[int, int], identities: Arrays) -> bytes:
        """Return a backbone's graph, with its weights under their own names."""
        notes = {"identities": base64.b64encode(pack(identities)).decode()} if identities else {}
        return export.file_of(export.graph_of(self, torch.zeros(1, 3, *size_px)), notes)


class _Stripes(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        bands = maps.unflatten(2, (_STRIPES[-1], -1))
        highest, mean = bands.amax(dim=(3, 4)), bands.mean(dim=(3, 4))
        pooled = [
            highest.unflatten(2, (n, -1)).amax(dim=3) + mean.unflatten(2, (n, -1)).mean(dim=3)
            for n in _STRIPES
        ]
        return torch.cat(pooled, dim=2).transpose(1, 2).flatten(1)[..., None]
