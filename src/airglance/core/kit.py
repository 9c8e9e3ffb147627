"""The kit file, version 1: an encoder's model and its backbone. docs/formats.md describes it."""

import hashlib
import zipfile
from dataclasses import dataclass

import numpy as np

from airglance.core.errors import FormatError
from airglance.core.files import Arrays, pack, prefixed, under, unpack

VERSION = 1
MAX_KIT_BYTES = 900_000_000


@dataclass(frozen=True)
class Kit:
    """A kit file's contents."""

    scheme: str
    model: Arrays
    backbone: bytes
    key: bytes
    """The file's SHA-256, which scrambles the kit's messages."""

    @property
    def id(self) -> str:
        """The name that travels beside a message."""
        return self.key[:4].hex()

    @classmethod
    def read(cls, data: bytes, name: str) -> "Kit":
        """Read a kit file's bytes; `name` is for error messages."""
        arrays = arrays_of(data, name, "kit", VERSION, "an Airglance kit")
        model, backbone = under("model", arrays), arrays["backbone"].tobytes()
        return cls(str(arrays["scheme"]), model, backbone, hashlib.sha256(data).digest())


def arrays_of(data: bytes, name: str, kind: str, version: int, described: str) -> Arrays:
    """Unpack the file `name`, and refuse it unless it is of this `kind` and version."""
    try:
        arrays = unpack(data)
        found = int(arrays[f"airglance_{kind}"])
    except (ValueError, KeyError, TypeError, EOFError, RuntimeError, zipfile.BadZipFile):
        raise FormatError(f"{name} is not {described}, or is cut or damaged") from None
    if found != version:
        raise FormatError(f"{name} is a version {found} {kind}: it needs a newer Airglance")
    return arrays


def kit_file(scheme: str, model: Arrays, backbone: bytes) -> bytes:
    """Return the bytes of a kit file."""
    data = pack(
        {
            "airglance_kit": np.array(VERSION),
            "scheme": np.array(scheme),
            "backbone": np.frombuffer(backbone, np.uint8),
            **prefixed("model", model),
        }
    )
    if len(data) > MAX_KIT_BYTES:
        raise FormatError(f"the kit would be over the limit of {MAX_KIT_BYTES // 10**6} MB")
    return data
