"""The file that `airglance train` writes for a scheme, version 1. docs/formats.md describes it."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from airglance.core.files import Arrays, existing_file, pack, prefixed, under
from airglance.core.kit import MAX_KIT_BYTES, arrays_of

VERSION = 1


@dataclass(frozen=True)
class Model:
    """A trained scheme."""

    scheme: str
    options: str
    code: Arrays
    backbone: bytes
    """The graph that its features come from; empty if it was trained on feature arrays."""
    losses: Arrays
    """Each stage's mean loss in each epoch."""
    made_for: str = ""
    """If it holds no backbone, the SHA-256 of the one that it needs, where that is known."""

    @classmethod
    def read(cls, path: Path) -> "Model":
        """Read a model file."""
        file = existing_file(path.expanduser(), "model")
        data = file.read_bytes() if file.stat().st_size <= MAX_KIT_BYTES else b""
        arrays = arrays_of(
            data, str(path), "model", VERSION, "a scheme that `airglance train` wrote"
        )
        scheme, options = str(arrays["scheme"]), str(arrays["options"])
        code, backbone = under("code", arrays), arrays["backbone"].tobytes()
        return cls(
            scheme, options, code, backbone, under("losses", arrays), str(arrays["made_for"])
        )

    def file(self) -> bytes:
        """Return the file's bytes."""
        return pack(
            {
                "airglance_model": np.array(VERSION),
                "scheme": np.array(self.scheme),
                "options": np.array(self.options),
                "backbone": np.frombuffer(self.backbone, np.uint8),
                "made_for": np.array(self.made_for),
                **prefixed("code", self.code),
                **prefixed("losses", self.losses),
            }
        )

    @cached_property
    def digest(self) -> str:
        """A short checksum."""
        return hashlib.sha256(self.file()).hexdigest()[:16]
