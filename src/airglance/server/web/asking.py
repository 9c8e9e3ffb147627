"""The routes that ask: a search, cameras' frames, networks' webhooks and the page's trials."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from airglance.core.errors import MessageError, SettingsError
from airglance.core.messages import MAX_QUERY_BYTES
from airglance.core.photos import is_jpeg
from airglance.core.settings import Settings
from airglance.index.answers import Answer
from airglance.schemes.glance.wire import LONGEST_BYTES
from airglance.server.access import Caller
from airglance.server.limits import PHOTO_FRAMES
from airglance.server.networks.contract import Network, Uplink, log, parsed
from airglance.server.networks.registry import HOOKS
from airglance.server.parts import Parts
from airglance.server.searcher import ANSWER
from airglance.server.trials import Result, Trial
from airglance.server.web.arrivals import Arrivals
from airglance.server.web.common import (
    OCTETS,
    KitId,
    Lane,
    charge,
    gives,
    known_parameters,
    photo_of,
    takes,
)
from airglance.server.web.searchers import Searchers

S = TypeVar("S", bound=Settings)

_JSON = "application/json"


class Hex(BaseModel, extra="forbid"):
    """A message as `airglance encode` prints it."""

    message: str = Field(pattern=r"^(\s*[0-9a-fA-F]{2})*\s*$")


class _KitOption(Settings):
    kit: str | None = Field(None, max_length=64, description="The camera's; by default, each.")


class FrameOptions(_KitOption):
    """The parameters of a frame."""

    device: str | None = None


class SearchOptions(_KitOption):
    """The parameters of a search."""

    top: int = Field(5, ge=1, le=100, description="How many labels to list.")
    bytes: int | None = Field(None, ge=1, le=MAX_QUERY_BYTES, description="How many to use.")


class Taken(BaseModel):
    """What a webhook is told."""

    ignored: str | None = Field(default=None, description="Why the event made no sighting.")


def routes(parts: Parts, photos: Lane, searchers: Searchers) -> APIRouter:
    """Return the routes."""
    router, live = APIRouter(tags=["asking"]), parts.live
    arrivals, checked = Arrivals(parts, searchers), [Depends(known_parameters)]
    bodies = takes(OCTETS, "image/*", options=SearchOptions)
    bodies["requestBody"]["content"][_JSON] = {"schema": Hex.model_json_schema()}

    @router.post("/api/search", response_model=Answer, openapi_extra=bodies)
    async def search(request: Request) -> Response:
        """Answer a message or a photo, cut to `bytes`. No sighting is kept.

        A camera's token gets the label and the confidence, and no matches.
        """
        options = _read(SearchOptions, request)
        kit, top, size = options.kit, options.top, options.bytes
        kind, body = request.headers.get("content-type", OCTETS), await photo_of(request)
        is_photo = kind.startswith("image/") or is_jpeg(body) or body.startswith(b"\x89PNG")
        of_camera = charge(parts, request, PHOTO_FRAMES if is_photo else 1)
        if is_photo:
            kit, body = await photos.run(live.encode, body, kit, size or LONGEST_BYTES)
        elif kind.startswith(_JSON):
            body = bytes.fromhex(parsed(Hex, body, '{"message": HEX}').message)
        elif not kind.startswith(OCTETS):
            raise HTTPException(415, f"the Content-Type here is {OCTETS}, {_JSON} or image/*")
        if len(body) > MAX_QUERY_BYTES:
            raise HTTPException(413, f"a message to search is {MAX_QUERY_BYTES} bytes at most")
        start = time.perf_counter()
        found = await searchers.search(body[:size], kit, top)
        parts.metrics.search_s.observe(time.perf_counter() - start)
        if of_camera:
            found = ANSWER.dump_json(replace(ANSWER.validate_json(found), matches=()))
        return Response(found, media_type=_JSON)

    @router.post(
        "/api/frames",
        response_class=Response,
        responses=gives(OCTETS),
        openapi_extra=takes(OCTETS, options=FrameOptions),
    )
    async def frame(request: Request) -> Response:
        """Take one frame of a camera, and give the reply; 204 if there is none.

        The frame is on the disk by then. A camera's token names the device by itself.
        """
        caller: Caller = request.scope["caller"]
        options = _read(FrameOptions, request)
        if not (name := caller.name or options.device):
            raise SettingsError("say which camera this is: ?device=NAME")
        uplink = Uplink(name, await request.body(), kit=options.kit)
        reply = await arrivals.receive(parts.networks["http"], uplink)
        return Response(reply, 200 if reply else 204, media_type=OCTETS)

    def hook_of(network: Network) -> Callable[[Request], Awaitable[Taken]]:
        async def hook(request: Request) -> Taken:
            """Take a network's event, in its makers' format."""
            uplink = network.read_hook(await request.body(), request.headers, request.query_params)
            if uplink is None:
                return Taken(ignored="the event holds no frame")
            try:
                await arrivals.receive(network, uplink)
            except MessageError as error:
                # The network did no wrong, and would stop calling a webhook that fails.
                log.warning("%s: ignored a packet: %s", network.name, error)
                return Taken(ignored=str(error))
            return Taken()

        return hook

    for kind in HOOKS:
        router.post(f"/hooks/{kind.name}", name=f"{kind.name} webhook", openapi_extra=takes(_JSON))(
            hook_of(parts.networks[kind.name])
        )

    @router.post("/api/trials", dependencies=checked, openapi_extra=takes("image/*"))
    async def begin_trial(request: Request, kit: KitId = None) -> Trial:
        """Encode a photo once, to be asked at many sizes."""
        return await photos.run(parts.trials.begin, await photo_of(request), kit)

    @router.get("/api/trials/{trial}", dependencies=checked)
    async def trial_result(
        trial: str,
        size: Annotated[int, Query(alias="bytes", ge=1, le=LONGEST_BYTES)] = 50,
        link: Annotated[str | None, Query(max_length=200)] = None,
        seed: Annotated[int, Query(ge=0)] = 0,
    ) -> Result:
        """Answer so many bytes of it, with their cost on a packet radio and their keypoints."""
        return await photos.run(parts.trials.result, trial, size, link, seed)

    return router


def _read(options: type[S], request: Request) -> S:
    """FastAPI's own reading of parameters would take a third of a short search's time."""
    given: dict[str, Any] = dict(request.query_params)
    return options(**given)
