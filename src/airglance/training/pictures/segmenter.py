"""Training the segmenter on photos with masks."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from airglance.core.codecs import from_av1, to_av1
from airglance.core.files import Array
from airglance.core.photos import Pixels
from airglance.features.backbone import normalised
from airglance.offload.classes import VOID
from airglance.offload.recipes import SegmenterRecipe
from airglance.training import export
from airglance.training.checkpoint import Losses
from airglance.training.loop import Plan, Stage, Trainer, device
from airglance.training.pictures.mobilenet import MULTIPLE_PX, Segmenter

SIDE_PX = 320
"""The long side at which the segmenter sees a photo."""

_PLAN = Plan(1, 8, 3e-3)
_TRUNK_PACE = 0.1
_SCALES = (0.6, 1.35)
# The loss is taken on every second pixel. A class weighs this power of its rarity.
_LOSS_STEP, _RARITY = 2, 0.25
# A last stage, a quarter as long, sees most photos as the default sender's codec leaves them.
_CODED_PART, _CODED_SHARE, _CODED_LEVELS, _CODED_SPEED = 4, 0.75, (14, 36), 8


def train(
    recipe: SegmenterRecipe,
    examples: Sequence[tuple[Pixels, Array]],
    classes: Sequence[str],
    start: bytes,
    trainer: Trainer,
) -> tuple[bytes, Losses]:
    """Return the ONNX file and the losses. `start` is ImageNet weights, or empty."""
    torch.manual_seed(trainer.seed)
    network = Segmenter(len(classes))
    network.start_from_imagenet(start)
    counts = sum(np.bincount(mask.ravel(), minlength=VOID + 1) for _, mask in examples)
    weights = torch.tensor(np.asarray(counts)[: len(classes)] + 1.0).float() ** -_RARITY

    @cache
    def coded(row: int) -> Pixels:
        pixels, rng = examples[row][0], np.random.default_rng([trainer.seed, row])
        data = to_av1(pixels, int(rng.integers(*_CODED_LEVELS)), _CODED_SPEED)
        return from_av1(data, *pixels.shape[1::-1])

    def loss(rows: Tensor, done: float, coded_share: float = 0) -> Tensor:
        crops = []
        for row in rows.tolist():
            pixels = (
                coded(row) if coded_share and torch.rand(()) < coded_share else examples[row][0]
            )
            crops.append(_crop(pixels, examples[row][1], recipe.crop_px))
        pictures, masks = (torch.tensor(np.stack(part)) for part in zip(*crops, strict=True))
        scores = network(pictures.to(device()).permute(0, 3, 1, 2))
        scores = functional.interpolate(scores, masks.shape[1:], mode="bilinear")
        total = functional.cross_entropy(
            scores, masks.to(device()).long(), weights.to(device()), ignore_index=VOID
        )
        return total.nan_to_num() if (masks == VOID).all() else total

    plan = replace(_PLAN, epochs=recipe.epochs, rate=recipe.learning_rate or _PLAN.rate)
    parts = {network.head: 1, network.trunk: _TRUNK_PACE}
    last = replace(plan, epochs=-(-plan.epochs // _CODED_PART), rate=plan.rate / 3)
    stages = [
        Stage("segmenter", plan, parts, loss),
        Stage("compressed", last, parts, partial(loss, coded_share=_CODED_SHARE), "segmenter"),
    ]
    losses = trainer.run(stages, len(examples))
    example = torch.zeros(1, 3, 4 * MULTIPLE_PX, 6 * MULTIPLE_PX)
    graph = export.graph_for_any_size(network, example)
    notes = {"classes": json.dumps(list(classes)), "side_px": str(SIDE_PX)}
    return export.file_of(export.halved(graph), notes), losses


def _crop(pixels: Pixels, mask: Array, side_px: int) -> tuple[Array, Array]:
    """Scale, turn a little, mirror, shift and relight one example."""
    zoom, stretch, turn, mirror, across, down, light, colour = torch.rand(8).tolist()
    scale = _SCALES[0] * (_SCALES[1] / _SCALES[0]) ** zoom * SIDE_PX / max(mask.shape)
    size = np.array(mask.shape[::-1])
    spare = np.abs(size - side_px / scale)
    centre = size / 2 + spare * (np.array([across, down]) - 0.5)
    move: Array = cv2.getRotationMatrix2D((0, 0), 16 * (turn - 0.5), scale)
    move[0] *= (0.87 + 0.3 * stretch) * (1 if mirror < 0.5 else -1)
    move[:, 2] = side_px / 2 - move[:, :2] @ centre
    grey = pixels.mean(axis=2, keepdims=True, dtype=np.float32)
    lit = (grey + (0.6 + 0.8 * colour) * (pixels - grey)) * (0.75 + 0.5 * light)
    picture = cv2.warpAffine(normalised(lit.clip(0, 255)), move, (side_px, side_px))
    move[:, 2] -= (_LOSS_STEP - 1) / 2
    small = (side_px // _LOSS_STEP,) * 2
    labels = cv2.warpAffine(
        mask, move / _LOSS_STEP, small, flags=cv2.INTER_NEAREST, borderValue=(VOID,)
    )
    return picture, labels
