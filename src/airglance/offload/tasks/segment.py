"""Segmentation: a class for each pixel."""

from pathlib import Path

import cv2
import numpy as np

from airglance.core.errors import FormatError
from airglance.core.photos import Pixels
from airglance.features.frames import resized
from airglance.features.runtime import Graph
from airglance.offload.classes import VOID
from airglance.offload.contract import WEIGHTS
from airglance.offload.findings import Findings, mask_at
from airglance.offload.tasks.common import ModelTask

_SIDE_PX, _MULTIPLE_PX, _MASK_SIDE_PX = 512, 32, 640


class Segment(ModelTask):
    """By default, a MobileNetV2 network that knows PASCAL VOC's classes."""

    name = "segment"
    finds = "masks"

    def _default(self) -> Path:
        return WEIGHTS / "segmenter.onnx"

    def _run(self, graph: Graph, pixels: Pixels) -> Findings:
        height, width = pixels.shape[:2]
        scale = (self.side_px or int(graph.notes.get("side_px", _SIDE_PX))) / max(height, width)
        rows, columns = (
            fixed or _MULTIPLE_PX * max(round(side * scale / _MULTIPLE_PX), 1)
            for fixed, side in zip(graph.shapes[0][2:], (height, width), strict=True)
        )
        scores = graph.run(self._planes(resized(pixels, columns, rows), "imagenet"))[0]
        if scores.ndim != 4 or not 2 <= scores.shape[1] <= VOID:
            raise FormatError(
                f"{graph.what} gives {scores.shape}; a segmenter gives 1 x classes x rows x columns"
            )
        shrink = min(_MASK_SIDE_PX / max(height, width), 1)
        size = max(round(width * shrink), 1), max(round(height * shrink), 1)
        best, mask = np.full(size[::-1], -np.inf, np.float32), np.zeros(size[::-1], np.uint8)
        for number, own in enumerate(scores[0].astype(np.float32)):
            own = cv2.resize(own, size, interpolation=cv2.INTER_LINEAR)
            np.copyto(mask, np.uint8(number), where=own > best)
            np.maximum(best, own, out=best)
        return Findings(self._names(graph, scores.shape[1]), mask=mask_at(mask, width, height))
