"""The route that takes a picture, and gives what a segmenter or a detector finds in it."""

import base64
import io
from collections.abc import Iterable
from typing import Any, Literal

from fastapi import APIRouter, Request
from PIL import Image
from pydantic import BaseModel, Field, create_model

from airglance.core import photos
from airglance.core.errors import SettingsError
from airglance.offload.contract import MAX_SIDE_PX, Task
from airglance.offload.findings import Box
from airglance.server.limits import PHOTO_FRAMES
from airglance.server.parts import Parts
from airglance.server.web.common import Lane, charge, photo_of, takes

# A tuple would go out as a list, with no names. Only labels have crowds.
_BOX_FIELDS: dict[str, Any] = {
    name: (kind, ...) for name, kind in Box.__annotations__.items() if name != "crowd"
}
_Box = create_model("Box", __doc__=Box.__doc__, **_BOX_FIELDS)


class Found(BaseModel):
    """What a task finds."""

    width: int = Field(description="Of the upright picture, once it is within 4,096 pixels a side.")
    height: int
    labels: list[str]
    classes: list[str]
    mask: str | None = Field(description="A grey PNG of indices into classes, in base64.")
    boxes: list[_Box] | None = Field(description="Of 0.5 or more, best first.")  # type: ignore[valid-type]


def open_tasks(specs: Iterable[str]) -> dict[str, Task]:
    """Return the tasks that are spelt, by name."""
    tasks: dict[str, Task] = {}
    for spec in specs:
        from airglance.offload.registry import open_task  # It is slow to import.

        task = open_task(spec)
        if tasks.setdefault(task.name, task) is not task:
            raise SettingsError(f"the task {task.name} is given twice")
    return tasks


def routes(parts: Parts, tasks: dict[str, Task]) -> APIRouter:
    """Return the route. A request only picks a task: a model is a file, and the owner's to name."""
    router, lane = APIRouter(tags=["asking"]), Lane("pictures to offload", 8)

    def find(photo: bytes, name: str) -> Found:
        pixels = photos.load(photo, side_px=MAX_SIDE_PX)
        if name not in tasks:
            tasks.update(open_tasks([name]))
        findings, mask, boxes = tasks[name].find(pixels), None, None
        if findings.mask is not None:
            Image.fromarray(findings.mask).save(file := io.BytesIO(), "PNG")
            mask = base64.b64encode(file.getvalue()).decode()
        if findings.boxes is not None:
            boxes = [_Box(**box._asdict()) for box in findings.sure_boxes]
        height, width = pixels.shape[:2]
        names = {"labels": findings.labels, "classes": list(findings.classes)}
        return Found(width=width, height=height, mask=mask, boxes=boxes, **names)

    @router.post("/api/offload", openapi_extra=takes("image/*"))
    async def offload(request: Request, task: Literal["segment", "detect"] = "segment") -> Found:
        """Segment a picture, or detect what is in it."""
        charge(parts, request, PHOTO_FRAMES)
        return await lane.run(find, await photo_of(request), task)

    return router
