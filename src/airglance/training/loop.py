"""Training in stages. Each epoch has its own seed, so a resumed run ends as an unbroken one."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from airglance.core import devices
from airglance.core.errors import SettingsError, TrainingError
from airglance.core.work import Progress
from airglance.training.checkpoint import Checkpoint, Losses

log = logging.getLogger("airglance")

_WARM_UP = 0.1
_SECONDS_BETWEEN_SAVES = 5
# A loss has diverged at this many times the stage's first: in one step, or over a whole epoch.
_RUNAWAY, _DRIFT = 1000, 3


@dataclass(frozen=True)
class Plan:
    """AdamW at a rate that rises and falls; or with `drop`, the paper's SGD."""

    epochs: int
    batch: int
    rate: float
    drop: float | None = None
    """The share of the epochs after which the rate is a tenth."""
    decay: float = 0.05
    fewest_steps: int = 0
    """A small set gets more epochs, to come to this many steps."""
    clip: float | None = None
    """The greatest length of a gradient."""

    @classmethod
    def on_features(cls, epochs: int, batch: int, rate: float, decay: float = 0.05) -> Self:
        """Return a plan for frozen features, on which more epochs cost little."""
        return cls(epochs, batch, rate, decay=decay, fewest_steps=500)

    @classmethod
    def of_the_paper(cls, epochs: int, rate: float, drop_after: int) -> Self:
        """Return SGD with momentum 0.9, in batches of 16, with a weight decay of 5e-4."""
        return cls(epochs, 16, rate, drop_after / epochs, 5e-4)

    def pace(self, done: float) -> float:
        """Return the rate's factor when this share of the steps is done."""
        if self.drop is not None:
            return 1 if done < self.drop else 0.1
        return min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))


class Stage(NamedTuple):
    """One step of a training strategy."""

    name: str
    plan: Plan
    parts: dict[nn.Module, float]
    """What learns, each with a factor on AdamW's rate."""
    loss: Callable[[Tensor, float], Tensor]
    """Of these examples, when this share of the epochs will be done."""
    follows: str | None = None
    """An earlier stage of the same loss. That one's start, and not its end, shows what diverges."""


@dataclass(frozen=True)
class Trainer:
    """How to run stages. `epochs` and `rate` replace the last one's, and scale the others'."""

    checkpoint: Checkpoint
    seed: int
    progress: Progress
    epochs: int | None = None
    rate: float | None = None

    def run(self, stages: Sequence[Stage], examples: int) -> Losses:
        """Train the stages' parts, and leave them on the CPU, ready to evaluate."""
        model = nn.ModuleList(dict.fromkeys(part for stage in stages for part in stage.parts))
        losses, state = self.checkpoint.restore(model)
        model.to(device())
        for name, own in list(losses.items())[-1:]:
            log.warning("carrying on after epoch %d of %s", len(own), name)
        last = stages[-1].plan
        longer, faster = (self.epochs or last.epochs) / last.epochs, self.rate or last.rate
        for stage in stages:
            epochs, rate = stage.plan.epochs * longer, stage.plan.rate * faster / last.rate
            if not self.epochs:
                epochs = max(epochs, stage.plan.fewest_steps / max(examples // stage.plan.batch, 1))
            plan = replace(stage.plan, epochs=max(round(epochs), 1), rate=rate)
            if len(losses.setdefault(stage.name, [])) < plan.epochs:
                optimiser = _optimiser(plan, stage.parts)
                if losses[stage.name]:
                    _load(optimiser, state)
                self._finish(model, stage._replace(plan=plan), optimiser, examples, losses)
        model.cpu().eval()
        return losses

    def _finish(
        self,
        model: nn.Module,
        stage: Stage,
        optimiser: torch.optim.Optimizer,
        examples: int,
        losses: Losses,
    ) -> None:
        plan, own, saved_at = stage.plan, losses[stage.name], -math.inf
        steps = max(examples // plan.batch, 1)
        rates = [group["lr"] for group in optimiser.param_groups]
        first = next(iter(losses[stage.follows or stage.name]), 0.0)
        model.train()
        for epoch in range(len(own), plan.epochs):
            seed = np.random.SeedSequence([self.seed, *stage.name.encode(), epoch])
            torch.manual_seed(int(seed.generate_state(1)[0]))
            total = 0.0
            for step, rows in enumerate(torch.randperm(examples).tensor_split(steps)):
                done = epoch * steps + step
                for group, rate in zip(optimiser.param_groups, rates, strict=True):
                    group["lr"] = rate * plan.pace((done + 0.5) / (plan.epochs * steps))
                loss = stage.loss(rows, (epoch + 1) / plan.epochs)
                first = first or loss.item()
                self._check(loss.item() <= _RUNAWAY * first, stage, epoch)
                optimiser.zero_grad()
                loss.backward()
                if plan.clip:
                    nn.utils.clip_grad_norm_(model.parameters(), plan.clip, foreach=True)
                optimiser.step()
                total += loss.item()
                self.progress(f"{stage.name} steps", done + 1, plan.epochs * steps)
            finite = all(value.isfinite().all() for value in model.state_dict().values())
            self._check(finite and total / steps <= _DRIFT * first, stage, epoch)
            own.append(total / steps)
            if len(own) == plan.epochs or time.monotonic() > saved_at + _SECONDS_BETWEEN_SAVES:
                self.checkpoint.save(model, optimiser, losses)
                saved_at = time.monotonic()

    def _check(self, sound: bool, stage: Stage, epoch: int) -> None:
        if not sound:
            path = self.checkpoint.path
            kept = f"; the last good checkpoint is {path}" if path.exists() else ""
            raise TrainingError(
                f"the loss diverged in epoch {epoch + 1} of {stage.name}, at a rate of "
                f"{stage.plan.rate:g}: run it again with a lower learning_rate{kept}"
            )


def device() -> torch.device:
    """Return the chosen device, and refuse one that is absent."""
    name, count = (
        devices.chosen.get(),
        torch.cuda.device_count() if torch.cuda.is_available() else 0,
    )
    if name == "cpu" or (name == "auto" and not count):
        return torch.device("cpu")
    if devices.number(name) >= count:
        built = torch.backends.cuda.is_built()
        why = f"torch finds {count} CUDA GPUs" if built else "this torch was built without CUDA"
        raise SettingsError(f"cannot train on {name}: {why}")
    return torch.device("cuda", devices.number(name))


def _load(optimiser: torch.optim.Optimizer, state: dict[int, dict[str, Tensor]]) -> None:
    """Restore the moments in their weights' memory layout, which a fused step assumes."""
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    for weight, own in optimiser.state.items():
        own |= {name: torch.empty_like(weight).copy_(own[name]) for name in own.keys() - {"step"}}


def _optimiser(plan: Plan, parts: dict[nn.Module, float]) -> torch.optim.Optimizer:
    groups = [
        {"params": learning, "lr": plan.rate * (factor if plan.drop is None else 1)}
        for part, factor in parts.items()
        if (learning := [value for value in part.parameters() if value.requires_grad])
    ]
    if plan.drop is None:
        return torch.optim.AdamW(groups, weight_decay=plan.decay, fused=True)
    return torch.optim.SGD(groups, momentum=0.9, weight_decay=plan.decay)
