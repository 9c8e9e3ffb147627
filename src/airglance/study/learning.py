"""`train`: a backbone or a learned scheme on identities; a restorer or a segmenter on photos."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from airglance.core.errors import GalleryError, SettingsError
from airglance.core.files import Array, PathLike, existing_file, refuse_existing, written_whole
from airglance.core.settings import split_spec
from airglance.core.work import Progress, silent
from airglance.features.backbone import read_backbone
from airglance.offload.recipes import RestorerRecipe, SegmenterRecipe
from airglance.schemes.learned import settings as kinds
from airglance.study.data import reading
from airglance.study.data.dataset import DataSet, Item
from airglance.study.frozen import features_of

KINDS: dict[str, type[kinds.TrainingSettings | RestorerRecipe | SegmenterRecipe]] = {
    "backbone": kinds.BackboneSettings,
    "digital": kinds.DigitalSettings,
    "jscc-ae": kinds.AutoencoderSettings,
    "jscc-fc": kinds.JsccSettings,
    "restorer": RestorerRecipe,
    "segmenter": SegmenterRecipe,
}


@dataclass(frozen=True)
class Trained:
    """What a training run made."""

    path: str
    spec: str
    examples: int
    identities: int
    """0 for a restorer or a segmenter."""
    losses: dict[str, list[float]]
    """Each stage's mean loss in each epoch."""


def train(
    spec: str,
    dataset: PathLike,
    output: PathLike,
    *,
    backbone: PathLike | None = None,
    link: str | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Trained:
    """Train what `spec` spells, and write its file. If this is stopped, the same call carries on.

    `backbone` gives frozen features, or is what a network starts from. A restorer learns the
    errors of `link`.
    """
    name, options = split_spec(spec, "thing to train", KINDS)
    settings, output = KINDS[name].parse(options), Path(output)
    if getattr(settings, "model", None):
        raise SettingsError("model= is for using what was trained: name the file to write with -o")
    if not overwrite or output.is_dir():
        refuse_existing(output)
    if link and not isinstance(settings, RestorerRecipe):
        raise SettingsError(f"only a restorer is trained through --link, and not {name}")
    if isinstance(settings, RestorerRecipe | SegmenterRecipe):
        from airglance.study.offloading.learning import PictureJob

        job = PictureJob(Path(dataset), _checkpoint_of(output), seed, overwrite, progress)
        file, losses, count = job.train(settings, link or "nr", start_of(backbone))
        _finish(output, file)
        return Trained(str(output), f"{name}:{settings.spell()}", count, 0, losses)
    data = reading.to_train_on(Path(dataset))
    if backbone and data.has_vectors:
        raise SettingsError(f"{data.name} holds features already, so it takes no backbone")
    if settings.network:
        graph = start_of(backbone)
    else:
        graph = b"" if data.has_vectors else read_backbone(backbone)
    examples = examples_of(data.train, settings, graph, progress)
    return run(name, settings, data, examples, graph, output, seed, progress, afresh=overwrite)


def start_of(backbone: PathLike | None) -> bytes:
    """Return the file that a network starts from, if one is given."""
    return existing_file(backbone, "backbone").read_bytes() if backbone else b""


class Examples(NamedTuple):
    """Frozen features, or the photos for a network that learns; and each one's label."""

    values: Array | list[Path]
    labels: list[str]


def examples_of(
    items: Sequence[Item], settings: kinds.TrainingSettings, graph: bytes, progress: Progress
) -> Examples:
    """Embed the items, unless a network learns."""
    from airglance.training.loop import device

    device()  # A missing extra or GPU is named before the slow work.
    values: Array | list[Path]
    if not settings.network:
        items, values = features_of(items, graph, progress)
    elif not (values := [item.source for item in items if isinstance(item.source, Path)]):
        raise SettingsError("a network learns from photos, and the data set holds only vectors")
    if not items:
        raise GalleryError("there is no photo that can be trained on")
    return Examples(values, [item.label for item in items])


def run(
    name: str,
    settings: kinds.TrainingSettings,
    data: DataSet,
    examples: Examples,
    graph: bytes,
    output: Path,
    seed: int,
    progress: Progress,
    *,
    afresh: bool = False,
) -> Trained:
    """Train into `output`, by way of a checkpoint beside it."""
    from airglance.training.job import Job

    job = Job(settings, *examples, graph, _checkpoint_of(output), seed, progress, afresh)
    if isinstance(settings, kinds.DigitalSettings | kinds.JsccSettings):
        model = replace(job.train_scheme(name), made_for=data.made_by)
        file, losses = model.file(), {stage: own.tolist() for stage, own in model.losses.items()}
    else:
        file, losses = job.train_backbone()
    _finish(output, file)
    spec = f"{name}:{settings.spell()}"
    return Trained(str(output), spec, len(job.labels), job.identities.count, losses)


def _checkpoint_of(output: Path) -> Path:
    return Path(f"{output}.checkpoint")


def _finish(output: Path, file: bytes) -> None:
    with written_whole(output, overwrite=True) as scratch:
        scratch.write_bytes(file)
    _checkpoint_of(output).unlink()
