"""The paper's digital scheme (III-C): a linear map, rounding, and a learned entropy model."""

import numpy as np
import torch
from torch import Tensor, nn

from airglance.core.files import Array, prefixed
from airglance.core.work import Progress
from airglance.schemes.learned.digital import REACH
from airglance.schemes.learned.settings import DigitalSettings
from airglance.training.backbone import Classifier
from airglance.training.examples import NETWORK_PACE, Identities, Source, levelled
from airglance.training.loop import Plan, Stage, device

_GAUSSIANS = 9
# Each lambda, with the dimensions that suit it.
_LADDER = {0.2: 10, 0.14: 16, 0.08: 24, 0.04: 48, 0.025: 64, 0.014: 96, 0.008: 128, 0.003: 192}
# Lambda rises until 20 of the paper's 50 epochs are left (equation 5).
_RAMP = 30 / 50
_PAPER, _FROZEN, _END_TO_END = (
    Plan.of_the_paper(50, 0.01, 20),
    Plan.on_features(12, 128, 1e-2),
    Plan(16, 32, 1e-3),
)
_MIXTURE_FASTER = 2
# With bits to spare, a code that learns fast learns the training identities by heart.
_LONG_CODES_UNDER, _LONG_CODES_SLOWER = 0.03, 0.2
_COUNTS = 1 << 24


class Mixture(nn.Module):
    """One mixture of Gaussians for every value (equations 2 and 3)."""

    def __init__(self) -> None:
        super().__init__()
        self.logits = nn.Parameter(torch.zeros(_GAUSSIANS))
        self.means = nn.Parameter(torch.zeros(_GAUSSIANS))
        self.log_scales = nn.Parameter(2 * torch.arange(1.0, _GAUSSIANS + 1).log())

    def forward(self, values: Tensor) -> Tensor:
        """Return the probability of the unit step around each value."""
        # By symmetry, on the side where the tail does not round to one.
        gaps, slopes = (values[..., None] - self.means).abs(), (-self.log_scales).exp() / 2**0.5
        steps = torch.erfc((gaps - 0.5) * slopes) - torch.erfc((gaps + 0.5) * slopes)
        return steps @ self.logits.softmax(0) / 2


class Digital:
    """A map, a mixture and a classifier for each lambda."""

    def __init__(
        self, settings: DigitalSettings, source: Source, identities: Identities, progress: Progress
    ) -> None:
        self._settings, self._source, self._identities = settings, source, identities
        self._progress = progress
        self._weights = list(_LADDER) if settings.rate_weight is None else [settings.rate_weight]
        nearest = (min(_LADDER, key=lambda step: abs(step - own)) for own in self._weights)
        self._rungs = [
            (nn.Linear(source.width, size), Mixture(), Classifier(size, identities.count))
            for size in (settings.dimensions or _LADDER[step] for step in nearest)
        ]

    def stages(self) -> list[Stage]:
        """Return the one stage."""
        plan = _END_TO_END if self._settings.network else _FROZEN
        parts: dict[nn.Module, float] = dict.fromkeys(self._source.parts, NETWORK_PACE)
        for weight, (reduction, mixture, classifier) in zip(
            self._weights, self._rungs, strict=True
        ):
            pace = _LONG_CODES_SLOWER if weight < _LONG_CODES_UNDER else 1
            parts |= {reduction: pace, mixture: _MIXTURE_FASTER, classifier: pace}
        plan = _PAPER if self._settings.preset == "paper" else plan
        return [Stage("digital", plan, parts, self._loss)]

    @torch.no_grad()
    def arrays(self) -> dict[str, Array]:
        """Return each rung's map and integer table, and their mean sizes, rising."""
        features, rungs = levelled(self._source.table(self._progress)).cpu(), []
        for reduction, mixture, _ in self._rungs:
            chances = mixture(torch.arange(-REACH, REACH + 1.0)).double()
            counts = (chances / chances.sum() * _COUNTS).round().clamp(min=1)
            steps = reduction(features).round().clamp(-REACH, REACH).long() + REACH
            mean_bits = torch.log2(counts.sum() / counts)[steps].sum(dim=1).mean().item()
            own = {"weight": reduction.weight.T, "bias": reduction.bias, "counts": counts.long()}
            rungs.append((mean_bits, {name: value.detach().numpy() for name, value in own.items()}))
        rungs.sort(key=lambda rung: rung[0])
        arrays = {"mean_bits": np.array([bits for bits, _ in rungs])}
        for number, (_, rung) in enumerate(rungs):
            arrays |= prefixed(str(number), rung)
        return arrays

    def _loss(self, rows: Tensor, done: float) -> Tensor:
        features, identities = levelled(self._source(rows)), self._identities.of(rows)
        total = torch.zeros((), device=device())
        for weight, (reduction, mixture, classifier) in zip(
            self._weights, self._rungs, strict=True
        ):
            latent = reduction(features)
            noisy = latent + torch.rand_like(latent) - 0.5
            bits = -torch.log2(mixture(noisy) + 1e-9).sum(dim=1).mean()
            # The ramp scales the gradient alone, so that the losses of all epochs compare.
            bits = torch.lerp(bits.detach(), bits, min(done / _RAMP, 1))
            total += classifier.loss(noisy, identities) + weight * bits
        return total
