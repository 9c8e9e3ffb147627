"""The routes of sightings and devices."""

import csv
import io
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import AfterValidator, BaseModel

from airglance.camera.sender import DEFAULT_PICTURE_BYTES
from airglance.core.tables import inert
from airglance.server.parts import Parts
from airglance.server.photos import with_todays_photos
from airglance.server.records import Device, Sighting
from airglance.server.web.common import Id, MaybeId, gives

LabelFilter = Annotated[str | None, Query(description='Empty for "no match".')]
Since = Annotated[
    datetime | None,
    AfterValidator(lambda at: at and at.replace(tzinfo=at.tzinfo or UTC)),
    Query(description="Captured at or after this; in UTC unless it says otherwise."),
]

_NOT_IN_CSV = ("revision", "can_ask", "matches", "message", "missing")
_COLUMNS = [name for name in Sighting.model_fields if name not in _NOT_IN_CSV]


class DeviceSettings(BaseModel, extra="forbid"):
    """What the server should assume of a device, where its packets do not say."""

    kit: str | None = None
    listens: bool = True


def routes(parts: Parts) -> APIRouter:
    """Return the routes."""
    router, journal = APIRouter(prefix="/api", tags=["sightings"]), parts.journal
    current = partial(with_todays_photos, parts.live.index)

    @router.get("/sightings")
    def sightings(
        device: str | None = None,
        label: LabelFilter = None,
        since: Since = None,
        before: MaybeId = None,
        after: MaybeId = None,
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    ) -> list[Sighting]:
        """List the newest first, `before` an id; or follow what changed `after` a revision."""
        return current(
            journal.sightings(
                device=device, label=label, since=since, before=before, after=after, limit=limit
            )
        )

    @router.get("/revision")
    def revision() -> dict[str, int]:
        """Give the latest revision, to follow sightings from."""
        return {"revision": journal.revision()}

    @router.get("/sightings.csv", response_class=Response, responses=gives("text/csv"))
    def as_csv(
        device: str | None = None, label: LabelFilter = None, since: Since = None
    ) -> Response:
        """Export all that match, for a spreadsheet."""
        return _download(_csv(journal.pages(device, label, since)), "csv", "text/csv")

    @router.get("/sightings.jsonl", response_class=Response, responses=gives("application/jsonl"))
    def as_lines(
        device: str | None = None, label: LabelFilter = None, since: Since = None
    ) -> Response:
        """Export all that match, with every field."""
        pages = map(current, journal.pages(device, label, since))
        lines = ("".join(f"{one.model_dump_json()}\n" for one in page) for page in pages)
        return _download(lines, "jsonl", "application/jsonl")

    @router.get("/sightings/{sighting}")
    def one_sighting(sighting: Id) -> Sighting:
        """Describe one."""
        return current([journal.sighting(sighting).shown()])[0]

    @router.post("/sightings/{sighting}/picture")
    def ask_for_picture(
        sighting: Id, size: Annotated[int, Query(alias="bytes")] = DEFAULT_PICTURE_BYTES
    ) -> Sighting:
        """Ask its camera for a JPEG of at most so many bytes."""
        return current([parts.station.ask_for_picture(sighting, size, parts.networks)])[0]

    @router.get(
        "/sightings/{sighting}/picture", response_class=Response, responses=gives("image/jpeg")
    )
    def picture(sighting: Id) -> Response:
        """Download the JPEG that its camera sent."""
        return Response(journal.picture(sighting), media_type="image/jpeg")

    @router.get("/devices")
    def devices(limit: MaybeId = None) -> list[Device]:
        """List the cameras with what each has cost: all, or the `limit` that were last heard."""
        return journal.devices(limit)

    @router.put("/devices")
    def set_device(name: str, settings: DeviceSettings) -> Device:
        """Record a camera's kit, or that it never listens."""
        kit = settings.kit and parts.live.index.kit(settings.kit).id
        with journal.transaction():
            row = journal.device(name)
            row.kit, row.listens = kit or None, settings.listens
            journal.save("devices", row)
        return row.shown()

    return router


def _download(chunks: Iterator[str], suffix: str, kind: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="sightings.{suffix}"'}
    return StreamingResponse(chunks, headers=headers, media_type=kind)


def _csv(pages: Iterable[list[Sighting]]) -> Iterator[str]:
    # Without the mark, Excel reads UTF-8 as the local code page.
    yield f"\ufeff{','.join(_COLUMNS)}\r\n"
    for page in pages:
        file = io.StringIO()
        rows = (sighting.model_dump(mode="json") for sighting in page)
        csv.writer(file).writerows([inert(row[name]) for name in _COLUMNS] for row in rows)
        yield file.getvalue()
