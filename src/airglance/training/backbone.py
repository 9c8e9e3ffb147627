"""Training a feature encoder on identities: the paper's step T1, and a quicker recipe."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from airglance.core.work import Progress
from airglance.schemes.glance import prior
from airglance.schemes.glance.description import describe_vector
from airglance.schemes.glance.scatter import Scatter
from airglance.training.examples import Identities, Photographed
from airglance.training.loop import Plan, Stage

_PLANS = {
    "resnet50": Plan(60, 64, 3.5e-4),
    "small": Plan(16, 32, 8e-4),
}
_PAPER = Plan.of_the_paper(30, 0.01, 30)
_NEW_LAYERS_FASTER = 4
_ERASED_SHARE = 0.4
_SMOOTHING = 0.1


class Classifier(nn.Linear):
    """The paper's head: one layer from features to identities, under cross-entropy."""

    def loss(self, features: Tensor, identities: Tensor) -> Tensor:
        """Return the mean over the batch."""
        return functional.cross_entropy(self(features), identities)


class _PartClassifiers(nn.Module):
    """Each part of the features must tell the identity alone."""

    def __init__(self, parts: int, width: int, count: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(0.01 * torch.randn(parts, count, width // parts))

    def loss(self, features: Tensor, identities: Tensor) -> Tensor:
        parts = len(self.weight)
        logits = torch.einsum("bpd,pkd->bkp", features.unflatten(1, (parts, -1)), self.weight)
        truth = identities[:, None].expand(-1, parts)
        return functional.cross_entropy(logits, truth, label_smoothing=_SMOOTHING)


def first_step(source: Photographed, identities: Identities, preset: str) -> Stage:
    """Return the stage in which the network alone learns the identities."""
    network = source.network
    head: Classifier | _PartClassifiers = Classifier(network.width, identities.count)
    plan = _PAPER
    if preset != "paper":
        head = _PartClassifiers(network.parts, network.width, identities.count)
        plan, source.erased_share = _PLANS[network.kind], _ERASED_SHARE

    def loss(rows: Tensor, done: float) -> Tensor:
        return head.loss(source(rows), identities.of(rows))

    parts = {network.trunk: 1.0, network.head: _NEW_LAYERS_FASTER, head: _NEW_LAYERS_FASTER}
    return Stage("T1", plan, parts, loss)


def as_backbone(source: Photographed, identities: Identities, progress: Progress) -> bytes:
    """Export the network, with the statistics that `glance` takes from the identities."""
    described = [describe_vector(row) for row in source.table(progress).cpu().numpy()]
    statistics = prior.compressed(Scatter.measure(described, identities.numbers.tolist()))
    statistics["photos_each"] = np.array(len(described) / identities.count)
    return source.network.exported(source.size_px, statistics)
