"""The names of what the default segmenter and detector find."""

from pathlib import Path

from airglance.core.errors import FormatError
from airglance.core.tables import text_of

VOC = (
    *("background", "aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair"),
    *("cow", "diningtable", "dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa"),
    *("train", "tvmonitor"),
)
COCO = (
    *("person", "bicycle", "car", "motorcycle", "airplane", "bus", "train", "truck", "boat"),
    *("traffic light", "fire hydrant", "stop sign", "parking meter", "bench", "bird", "cat", "dog"),
    *("horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe", "backpack", "umbrella"),
    *("handbag", "tie", "suitcase", "frisbee", "skis", "snowboard", "sports ball", "kite"),
    *("baseball bat", "baseball glove", "skateboard", "surfboard", "tennis racket", "bottle"),
    *("wine glass", "cup", "fork", "knife", "spoon", "bowl", "banana", "apple", "sandwich"),
    *("orange", "broccoli", "carrot", "hot dog", "pizza", "donut", "cake", "chair", "couch"),
    *("potted plant", "bed", "dining table", "toilet", "tv", "laptop", "mouse", "remote"),
    *("keyboard", "cell phone", "microwave", "oven", "toaster", "sink", "refrigerator", "book"),
    *("clock", "vase", "scissors", "teddy bear", "hair drier", "toothbrush"),
)
VOID = 255
"""The mask value of a pixel that has no label."""


def named(source: str | None, count: int) -> tuple[str, ...]:
    """Return at least `count` names: those of `voc`, of `coco`, of a file's lines, or numbers."""
    if source is None:
        return tuple(map(str, range(count)))
    names = {"voc": VOC, "coco": COCO}.get(source.lower())
    if names is None:
        with text_of(Path(source).expanduser(), "list of classes") as text:
            names = tuple(line.strip() for line in text.splitlines() if line.strip())
    if len(names) < count:
        raise FormatError(f"classes={source} has {len(names)} names, and {count} are needed")
    return names
