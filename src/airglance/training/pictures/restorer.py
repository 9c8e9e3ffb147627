"""Training a restorer."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from airglance.offload.recipes import STEPS_AN_EPOCH, RestorerRecipe
from airglance.training import export
from airglance.training.checkpoint import Losses
from airglance.training.loop import Plan, Stage, Trainer, device
from airglance.training.pictures import losses, staged
from airglance.training.pictures.errors import Pairs
from airglance.training.pictures.plain import DenoiseNet, MimoUnet
from airglance.training.pictures.soft import Soft

# A longer run stays longer near its highest rate, and would diverge there.
_STEPS_AT_FULL_RATE = 3200


class _Kind(NamedTuple):
    build: Callable[[int], nn.Module]
    loss: Callable[[list[Tensor], Tensor], Tensor]
    width: int
    rate: float


KINDS = {
    "soft": _Kind(Soft, losses.root_squared, 32, 3e-3),
    "denoisenet": _Kind(DenoiseNet, losses.squared, 24, 1e-3),
    "mimo-unet": _Kind(MimoUnet, losses.with_spectrum, 16, 3e-3),
    "mprnet": _Kind(partial(staged.Staged, staged.MPRNET), losses.charbonnier, 16, 1.5e-3),
    "nr-net-v1": _Kind(partial(staged.Staged, staged.NR_NET_V1), losses.charbonnier, 16, 3e-3),
    "nr-net-v2": _Kind(partial(staged.Staged, staged.NR_NET_V2), losses.charbonnier, 16, 3e-3),
    "nr-net-v3": _Kind(partial(staged.Staged, staged.NR_NET_V2), losses.with_ssim, 16, 3e-3),
    "nr-net-v4": _Kind(partial(staged.Staged, staged.NR_NET_V4), losses.charbonnier, 16, 3e-3),
}


class _Last(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, received: Tensor) -> Tensor:
        return self.network(received)[-1]


def train(recipe: RestorerRecipe, pairs: Pairs, trainer: Trainer) -> tuple[bytes, Losses]:
    """Return the ONNX file and the losses."""
    torch.manual_seed(trainer.seed)
    kind, reads_soft = KINDS[recipe.network], recipe.network == "soft"
    network = kind.build(recipe.width or kind.width).to(memory_format=torch.channels_last)

    def loss(rows: Tensor, done: float) -> Tensor:
        clean, noisy, soft = (part.to(device()) for part in pairs.draw(len(rows)))
        return kind.loss(network(soft if reads_soft else noisy), clean)

    epochs = -(-recipe.steps // STEPS_AN_EPOCH)
    rate = recipe.learning_rate or kind.rate * min(_STEPS_AT_FULL_RATE / recipe.steps, 1) ** 0.5
    plan = Plan(epochs, recipe.batch, rate, decay=0.01, clip=0.2)
    # Most of a softmax's values vanish, and a CPU is many times slower on the tiniest numbers.
    torch.set_flush_denormal(True)
    try:
        stage = Stage(recipe.network, plan, {network: 1}, loss)
        curves = trainer.run([stage], recipe.steps // epochs * recipe.batch)
    finally:
        torch.set_flush_denormal(False)
    example = torch.zeros(1, 3, 48, 80, *([8] if reads_soft else []))
    graph = export.graph_for_any_size(_Last(network), example)
    return export.file_of(export.halved(graph), {"network": recipe.network}), curves
