"""The state of a training run, in one safetensors file."""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn
from torch.optim import Optimizer

from airglance.core.errors import ExistsError
from airglance.core.files import written_whole

Losses = dict[str, list[float]]
"""Each stage's mean loss in each finished epoch."""


@dataclass(frozen=True)
class Checkpoint:
    """Where one `job` is saved. No other job resumes from it."""

    path: Path
    job: str
    may_replace: bool = False
    """Whether the checkpoint of another job may be lost."""

    def save(self, model: nn.Module, optimiser: Optimizer, losses: Losses) -> None:
        """Take the place of the last one, whole or not at all."""
        tensors = {f"model/{name}": value for name, value in model.state_dict().items()}
        for number, state in optimiser.state_dict()["state"].items():
            tensors |= {f"{number}/{name}": value for name, value in state.items()}
        plain = {name: value.cpu().contiguous() for name, value in tensors.items()}
        with written_whole(self.path, overwrite=True) as scratch:
            scratch.write_bytes(save(plain, {"job": self.job, "losses": json.dumps(losses)}))

    def restore(self, model: nn.Module) -> tuple[Losses, dict[int, dict[str, Tensor]]]:
        """Load the model, if it was saved. Return the losses and the optimiser's state."""
        if not self.path.exists():
            return {}, {}
        parts: dict[str, dict[str, Tensor]] = defaultdict(dict)
        try:
            with safe_open(self.path, "pt") as file:
                notes = file.metadata() or {}
                for key in file.keys():  # noqa: SIM118
                    part, _, name = key.partition("/")
                    parts[part][name] = file.get_tensor(key)
        except SafetensorError:
            notes = {}
        if notes.get("job") != self.job:
            if self.may_replace:
                return {}, {}
            raise ExistsError(
                f"{self.path} is no checkpoint of these settings and this data: choose another "
                "output, or start afresh (--overwrite)"
            )
        model.load_state_dict(parts.pop("model"))
        return json.loads(notes["losses"]), {int(number): part for number, part in parts.items()}
