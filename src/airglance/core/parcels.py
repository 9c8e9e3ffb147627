"""Pickling work for a cluster, with each heavy part in a parcel of its own."""

import hashlib
import io
import tempfile
import uuid
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import cloudpickle

from airglance.core import modules
from airglance.core.carried import files_of
from airglance.core.errors import SettingsError
from airglance.core.files import written_whole
from airglance.core.settings import Settings
from airglance.core.work import Shared

# Bytes as long as this are a network's graph, which many objects hold.
_LONG_BYTES = 1 << 20
_MEMO = type(cache(print))

RAW = "bytes "
"""The start of the token of a parcel that holds plain bytes, and no pickle."""


@dataclass(frozen=True, eq=False)
class Parcel:
    """A pickle that names its `parts` by their tokens."""

    token: str
    data: bytes
    parts: tuple["Parcel", ...] = ()

    def whole(self) -> dict[str, "Parcel"]:
        """Return it, and then all that it needs, by token."""
        return {self.token: self} | {t: p for part in self.parts for t, p in part.whole().items()}


class Call:
    """A call that unpickling makes."""

    def __init__(self, function: Callable[..., object], *arguments: object) -> None:
        self._call = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # An object's own memo would be looked up by name. It arrives empty.
        if isinstance(value, _MEMO) and not getattr(value, "__qualname__", "").isidentifier():
            return _memo, (value.__wrapped__, value.cache_parameters()["maxsize"])
        if isinstance(value, Settings) and (files := files_of(value)):
            state = value.__getstate__()
            state["__dict__"] = state["__dict__"] | {
                name: Call(_copied, type(getattr(value, name)), file.name, file.read_bytes())
                for name, file in files.items()
            }
            return object.__new__, (type(value),), state
        return super().reducer_override(value)


def _memo(function: Callable[..., object], size: int | None) -> Callable[..., object]:
    return lru_cache(size)(function)


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="airglance-")


def _copied(kind: Callable[[Path], object], name: str, data: bytes) -> object:
    """Write a file that a setting named, and return the setting's value here."""
    path = Path(_scratch().name, hashlib.sha256(data).hexdigest(), name)
    if not path.exists():
        with written_whole(path, overwrite=True) as scratch:
            scratch.write_bytes(data)
    return kind(path)


def dumps(value: object, pickler: type[_Pickler] = _Pickler) -> bytes:
    """Pickle a value. Classes and functions that have no module to be imported from go whole."""
    file = io.BytesIO()
    try:
        pickler(file).dump(value)
    except SettingsError:
        raise
    except Exception as error:  # An object's own pickling may raise anything.
        raise SettingsError(f"a part of the job cannot be sent to workers: {error}") from error
    return file.getvalue()


class Packer:
    """Packs each `Shared` object once, and keeps its parcel for as long as it lives."""

    def __init__(self) -> None:
        self._alive = weakref.WeakValueDictionary[str, Parcel]()
        self._kept: dict[int | str, Parcel] = {}

    def tokens(self) -> set[str]:
        """Return the tokens of the parcels that may yet be needed."""
        return set(self._alive)

    def packed(self, value: object) -> Parcel:
        """Return a new parcel."""
        for module in modules.given():
            cloudpickle.register_pickle_by_value(module)
        parts: dict[str, Parcel] = {}
        apart = self._apart

        class Parting(_Pickler):
            def persistent_id(self, part: object) -> str | None:
                if part is value or (parcel := apart(part)) is None:
                    return None
                parts[parcel.token] = parcel
                return parcel.token

        parcel = Parcel(uuid.uuid4().hex, dumps(value, Parting), tuple(parts.values()))
        self._alive.update(parcel.whole())
        return parcel

    def _apart(self, part: object) -> Parcel | None:
        if type(part) is bytes and len(part) >= _LONG_BYTES:
            token = RAW + hashlib.sha256(part).hexdigest()
            return self._kept.setdefault(token, Parcel(token, part))
        if not isinstance(part, Shared):
            return None
        if id(part) not in self._kept:
            self._kept[id(part)] = self.packed(part)
            weakref.finalize(part, self._kept.pop, id(part))
        return self._kept[id(part)]
