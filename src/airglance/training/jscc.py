"""The paper's joint source and channel codes (III-D), and its strategies for training them."""

from functools import cached_property, partial
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from airglance.core.files import Array, prefixed
from airglance.core.work import Progress
from airglance.schemes.learned.settings import AutoencoderSettings, JsccSettings
from airglance.training.backbone import Classifier
from airglance.training.channels import CHANNELS
from airglance.training.examples import NETWORK_PACE, Identities, Source, levelled
from airglance.training.loop import Plan, Stage

# Layers in the encoder and in the decoder (table II).
_DESIGNS = {"a": (3, 3), "b": (3, 2), "c": (3, 4), "d": (2, 3), "e": (4, 3)}
_PAPER = {
    "T2": Plan.of_the_paper(200, 0.1, 150),
    "T3": Plan.of_the_paper(40, 0.001, 30),
    "FC": Plan.of_the_paper(50, 0.01, 30),
}
_FC = Plan.on_features(15, 256, 3e-3)
# Undoing an unknown phase takes the decoder longer to learn.
_FROZEN = {
    "awgn": {
        "T2": Plan.on_features(30, 256, 1e-2, decay=0.3),
        "T3": Plan.on_features(10, 256, 3e-3, decay=0.5),
        "FC": _FC,
    },
    "fading": {
        "T2": Plan.on_features(60, 256, 1e-2),
        "T3": Plan.on_features(15, 256, 2e-3),
        "FC": _FC,
    },
}
_END_TO_END = {
    "T2": Plan.on_features(150, 256, 1e-2, decay=0.3),
    "T3": Plan(10, 32, 1e-3),
    "FC": Plan(16, 32, 1e-3),
}


class Jscc:
    """`jscc-ae`; or `jscc-fc`, which has one layer and no decoder."""

    def __init__(
        self, settings: JsccSettings, source: Source, identities: Identities, progress: Progress
    ) -> None:
        self._settings, self._source, self._identities = settings, source, identities
        self._progress, self._channel = progress, CHANNELS[settings.channel](settings.snr_db)
        width, reals = source.width, 2 * settings.symbols
        if isinstance(settings, AutoencoderSettings):
            before, after = _DESIGNS[settings.design]
            self._encoder = _layers([width, *[reals] * before], settings.activation)
            self._decoder = _layers([*[reals] * after, width], settings.activation)
        else:
            self._encoder, self._decoder = nn.Sequential(nn.Linear(width, reals)), nn.Sequential()
        self._classifier = Classifier(width if len(self._decoder) else reals, identities.count)

    def stages(self) -> list[Stage]:
        """Return the steps that follow T1."""
        settings = self._settings
        plans = _FROZEN[settings.channel] | (_END_TO_END if settings.network else {})
        plans = _PAPER if settings.preset == "paper" else plans
        own: dict[nn.Module, float] = {self._encoder: 1, self._decoder: 1}
        whole = own | {self._classifier: 1} | dict.fromkeys(self._source.parts, NETWORK_PACE)
        if not isinstance(settings, AutoencoderSettings):
            return [Stage("FC", plans["FC"], whole, self._joint)]
        joint = partial(self._joint, with_l1=settings.strategy == "t13l1")
        stages = (
            Stage("T2", plans["T2"], own, self._rebuilt),
            Stage("T3", plans["T3"], whole, joint),
        )
        digits = settings.strategy.removesuffix("l1")
        return [stage for stage in stages if stage.name[1] in digits]

    def arrays(self) -> dict[str, Array]:
        """Return the code, with batch norms folded into their layers."""
        arrays = prefixed("encoder", _plain(self._encoder))
        if len(self._decoder):
            # The decoder's outputs span few directions. In a basis of those, a search is as exact
            # and several times faster.
            decoder, last = _plain(self._decoder), len(self._decoder) // 3
            names = f"{last}.weight", f"{last}.bias"
            basis, rest = np.linalg.qr(np.vstack([decoder[name] for name in names]).T)
            decoder |= zip(names, (rest.T[:-1], rest.T[-1]), strict=True)
            arrays |= prefixed("decoder", decoder) | {"basis": basis}
        return arrays

    @cached_property
    def _features(self) -> Tensor:
        return levelled(self._source.table(self._progress))

    def _across(self, features: Tensor) -> Tensor:
        received: Tensor = self._decoder(self._channel(self._encoder(features)))
        return received

    def _rebuilt(self, rows: Tensor, done: float) -> Tensor:
        return functional.l1_loss(self._across(self._features[rows]), self._features[rows])

    def _joint(self, rows: Tensor, done: float, *, with_l1: bool = False) -> Tensor:
        features = levelled(self._source(rows))
        received = self._across(features)
        loss = self._classifier.loss(received, self._identities.of(rows))
        return loss + functional.l1_loss(received, features) if with_l1 else loss


def _layers(widths: list[int], activation: str) -> nn.Sequential:
    """Every layer but the last is followed by a batch norm and the activation."""
    layers = nn.Sequential(nn.Linear(widths[0], widths[1]))
    for before, after in pairwise(widths[1:]):
        bend = nn.PReLU() if activation == "prelu" else nn.LeakyReLU()
        layers.extend([nn.BatchNorm1d(before), bend, nn.Linear(before, after)])
    return layers


@torch.no_grad()
def _plain(layers: nn.Sequential) -> dict[str, Array]:
    arrays: dict[str, Array] = {}
    modules = list(layers)
    for number, linear in enumerate(modules[::3]):
        assert isinstance(linear, nn.Linear)
        slope = torch.ones(1)
        if following := modules[3 * number + 1 : 3 * number + 3]:
            assert isinstance(following[0], nn.BatchNorm1d)
            linear = nn.utils.fuse_linear_bn_eval(linear, following[0])
            slope = -following[1](-torch.ones(1))
        parts = {"weight": linear.weight.T, "bias": linear.bias, "slope": slope}
        arrays |= {f"{number}.{name}": value.detach().numpy() for name, value in parts.items()}
    return arrays
