"""What the routes share."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Annotated, Any, TypeVar

from fastapi import Path, Query, Request
from starlette.exceptions import HTTPException

from airglance.core.errors import BusyError, SettingsError
from airglance.core.settings import Settings
from airglance.server.access import Caller
from airglance.server.parts import Parts

T = TypeVar("T")

OCTETS = "application/octet-stream"
KitId = Annotated[str | None, Query(max_length=64, description="One of the index's kits.")]
Label = Annotated[str, Query(min_length=1, max_length=500)]
_MOST_ID = (1 << 63) - 1
Id = Annotated[int, Path(ge=0, le=_MOST_ID)]
MaybeId = Annotated[int | None, Query(ge=0, le=_MOST_ID)]


class Lane:
    """A thread for one kind of work, with a bounded queue. A slow kind holds up no other."""

    def __init__(self, kind: str, most_waiting: int) -> None:
        self._kind, self._most, self._waiting = kind, most_waiting, 0
        self.thread = ThreadPoolExecutor(1, kind)

    @contextmanager
    def place(self) -> Iterator[None]:
        """Hold a place in the queue, or refuse at once."""
        if self._waiting >= self._most:
            raise BusyError(f"{self._most} {self._kind} are waiting, which is the limit")
        self._waiting += 1
        try:
            yield
        finally:
            self._waiting -= 1

    async def run(self, work: Callable[..., T], *arguments: Any) -> T:
        """Do the work in its turn."""
        with self.place():
            return await asyncio.get_running_loop().run_in_executor(self.thread, work, *arguments)


async def known_parameters(request: Request) -> None:
    """Refuse a parameter that its route would pass over: a misspelt filter must not list all."""
    names = [field.alias for field in request.scope["route"].dependant.query_params]
    for name in request.query_params:
        if name not in names:
            valid = f"the valid ones: {', '.join(names)}" if names else "this route takes none"
            raise SettingsError(f"unknown parameter {name[:40]!r}; {valid}")
        if len(request.query_params.getlist(name)) > 1:
            raise SettingsError(f"the parameter {name!r} is given twice")


def charge(parts: Parts, request: Request, frames: int) -> bool:
    """Count a request against its camera's rate. Say whether it is a camera's."""
    caller: Caller = request.scope["caller"]
    if caller.role == "camera":
        parts.rates.charge(caller.name, frames)
    return caller.role == "camera"


def takes(*kinds: str, options: type[Settings] = Settings) -> dict[str, Any]:
    """Tell OpenAPI of a body that is bytes as they are, and of `options` that are read by hand."""
    content = {kind: {"schema": {"type": "string", "format": "binary"}} for kind in kinds}
    parameters = [
        {"name": name, "in": "query", "schema": schema}
        for name, schema in options.model_json_schema()["properties"].items()
    ]
    return {"requestBody": {"required": True, "content": content}, "parameters": parameters}


def gives(kind: str) -> dict[int | str, dict[str, Any]]:
    """Tell OpenAPI of a response that is not JSON."""
    return {200: {"content": {kind: {}}}}


async def photo_of(request: Request) -> bytes:
    """Return a body that is a photo's file."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "send the photo itself, and no form: curl --data-binary @PHOTO")
    return await request.body()
