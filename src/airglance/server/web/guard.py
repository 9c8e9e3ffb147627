"""What every request must pass before a route sees it: who asks, from where, and how much."""

import asyncio
from urllib.parse import parse_qs

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from airglance.server.access import OWNER, Caller, is_loopback
from airglance.server.parts import Parts

MAX_PHOTO_BYTES = 1 << 25
MAX_BODY_BYTES = 1 << 18
MOST_UPLOADS = 8
"""Bodies over `MAX_BODY_BYTES` that may be in hand at once."""
UPLOAD_S = 120

_PUBLIC = ("/", "/health", "/openapi.json")
_CAMERAS = ("/api/frames", "/api/search", "/api/offload", "/api/kit")
_PHOTOS = ("/api/search", "/api/offload", "/api/items", "/api/trials")
# RockBLOCK's webhooks cannot be given a header.
_TOKEN_IN_QUERY = "/hooks/rockblock"
_RELAYED = {b"forwarded", b"x-forwarded-for", b"x-forwarded-host", b"x-real-ip"}
_POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    b"img-src 'self' data: blob:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY),
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


def refusal(status: int, reason: str) -> JSONResponse:
    """Return the one form that every refusal has."""
    extra = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}
    return JSONResponse(
        {"error": reason.encode(errors="replace").decode()}, status, extra.get(status)
    )


class Guard:
    """Whatever it does not list is the owner's alone. It leaves the `caller` in the scope."""

    def __init__(self, app: ASGIApp, parts: Parts) -> None:
        self._app, self._parts, self._uploads = app, parts, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
                if message["status"] >= 400:
                    self._parts.metrics.refusals.labels(message["status"]).inc()
            await send(message)

        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        headers, path = dict(scope["headers"]), scope["path"]
        most = MAX_PHOTO_BYTES if path in _PHOTOS else MAX_BODY_BYTES
        size = int(headers.get(b"content-length", most * (b"transfer-encoding" in headers)))
        large = size > MAX_BODY_BYTES
        try:
            if not (path in _PUBLIC or path.startswith("/page/")):
                _refuse_other_sites(headers)
                scope["caller"] = _permitted(await self._caller(scope, headers), path)
            if size > most:
                raise _too_large(most)
            if large and self._uploads >= MOST_UPLOADS:
                raise HTTPException(429, f"{MOST_UPLOADS} photos are in hand, which is the limit")
        except HTTPException as error:
            await refusal(error.status_code, error.detail)(scope, receive, send_guarded)
            return
        self._uploads += large
        try:
            await self._app(scope, _bounded(receive, most) if size else receive, send_guarded)
        finally:
            self._uploads -= large

    async def _caller(self, scope: Scope, headers: dict[bytes, bytes]) -> Caller:
        kind, _, token = headers.get(b"authorization", b"").decode("latin-1").partition(" ")
        if kind.lower() != "bearer":
            query = scope["query_string"] if scope["path"] == _TOKEN_IN_QUERY else b""
            token = parse_qs(query.decode("latin-1")).get("token", [""])[0]
        if token:
            if caller := await asyncio.to_thread(self._parts.tokens.holder, token.strip()):
                return caller
            raise HTTPException(401, "the token is wrong, or was revoked")
        # Another name for this address may be a web site's own, or a tunnel's from outside.
        host = headers.get(b"host", b"").decode("latin-1")
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if self._parts.open_to_all and is_loopback(name) and _RELAYED.isdisjoint(headers):
            return OWNER
        raise HTTPException(401, "this needs a token: send Authorization: Bearer TOKEN")


def _refuse_other_sites(headers: dict[bytes, bytes]) -> None:
    """Browsers say where a request comes from, and no page can make them say otherwise."""
    site, origin = headers.get(b"sec-fetch-site"), headers.get(b"origin")
    if site is None:
        ours = origin is None or origin.partition(b"://")[2] == headers.get(b"host")
    else:
        ours = site in (b"same-origin", b"none")
    if not ours:
        raise HTTPException(403, "other web sites may not use this server")


def _permitted(caller: Caller, path: str) -> Caller:
    if caller.role == "camera" and path not in _CAMERAS:
        raise HTTPException(403, "a camera's token only asks, and fetches the kit")
    if caller.role == "network" and not path.startswith("/hooks/"):
        raise HTTPException(403, "a network's token only calls the webhooks")
    return caller


def _too_large(most: int) -> HTTPException:
    return HTTPException(413, f"this request's body is {most} bytes at most")


def _bounded(receive: Receive, most: int) -> Receive:
    """Hold a body to its size, though it gave none, and to its time."""
    deadline: float | None = asyncio.get_running_loop().time() + UPLOAD_S
    size = 0

    async def counted() -> Message:
        nonlocal size, deadline
        try:
            async with asyncio.timeout_at(deadline):
                message = await receive()
        except TimeoutError:
            raise HTTPException(408, f"a body must arrive within {UPLOAD_S} s") from None
        size += len(message.get("body", b""))
        deadline = deadline if message.get("more_body") else None
        if size > most:
            raise _too_large(most)
        return message

    return counted
