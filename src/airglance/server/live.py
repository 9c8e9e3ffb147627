"""An index in service: searched on one connection while it is changed on another."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache

from airglance.camera.camera import Camera
from airglance.core.errors import GalleryError, MessageError
from airglance.core.files import PathLike
from airglance.core.messages import Reception
from airglance.index.answers import Answer
from airglance.index.index import Index
from airglance.links.exchange import KIT_PORTS, port_of

_CAMERAS = 2


class LiveIndex:
    """Threads may share it."""

    def __init__(self, path: PathLike) -> None:
        self.index = Index.open(path)
        self.path, self._writing = path, threading.Lock()
        self._writer: Index | None = None
        self._cameras: Callable[[str], Camera] = lru_cache(_CAMERAS)(
            lambda kit: Camera(self.index.kit(kit))
        )
        self._kit_files: Callable[[str], bytes] = lru_cache(1)(self.index.kit_file)

    def search(
        self, message: bytes | Reception, kit: str | None, top: int = 5, share: float = 1.0
    ) -> Answer:
        """Answer with a `share` of the false-match rate, split among the kits that are tried."""
        share /= 1 if kit else len(self.index.kit_ids())
        rate = None if share == 1 else share * self.index.false_match_rate
        return self.index.search(message, kit=kit, top=top, false_match_rate=rate)

    def camera(self, kit: str | None) -> Camera:
        """Return a camera that holds this kit, or else the newest that sends bytes."""
        if kit:
            return self._cameras(self.index.kit(kit).id)
        cameras = map(self._cameras, reversed(self.index.kit_ids()))
        if (camera := next((one for one in cameras if one.sends_bytes), None)) is None:
            raise GalleryError("no kit of the index sends bytes: refit it with one that does")
        return camera

    def encode(self, photo: bytes, kit: str | None, max_bytes: int) -> tuple[str, bytes]:
        """Return the id of the kit that `camera` picks, and a photo's message under it."""
        camera = self.camera(kit)
        return camera.kit_id, camera.encode(photo, max_bytes)

    def kit_on(self, port: int | None) -> str | None:
        """Return the kit that a LoRaWAN port stands for, if just one does."""
        kits = [kit for kit in self.index.kit_ids() if port_of(kit) == port] if port else []
        return kits[0] if len(kits) == 1 else None

    def lacks_kit_on(self, port: int | None) -> bool:
        """Say whether a LoRaWAN port is of those that stand for kits, but for none of these."""
        return port in KIT_PORTS and all(port != port_of(kit) for kit in self.index.kit_ids())

    def kit_file(self, kit: str | None) -> tuple[str, bytes]:
        """Return a kit's id and its file. Downloads at one time share the bytes."""
        name = self.index.kit(kit).id
        return name, self._kit_files(name)

    def warm_up(self) -> None:
        """Load the gallery and compile the hot loops, so that the first camera need not wait."""
        for kit in self.index.kit_ids():
            with suppress(MessageError):
                self.index.search(bytes(range(240)), kit=kit)

    @contextmanager
    def writer(self) -> Iterator[Index]:
        """Give the connection for changes, to one thread at a time."""
        with self._writing:
            self._writer = self._writer or Index.open(self.path)
            yield self._writer

    def close(self) -> None:
        """Close both connections."""
        with self._writing:
            for index in filter(None, (self.index, self._writer)):
                index.close()
