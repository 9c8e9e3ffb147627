"""The routes of the gallery and its kits."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from airglance.core import photos
from airglance.core.errors import ExistsError, GalleryError, MissingError, SettingsError
from airglance.index.index import Index, Info
from airglance.index.intake import PICTURE_QUALITY, PICTURE_SIDE_PX, Summary
from airglance.index.replica import is_replica
from airglance.index.sources import as_text
from airglance.server.parts import Parts
from airglance.server.web.common import (
    OCTETS,
    Id,
    KitId,
    Label,
    Lane,
    MaybeId,
    charge,
    gives,
    photo_of,
    takes,
)

# Of frames, so that a camera's token cannot fetch 30 MB in a loop.
_KIT_COST = 250


class Item(BaseModel):
    """A label, with the ids of its photos."""

    label: str
    photos: list[int]


class Items(BaseModel):
    """A page of the labels that match, and how many do."""

    total: int
    items: list[Item]


class Removed(BaseModel):
    """How many photos went."""

    removed: int


def routes(parts: Parts) -> APIRouter:
    """Return the routes."""
    router, index = APIRouter(prefix="/api", tags=["gallery"]), parts.live.index
    changes, kits = Lane("changes", 16), Lane("kit downloads", 8)

    @router.get("/info")
    def info() -> Info:
        """Describe the index and its kits."""
        return index.info()

    @router.get("/kit", response_class=Response, responses=gives(OCTETS))
    async def kit(request: Request, kit: KitId = None) -> Response:
        """Download the newest kit, or the one of this id."""
        charge(parts, request, _KIT_COST)
        name, file = await kits.run(parts.live.kit_file, kit)
        headers = {"Content-Disposition": f'attachment; filename="{name}.kit"'}
        return Response(file, headers=headers, media_type=OCTETS)

    @router.get("/items")
    def items(
        containing: str = "",
        offset: Annotated[int, Query(ge=0, lt=1 << 63)] = 0,
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    ) -> Items:
        """List the labels in order."""
        (labels, total), found = index.find_labels(containing, offset, limit), []
        for label in labels:
            with suppress(GalleryError):  # It has just been removed.
                found.append(Item(label=label, photos=list(index.photos(label))))
        return Items(total=total, items=found)

    def changed() -> AbstractContextManager[Index]:
        if is_replica(parts.live.path):
            raise HTTPException(409, "this index is a read-only copy: change the one it comes from")
        return parts.live.writer()

    def add(photo: bytes, label: str, join: bool = True) -> Summary:
        with changed() as writer:
            if not join and label.strip() in writer:
                raise ExistsError(f"the label {label!r} exists: to add to it, give it as the label")
            summary = writer.add(photo, label.strip())
        if summary.conflicts:
            raise ExistsError(summary.conflicts[0])
        return summary

    @router.post("/items", openapi_extra=takes("image/*"))
    async def add_item(request: Request, label: Label, join: bool = True) -> Summary:
        """Add a photo under a label; without `join`, only under a new one. Kits stay valid."""
        return await changes.run(add, await photo_of(request), label, join)

    def add_seen(sighting: int, label: str) -> Summary:
        summary = add(parts.journal.picture(sighting), label)
        parts.answers.name(sighting, as_text(label.strip()))
        return summary

    @router.post("/sightings/{sighting}/enrol", tags=["sightings"])
    async def enrol(sighting: Id, label: Label) -> Summary:
        """Add a sighting's picture to the gallery, and give the sighting that label."""
        return await changes.run(add_seen, sighting, label)

    def remove(label: str | None, photo: int | None) -> Removed:
        with changed() as writer, _as_missing():
            return Removed(removed=writer.remove(*filter(None, [label]), photo=photo))

    @router.delete("/items")
    async def remove_item(label: str | None = None, photo: MaybeId = None) -> Removed:
        """Remove every photo of a label, or one photo by its id."""
        if bool(label) == (photo is not None):
            raise SettingsError("give label or photo: one of the two")
        return await changes.run(remove, label, photo)

    @router.get("/photos/{photo}", response_class=Response, responses=gives("image/jpeg"))
    def picture(
        photo: Id,
        side_px: Annotated[int, Query(ge=16, le=PICTURE_SIDE_PX)] = PICTURE_SIDE_PX,
    ) -> Response:
        """Download the index's copy of a photo."""
        with _as_missing():
            pixels = np.asarray(index.picture(photo))
        return Response(photos.to_jpeg(pixels, side_px, PICTURE_QUALITY), media_type="image/jpeg")

    return router


@contextmanager
def _as_missing() -> Iterator[None]:
    try:
        yield
    except GalleryError as error:
        raise MissingError(str(error)) from None
