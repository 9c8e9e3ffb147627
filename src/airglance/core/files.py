"""Writing files whole or not at all, and packing named arrays without pickle."""

import io
import os
import secrets
import struct
import threading
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from airglance.core.errors import ExistsError, MissingError, StorageError

PathLike: TypeAlias = str | os.PathLike[str]
Array: TypeAlias = NDArray[Any]
Arrays: TypeAlias = Mapping[str, Array]

# Thumbnail caches and bins that systems leave among photos, without a leading dot.
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "#recycle", "$RECYCLE.BIN", "System Volume Information"}
# NumPy reads an array's header with `ast`, which in Python 3.11 can fail when threads interleave.
_READING = threading.Lock()
# A ZIP member opens with its size and those of its name and extras; an .npy file with its header's.
_MEMBER, _NPY = struct.Struct("<22xIHH"), struct.Struct("<8xH")


def existing_file(path: PathLike, kind: str) -> Path:
    """Return `path`, or say that the `kind` of file that was wanted is not there."""
    file = Path(path)
    if not file.is_file():
        raise MissingError(f"no {kind} at {file}" + (": it is a folder" if file.is_dir() else ""))
    return file


def refuse_existing(path: Path) -> None:
    """Raise if something is at `path`."""
    if os.path.lexists(path):
        raise ExistsError(f"{path} exists: choose another name, or overwrite it (--overwrite)")


@contextmanager
def written_whole(path: Path, *, overwrite: bool) -> Iterator[Path]:
    """Give a scratch path that takes the place of `path` only once the block has ended well."""
    if not overwrite:
        refuse_existing(path)
    scratch = path.parent / f".{path.name}.{secrets.token_hex(4)}.part"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if scratch.exists():
            scratch.unlink()


def files_below(folder: Path, above: frozenset[Path] = frozenset()) -> list[Path]:
    """List a folder's files, and then its folders'. Links are followed, but not in circles."""
    if folder.resolve() in above:
        return []
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise StorageError(f"cannot read {folder}: {error.strerror}") from error
    entries = [e for e in entries if not e.name.startswith(".") and e.name not in _SYSTEM_FOLDERS]
    files = [entry for entry in entries if not entry.is_dir()]
    for entry in filter(Path.is_dir, entries):
        files += files_below(entry, above | {folder.resolve()})
    return files


def pack(arrays: Arrays) -> bytes:
    """Return an .npz file's bytes. They depend on the arrays alone, so they can be hashed."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name in sorted(arrays):
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                np.save(member, arrays[name], allow_pickle=False)
    return file.getvalue()


def unpack(data: bytes) -> dict[str, Array]:
    """Read what `pack` wrote."""
    with _READING, np.load(io.BytesIO(data), allow_pickle=False) as archive:
        return dict(archive)


def unpack_small(data: bytes) -> dict[str, Array]:
    """Read what `pack` wrote as read-only views, far faster, with no check of its CRCs."""
    arrays, at = {}, 0
    while data.startswith(b"PK\3\4", at):
        size, name_bytes, extra_bytes = _MEMBER.unpack_from(data, at)
        name = data[at + _MEMBER.size : at + _MEMBER.size + name_bytes].decode()
        start = at + _MEMBER.size + name_bytes + extra_bytes
        first = start + _NPY.size + _NPY.unpack_from(data, start)[0]
        shape, by_columns, kind = _header(data[start + _NPY.size - 2 : first])
        values = np.frombuffer(memoryview(data)[first : (at := start + size)], kind)
        arrays[name.removesuffix(".npy")] = values.reshape(shape, order="F" if by_columns else "C")
    return arrays


@lru_cache(4096)
def _header(header: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    with _READING:
        return np.lib.format.read_array_header_1_0(io.BytesIO(header))


def under(prefix: str, arrays: Arrays) -> dict[str, Array]:
    """Return the arrays named `prefix.*`, without the prefix."""
    start = f"{prefix}."
    return {name.removeprefix(start): a for name, a in arrays.items() if name.startswith(start)}


def prefixed(prefix: str, arrays: Arrays) -> dict[str, Array]:
    """Name each array `prefix.name`: the inverse of `under`."""
    return {f"{prefix}.{name}": array for name, array in arrays.items()}
