"""A user's own Hugging Face model, run by transformers with the model's own processing."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from airglance.core.errors import ExtraError, FormatError
from airglance.core.photos import Pixels
from airglance.offload.findings import LEAST_SCORE, Box, Findings, mask_at

_MASK_SIDE_PX = 640


class Published:
    """`source` is a name on the hub, or a folder. Code that comes with a model is never run."""

    def __init__(self, source: str, *, detects: bool) -> None:
        if not all(map(find_spec, ("torch", "transformers"))):
            raise ExtraError(
                f"{source} is no .onnx file, and a Hugging Face model needs the train extra: "
                "pip install 'PATH_OF_THE_CLONE[train]'"
            )
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        job = "ObjectDetection" if detects else "SemanticSegmentation"
        place, self._detects = str(Path(source).expanduser()), detects
        try:
            loader = getattr(transformers, f"AutoModelFor{job}")
            model, found = loader.from_pretrained(
                place, trust_remote_code=False, output_loading_info=True
            )
            self._processor = transformers.AutoImageProcessor.from_pretrained(
                place, trust_remote_code=False
            )
        except Exception as error:  # Its errors are of every kind.
            reason = str(error).strip().partition("\n")[0][:200]
            raise FormatError(f"cannot load {source} for {job}: {reason}") from error
        if found["missing_keys"]:
            raise FormatError(f"{source} was not trained for {job}: it lacks some of the weights")
        self._model, names = model.eval().requires_grad_(False), model.config.id2label
        self._classes = tuple(names.get(number, "") for number in range(max(names) + 1))

    def find(self, pixels: Pixels) -> Findings:
        """Return the model's mask or boxes."""
        height, width = pixels.shape[:2]
        outputs = self._model(**self._processor(Image.fromarray(pixels), return_tensors="pt"))
        if self._detects:
            return Findings(self._classes, boxes=self._boxes(outputs, height, width))
        scale = min(_MASK_SIDE_PX / max(height, width), 1)
        size = max(round(height * scale), 1), max(round(width * scale), 1)
        [mask] = self._processor.post_process_semantic_segmentation(outputs, [size])
        return Findings(self._classes, mask=mask_at(np.asarray(mask), width, height))

    def _boxes(self, outputs: Any, height: int, width: int) -> tuple[Box, ...]:
        [found] = self._processor.post_process_object_detection(
            outputs, threshold=LEAST_SCORE, target_sizes=[(height, width)]
        )
        rows = zip(*(found[name].tolist() for name in ("labels", "scores", "boxes")), strict=True)
        boxes = (Box(self._classes[label], score, *edges) for label, score, edges in rows)
        return tuple(sorted(boxes, key=lambda box: -box.score))
