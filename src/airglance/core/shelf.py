"""A worker's side of a cluster: the parcels that each client sent it, and the running of tasks."""

import io
import pickle
import threading
import time
from typing import Any

from threadpoolctl import threadpool_limits

from airglance.core.errors import ExtraError
from airglance.core.identity import identity
from airglance.core.parcels import RAW, dumps

# A client that was killed cannot clear its shelf. One that was only quiet fills it again.
_STALE_S = 900


class _Shelf:
    def __init__(self) -> None:
        self.parcels: dict[str, _Held] = {}
        self.used_at = time.monotonic()


class _Held:
    """A parcel, which the first task to need it opens."""

    def __init__(self, data: bytes, is_open: bool) -> None:
        self._value: Any = data
        self._is_open, self._lock = is_open, threading.Lock()

    def opened(self, parcels: dict[str, "_Held"]) -> Any:
        with self._lock:
            if not self._is_open:
                self._value, self._is_open = _loads(self._value, parcels), True
        return self._value


_shelves: dict[str, _Shelf] = {}


def keep(client: str, tokens: set[str]) -> tuple[str, set[str]]:
    """Drop the client's other parcels. Return what runs here, and the tokens that are held."""
    shelf = _shelves.pop(client, _Shelf())
    shelf.parcels = {token: held for token, held in shelf.parcels.items() if token in tokens}
    for other in [c for c, s in _shelves.items() if time.monotonic() > s.used_at + _STALE_S]:
        del _shelves[other]
    if shelf.parcels:
        _shelves[client] = shelf
    return identity(), set(shelf.parcels)


def put(client: str, parcels: dict[str, bytes]) -> None:
    """Hold parcels for a client."""
    held = {token: _Held(data, token.startswith(RAW)) for token, data in parcels.items()}
    shelf = _shelves.setdefault(client, _Shelf())
    shelf.parcels = held | shelf.parcels


def run(client: str, tokens: list[str], items: list[bytes]) -> bytes | None:
    """Call the first parcel on each item. Return the results and their time, if all are here."""
    shelf = _shelves.get(client, _Shelf())
    shelf.used_at, parcels = time.monotonic(), shelf.parcels
    if not parcels.keys() >= set(tokens):
        return None
    work = parcels[tokens[0]].opened(parcels)
    threadpool_limits(1)
    start = time.perf_counter()
    results = [work(_loads(item, {})) for item in items]
    return dumps((results, time.perf_counter() - start))


def _loads(data: bytes, parcels: dict[str, _Held]) -> Any:
    unpickler = _Unpickler(io.BytesIO(data))
    unpickler.parcels = parcels
    try:
        return unpickler.load()
    except ExtraError:
        raise
    except (ImportError, AttributeError) as error:
        raise ExtraError(
            f"a worker cannot import what the job uses ({error}): install that on the workers"
        ) from None


class _Unpickler(pickle.Unpickler):
    parcels: dict[str, _Held]

    def persistent_load(self, token: str) -> Any:
        return self.parcels[token].opened(self.parcels)
