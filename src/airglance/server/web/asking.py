"""The routes that ask: a search, cameras' frames, networks' webhooks and the page's trials."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field, TypeAdapter
from starlette.exceptions import HTTPException

from airglance.core.errors import MessageError, SettingsError
from airglance.core.messages import MAX_QUERY_BYTES
from airglance.core.photos import is_jpeg
from airglance.index.answers import Answer
from airglance.server.access import Caller
from airglance.server.limits import PHOTO_FRAMES
from airglance.server.networks.contract import Network, Uplink, parsed
from airglance.server.networks.registry import HOOKS
from airglance.server.parts import Parts
from airglance.server.trials import MOST_BYTES, Result, Trial
from airglance.server.web.common import OCTETS, KitId, Lane, gives, photo_of, takes

_ANSWER = TypeAdapter(Answer)
_JSON = "application/json"


class Hex(BaseModel, extra="forbid"):
    """A message as `airglance encode` prints it."""

    message: str = Field(pattern=r"^(\s*[0-9a-fA-F]{2})*\s*$")


class Taken(BaseModel):
    """What a webhook is told."""

    ignored: str | None = Field(default=None, description="Why the event made no sighting.")


def routes(parts: Parts, photos: Lane) -> APIRouter:
    """Return the routes."""
    router, live = APIRouter(tags=["asking"]), parts.live
    searches, frames = Lane("searches", 500), Lane("frames", 500)
    bodies = takes(OCTETS, "image/*")
    bodies["requestBody"]["content"][_JSON] = {"schema": Hex.model_json_schema()}

    def answer(message: bytes, kit: str | None, top: int) -> Answer:
        with parts.metrics.search_s.time():
            return live.search(message, kit, top)

    def answer_photo(photo: bytes, kit: str | None, top: int, size: int) -> Answer:
        camera = live.camera(kit)
        return answer(camera.encode(photo, size), camera.kit_id, top)

    @router.post("/api/search", response_model=Answer, openapi_extra=bodies)
    async def search(
        request: Request,
        kit: KitId = None,
        top: Annotated[int, Query(ge=1, le=100)] = 5,
        size: Annotated[int | None, Query(alias="bytes", ge=1, le=MAX_QUERY_BYTES)] = None,
    ) -> Response:
        """Answer a message or a photo, cut to `bytes`. No sighting is kept.

        A camera's token gets the label and the confidence, and no matches.
        """
        caller: Caller = request.scope["caller"]
        kind, body = request.headers.get("content-type", OCTETS), await photo_of(request)
        is_photo = kind.startswith("image/") or is_jpeg(body) or body.startswith(b"\x89PNG")
        if caller.role == "camera":
            parts.rates.charge(caller.name, PHOTO_FRAMES if is_photo else 1)
        if is_photo:
            found = await photos.run(answer_photo, body, kit, top, size or MOST_BYTES)
        else:
            if kind.startswith(_JSON):
                body = bytes.fromhex(parsed(Hex, body, '{"message": HEX}').message)
            elif not kind.startswith(OCTETS):
                raise HTTPException(415, f"the Content-Type here is {OCTETS}, {_JSON} or image/*")
            found = await searches.run(answer, body[:size], kit, top)
        found = replace(found, matches=()) if caller.role == "camera" else found
        return Response(_ANSWER.dump_json(found), media_type=_JSON)

    def take(uplink: Uplink) -> bytes | None:
        if uplink.kit:
            live.index.kit(uplink.kit)  # If it is refused, the camera keeps its query.
        return parts.receive(parts.networks["http"], uplink)

    @router.post(
        "/api/frames", response_class=Response, responses=gives(OCTETS), openapi_extra=takes(OCTETS)
    )
    async def frame(request: Request, device: str | None = None, kit: KitId = None) -> Response:
        """Take one frame of a camera, and give the reply; 204 if there is none.

        The frame is on the disk by then. A camera's token names the device by itself.
        """
        caller: Caller = request.scope["caller"]
        if not (name := caller.name or device):
            raise SettingsError("say which camera this is: ?device=NAME")
        reply = await frames.run(take, Uplink(name, await request.body(), kit=kit))
        return Response(reply, 200 if reply else 204, media_type=OCTETS)

    def hook_of(network: Network) -> Callable[[Request], Awaitable[Taken]]:
        async def hook(request: Request) -> Taken:
            """Take a network's event, in its makers' format."""
            uplink = network.read_hook(await request.body(), request.headers, request.query_params)
            if uplink is None:
                return Taken(ignored="the event holds no frame")
            try:
                await frames.run(parts.receive, network, uplink)
            except MessageError as error:
                # The network did no wrong, and would stop calling a webhook that fails.
                return Taken(ignored=str(error))
            return Taken()

        return hook

    for kind in HOOKS:
        router.post(f"/hooks/{kind.name}", name=f"{kind.name} webhook", openapi_extra=takes(_JSON))(
            hook_of(parts.networks[kind.name])
        )

    @router.post("/api/trials", openapi_extra=takes("image/*"))
    async def begin_trial(request: Request, kit: KitId = None) -> Trial:
        """Encode a photo once, to be asked at many sizes."""
        return await photos.run(parts.trials.begin, await photo_of(request), kit)

    @router.get("/api/trials/{trial}")
    async def trial_result(
        trial: str,
        size: Annotated[int, Query(alias="bytes", ge=1, le=MOST_BYTES)] = 50,
        link: Annotated[str | None, Query(max_length=200)] = None,
        seed: Annotated[int, Query(ge=0)] = 0,
    ) -> Result:
        """Answer so many bytes of it, with their cost on a packet radio and their keypoints."""
        return await photos.run(parts.trials.result, trial, size, link, seed)

    return router
