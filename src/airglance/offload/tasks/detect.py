"""Detection: a box, a class and a score for each object."""

from pathlib import Path

import cv2
import numpy as np
from scipy.special import softmax

from airglance.core.errors import FormatError
from airglance.core.files import Array
from airglance.core.hub import Weights
from airglance.core.photos import Pixels
from airglance.features.frames import resized
from airglance.features.runtime import Graph
from airglance.offload.classes import COCO
from airglance.offload.findings import LEAST_SCORE, Box, Findings
from airglance.offload.tasks.common import ModelTask

DETR = Weights(
    "facebook/detr-resnet-50",
    "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81",
)
# COCO numbers its 80 classes from 1 to 90, and skips these.
_UNUSED = (0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83)
_NUMBERS = [number for number in range(91) if number not in _UNUSED]
_DETR_CLASSES = tuple(
    dict(zip(_NUMBERS, COCO, strict=True)).get(number, "") for number in range(91)
)

_MOST_BOXES = 100
# DETR's short side, and how many times longer its long side may be.
_DETR_SIDE_PX, _DETR_LONGEST = 480, 1333 / 800
# As in YOLOv5's own validation.
_YOLO_SIDE_PX, _YOLO_GREY, _YOLO_OVERLAP, _YOLO_CANDIDATES = 640, 114, 0.6, 30_000


class Detect(ModelTask):
    """By default, DETR with ResNet-50. An ONNX file is laid out as DETR or as YOLOv5."""

    name = "detect"
    finds = "boxes"

    @property
    def _is_default(self) -> bool:
        return self.model in (None, DETR.repository) or self._is_detr_file

    @property
    def _is_detr_file(self) -> bool:
        return Path(self.model or "").suffix == ".safetensors"

    def _default(self) -> bytes:
        from airglance.offload.tasks import detr  # It is slow to import.

        then = "give that file as detect:model="
        return detr.assemble(self._file if self._is_detr_file else DETR.download(then))

    def _run(self, graph: Graph, pixels: Pixels) -> Findings:
        is_detr = [shape[2:] for shape in graph.output_shapes[1:2]] == [[4]]
        names, labels, scores, middles = (self._detr if is_detr else self._yolo)(graph, pixels)
        centres, halves = middles[:, :2], middles[:, 2:] / 2
        edges = np.hstack([centres - halves, centres + halves]).clip(0, pixels.shape[1::-1] * 2)
        boxes = (
            Box(names[labels[row]], float(scores[row]), *edges[row].tolist())
            for row in np.argsort(-scores, kind="stable")[:_MOST_BOXES]
            if scores[row] >= LEAST_SCORE and names[labels[row]]
        )
        return Findings(names, boxes=tuple(boxes))

    def _detr(self, graph: Graph, pixels: Pixels) -> tuple[tuple[str, ...], Array, Array, Array]:
        """Return the names, and each box's class, score, and centre and size."""
        sides, short_px = pixels.shape[:2], self.side_px or _DETR_SIDE_PX
        scale = min(short_px / min(sides), _DETR_LONGEST * short_px / max(sides))
        rows, columns = (
            fixed or max(round(side * scale), 32)
            for fixed, side in zip(graph.shapes[0][2:], sides, strict=True)
        )
        planes = self._planes(resized(pixels, columns, rows), "imagenet")
        # An export may also ask which pixels are real. All are.
        masks = (np.ones((1, s[1] or rows, s[2] or columns)) for s in graph.shapes[1:])
        logits, middles = (output[0] for output in graph.run(planes, *masks)[:2])
        chances = softmax(logits.astype(np.float32), axis=1)[:, :-1]
        as_published = chances.shape[1] == len(_DETR_CLASSES) and not self.classes
        names = _DETR_CLASSES if as_published else self._names(graph, chances.shape[1])
        return names, chances.argmax(axis=1), chances.max(axis=1), middles * (sides[::-1] * 2)

    def _yolo(self, graph: Graph, pixels: Pixels) -> tuple[tuple[str, ...], Array, Array, Array]:
        """Each row is a centre and size in the input's pixels, objectness, and class chances."""
        rows, columns = (side or self.side_px or _YOLO_SIDE_PX for side in graph.shapes[0][2:])
        scale = min(rows / pixels.shape[0], columns / pixels.shape[1])
        small = resized(pixels, round(pixels.shape[1] * scale), round(pixels.shape[0] * scale))
        top, left = (rows - small.shape[0]) // 2, (columns - small.shape[1]) // 2
        boxed = np.full((rows, columns, 3), _YOLO_GREY, np.uint8)
        boxed[top : top + small.shape[0], left : left + small.shape[1]] = small
        outputs = graph.run(self._planes(boxed, "unit"))
        found = outputs[0].astype(np.float32)
        if found.ndim != 3 or not 5 < found.shape[2] < found.shape[1]:
            raise FormatError(
                f"{graph.what} gives {found.shape}; a detector gives YOLOv5's 1 x boxes x "
                "(5 + classes), or DETR's logits and boxes"
            )
        # A YOLOv5 segmenter's rows end with a weight for each of its second output's masks.
        weights = sum(own.shape[1] for own in outputs[1:2] if own.ndim == 4)
        chances = found[0, :, 4:5] * found[0, :, 5 : found.shape[2] - weights]
        names = self._names(
            graph, chances.shape[1], "coco" * (chances.shape[1] == len(COCO)) or None
        )
        best = np.argsort(-chances.max(axis=1))[:_YOLO_CANDIDATES]
        labels, scores = chances[best].argmax(axis=1), chances[best].max(axis=1)
        middles = (found[0, best, :4] - (left, top, 0, 0)) / scale
        corners = np.hstack([middles[:, :2] - middles[:, 2:] / 2, middles[:, 2:]])
        kept = cv2.dnn.NMSBoxesBatched(
            corners.tolist(), scores.tolist(), labels.tolist(), LEAST_SCORE, _YOLO_OVERLAP
        )
        rows_kept = np.array(kept, int)
        return names, labels[rows_kept], scores[rows_kept], middles[rows_kept]
