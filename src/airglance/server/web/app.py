"""The routes put together, behind the guard."""

from importlib import metadata, resources
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp

from airglance.core.errors import AirglanceError, BusyError, ExistsError, ExtraError, MissingError
from airglance.offload.contract import Task
from airglance.server.parts import Parts
from airglance.server.web import asking, gallery, offloading, sightings
from airglance.server.web.common import Lane, gives, known_parameters
from airglance.server.web.guard import Guard, refusal
from airglance.server.web.searchers import Searchers

# The first that fits. Any other error is in what was asked.
_STATUSES = {MissingError: 404, ExistsError: 409, BusyError: 429, ExtraError: 501, OSError: 503}


class Refusal(BaseModel):
    """Why a request was refused, in one line."""

    error: str


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Tell of the token, which the guard reads before any route."""
        schema = super().openapi()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return schema | {"security": [{"token": []}, {}]}


def make_app(parts: Parts, tasks: dict[str, Task]) -> ASGIApp:
    """Return the ASGI application."""
    searchers = Searchers(parts.live)
    app = _App(
        lifespan=searchers.running,
        title="Airglance",
        version=metadata.version("airglance"),
        # Their pages would load scripts from elsewhere.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        responses={"4XX": {"model": Refusal}},
    )
    page, photos = str(resources.files("airglance.server") / "page"), Lane("photos", 16)
    app.include_router(asking.routes(parts, photos, searchers))
    for router in (offloading.routes(parts, tasks), gallery.routes(parts), sightings.routes(parts)):
        app.include_router(router, dependencies=[Depends(known_parameters)])

    @app.get("/health", tags=["running"])
    def health() -> dict[str, str]:
        """Say that the index and the journal can be read, and if a broker is cut off. No token."""
        parts.live.index.kit_ids()
        parts.journal.setting("id")
        if down := ", ".join(name for name, ready in parts.connections if not ready.is_set()):
            problem = f"not connected to the broker of {down}; the server's log says why"
            return {"status": "degraded", "problem": problem}
        return {"status": "ok"}

    @app.get("/metrics", tags=["running"], response_class=Response, responses=gives("text/plain"))
    def metrics() -> Response:
        """Count, for Prometheus."""
        return Response(generate_latest(parts.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    def home() -> Response:
        return FileResponse(f"{page}/index.html")

    app.mount("/page", StaticFiles(directory=page))
    for kind in (AirglanceError, HTTPException, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _refuse)
    return Guard(app, parts)


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(error.status_code, error.detail)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return refusal(400, f"{first['loc'][-1]}: {first['msg']}")
    status = next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 400)
    return refusal(status, str(error))
