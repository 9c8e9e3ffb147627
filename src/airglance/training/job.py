"""One training run, from its examples to its file."""

import copy
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from airglance.core.files import Array
from airglance.core.work import Progress
from airglance.features.backbone import Backbone
from airglance.schemes.learned.model import Model
from airglance.schemes.learned.settings import (
    AutoencoderSettings,
    DigitalSettings,
    JsccSettings,
    TrainingSettings,
)
from airglance.training import backbone, digital, jscc
from airglance.training.checkpoint import Checkpoint, Losses
from airglance.training.examples import Frozen, Identities, Photographed, Source
from airglance.training.loop import Stage, Trainer
from airglance.training.networks import FeatureEncoder

# A safetensors file opens with eight bytes of length, and then JSON.
_JSON_AT = slice(8, 9)


@dataclass(frozen=True)
class Job:
    """What to train on. It resumes from `checkpoint`, if that is of the same job."""

    examples: Array | Sequence[Path]
    """Frozen features, or the photos for a `network` that learns."""
    labels: Sequence[str]
    backbone: bytes
    """The graph that frozen features came from; or what a network starts from, if anything."""
    checkpoint: Path
    seed: int
    progress: Progress
    afresh: bool = False
    """Whether another job's checkpoint may be replaced."""

    def train_backbone(self, settings: TrainingSettings) -> tuple[bytes, Losses]:
        """Return a backbone's graph, and the losses."""
        identities, source = Identities(self.labels), self._source(settings, trained=True)
        assert isinstance(source, Photographed)
        losses = self._run(settings, [backbone.first_step(source, identities, settings.preset)])
        return backbone.as_backbone(source, identities, self.progress), losses

    def train_scheme(self, name: str, settings: DigitalSettings | JsccSettings) -> Model:
        """Return a scheme's model. A trained backbone stands for the paper's step T1."""
        strategy = settings.strategy if isinstance(settings, AutoencoderSettings) else ""
        identities = Identities(self.labels)
        source = self._source(settings, trained=strategy != "t3")
        stages = []
        if isinstance(source, Photographed) and strategy[:2] == "t1" and not self._is_graph:
            stages.append(backbone.first_step(source, identities, settings.preset))
        learner: digital.Digital | jscc.Jscc
        if isinstance(settings, DigitalSettings):
            learner = digital.Digital(settings, source, identities, self.progress)
        else:
            learner = jscc.Jscc(settings, source, identities, self.progress)
        losses = self._run(settings, stages + learner.stages())
        code, graph = learner.arrays(), self.backbone
        code["photos_each"] = np.array(len(self.labels) / identities.count)
        if isinstance(source, Photographed):
            graph = source.network.exported(source.size_px, {})
        curves = {stage: np.array(values) for stage, values in losses.items()}
        return Model(name, settings.spell(), code, graph, curves)

    @property
    def _is_graph(self) -> bool:
        return bool(self.backbone) and self.backbone[_JSON_AT] != b"{"

    def _source(self, settings: TrainingSettings, *, trained: bool) -> Source:
        torch.manual_seed(self.seed)
        if isinstance(self.examples, np.ndarray):
            return Frozen(self.examples)
        plain = (settings.network, settings.preset) == ("resnet50", "paper")
        kind = "paper" if plain else str(settings.network)
        network, size_px = FeatureEncoder(kind), None
        if self._is_graph:
            given = Backbone(self.backbone, threads=1)
            size_px = given.height_px, given.width_px
            # Where its weights are not wanted, it must still be of this kind.
            (network if trained else copy.deepcopy(network)).start_from_graph(self.backbone)
        if not (self._is_graph and trained):
            network.start_from_imagenet(None if self._is_graph else self.backbone)
        return Photographed(self.examples, network, settings.shape, size_px, self.progress)

    def _run(self, settings: TrainingSettings, stages: list[Stage]) -> Losses:
        # A run that diverged carries on at a lower rate.
        fixed = settings.changed(learning_rate=None).spell()
        job = hashlib.sha256(repr((fixed, self.seed, list(self.labels))).encode())
        job.update(self.backbone)
        for example in self.examples:
            job.update(example.read_bytes() if isinstance(example, Path) else example.tobytes())
        checkpoint = Checkpoint(self.checkpoint, job.hexdigest(), self.afresh)
        trainer = Trainer(
            checkpoint, self.seed, self.progress, settings.epochs, settings.learning_rate
        )
        return trainer.run(stages, len(self.labels))
