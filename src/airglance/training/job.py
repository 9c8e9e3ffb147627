"""One training run, from its examples to its file."""

import copy
import hashlib
from collections.abc import Sequence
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
from airglance.training.loop import Trainer
from airglance.training.networks import FeatureEncoder

# A safetensors file opens with eight bytes of length, and then JSON.
_JSON_AT = slice(8, 9)


class Job:
    """What to train on. It resumes from `checkpoint`, if that is of the same job.

    `examples` are frozen features, or the photos for a network that learns. `start` is the graph
    that the features came from; or what the network starts from, if anything. With `afresh`,
    another job's checkpoint may be replaced.
    """

    def __init__(
        self,
        settings: TrainingSettings,
        examples: Array | Sequence[Path],
        labels: Sequence[str],
        start: bytes,
        checkpoint: Path,
        seed: int,
        progress: Progress,
        afresh: bool = False,
    ) -> None:
        self._settings, self._start, self._progress = settings, start, progress
        self._strategy = settings.strategy if isinstance(settings, AutoencoderSettings) else ""
        # ImageNet's weights come as safetensors, and a trained backbone as a graph.
        self._graph = start if start[_JSON_AT] != b"{" else b""
        self.labels, self.identities = list(labels), Identities(labels)
        torch.manual_seed(seed)
        self._source: Source
        if isinstance(examples, np.ndarray):
            self._source = Frozen(examples)
        else:
            self._source = source = self._photographed(examples)
            examples = [examples[row] for row in source.kept]
            self.labels = [labels[row] for row in source.kept]
            self.identities = Identities(self.labels)
        # A run that diverged carries on at a lower rate.
        fixed = settings.changed(learning_rate=None).spell()
        job = hashlib.sha256(repr((fixed, seed, self.labels)).encode())
        job.update(start)
        for example in examples:
            job.update(example.read_bytes() if isinstance(example, Path) else example.tobytes())
        saved = Checkpoint(checkpoint, job.hexdigest(), afresh)
        self._trainer = Trainer(saved, seed, progress, settings.epochs, settings.learning_rate)

    def train_backbone(self) -> tuple[bytes, Losses]:
        """Return a backbone's graph, and the losses."""
        source, identities = self._source, self.identities
        assert isinstance(source, Photographed)
        stage = backbone.first_step(source, identities, self._settings.preset)
        losses = self._trainer.run([stage], len(self.labels))
        return backbone.as_backbone(source, identities, self._progress), losses

    def train_scheme(self, name: str) -> Model:
        """Return a scheme's model. A trained backbone stands for the paper's step T1."""
        settings, source, identities = self._settings, self._source, self.identities
        stages = []
        if isinstance(source, Photographed) and self._strategy[:2] == "t1" and not self._graph:
            stages.append(backbone.first_step(source, identities, settings.preset))
        learner: digital.Digital | jscc.Jscc
        if isinstance(settings, DigitalSettings):
            learner = digital.Digital(settings, source, identities, self._progress)
        else:
            assert isinstance(settings, JsccSettings)
            learner = jscc.Jscc(settings, source, identities, self._progress)
        losses = self._trainer.run(stages + learner.stages(), len(self.labels))
        code, graph = learner.arrays(), self._start
        code["photos_each"] = np.array(len(self.labels) / identities.count)
        if isinstance(source, Photographed):
            graph = source.network.exported(source.size_px, {})
        curves = {stage: np.array(values) for stage, values in losses.items()}
        return Model(name, settings.spell(), code, graph, curves)

    def _photographed(self, paths: Sequence[Path]) -> Photographed:
        settings, graph, trained = self._settings, self._graph, self._strategy != "t3"
        plain = (settings.network, settings.preset) == ("resnet50", "paper")
        network, size_px = FeatureEncoder("paper" if plain else str(settings.network)), None
        if graph:
            given = Backbone(graph, threads=1)
            size_px = given.height_px, given.width_px
            # Where its weights are not wanted, it must still be of this kind.
            (network if trained else copy.deepcopy(network)).start_from_graph(graph)
        if not (graph and trained):
            network.start_from_imagenet(None if graph else self._start)
        return Photographed(paths, network, settings.shape, size_px, self._progress)
