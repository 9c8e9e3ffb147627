"""What the routes share."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, TypeVar

from fastapi import Query, Request
from starlette.exceptions import HTTPException

from airglance.core.errors import BusyError
from airglance.server.access import Caller
from airglance.server.parts import Parts

T = TypeVar("T")

OCTETS = "application/octet-stream"
KitId = Annotated[str | None, Query(max_length=64, description="One of the index's kits.")]
Label = Annotated[str, Query(min_length=1, max_length=500)]
MOST_ID = (1 << 63) - 1


class Lane:
    """A thread for one kind of work, with a bounded queue. A slow kind holds up no other."""

    def __init__(self, kind: str, most_waiting: int) -> None:
        self._kind, self._most, self._waiting = kind, most_waiting, 0
        self._thread = ThreadPoolExecutor(1, kind)

    async def run(self, work: Callable[..., T], *arguments: Any) -> T:
        """Do the work in its turn, or refuse it at once."""
        if self._waiting >= self._most:
            raise BusyError(f"{self._most} {self._kind} are waiting, which is the limit")
        self._waiting += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, work, *arguments)
        finally:
            self._waiting -= 1


def charge(parts: Parts, request: Request, frames: int) -> bool:
    """Count a request against its camera's rate. Say whether it is a camera's."""
    caller: Caller = request.scope["caller"]
    if caller.role == "camera":
        parts.rates.charge(caller.name, frames)
    return caller.role == "camera"


def takes(*kinds: str) -> dict[str, Any]:
    """Tell OpenAPI of a body that is bytes as they are."""
    content = {kind: {"schema": {"type": "string", "format": "binary"}} for kind in kinds}
    return {"requestBody": {"required": True, "content": content}}


def gives(kind: str) -> dict[int | str, dict[str, Any]]:
    """Tell OpenAPI of a response that is not JSON."""
    return {200: {"content": {kind: {}}}}


async def photo_of(request: Request) -> bytes:
    """Return a body that is a photo's file."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "send the photo itself, and no form: curl --data-binary @PHOTO")
    return await request.body()
