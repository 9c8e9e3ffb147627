"""A camera on a thin radio link asks a server what it sees, and is answered for a few bytes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from airglance.camera.camera import Camera
    from airglance.camera.scene import Scene
    from airglance.camera.sender import Sender
    from airglance.core.cluster import cluster
    from airglance.core.devices import device
    from airglance.core.errors import AirglanceError
    from airglance.core.messages import Reception, Segment
    from airglance.core.symbols import NoisySymbols
    from airglance.index.answers import Answer, Match
    from airglance.index.index import Index
    from airglance.links.registry import open_link
    from airglance.server.server import Server

__all__ = [
    "AirglanceError",
    "Answer",
    "Camera",
    "Index",
    "Match",
    "NoisySymbols",
    "Reception",
    "Scene",
    "Segment",
    "Sender",
    "Server",
    "cluster",
    "device",
    "open_link",
]

# Imported on first use: a camera has none of the server's libraries, and `--help` needs neither's.
_HOMES = {
    "AirglanceError": "core.errors",
    "Answer": "index.answers",
    "Camera": "camera.camera",
    "Index": "index.index",
    "Match": "index.answers",
    "NoisySymbols": "core.symbols",
    "Reception": "core.messages",
    "Scene": "camera.scene",
    "Segment": "core.messages",
    "Sender": "camera.sender",
    "Server": "server.server",
    "cluster": "core.cluster",
    "device": "core.devices",
    "open_link": "links.registry",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
