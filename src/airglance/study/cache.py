"""A study's finished work, kept in one SQLite file so that a run that was cut short resumes."""

import hashlib
import inspect
import sqlite3
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path

from airglance.core.errors import StorageError
from airglance.core.files import Arrays, pack, unpack
from airglance.study.data.dataset import Item


def hash_of(*values: object) -> str:
    """Name values briefly."""
    return hashlib.sha256(repr(values).encode()).hexdigest()


@cache
def code_digest(owner: Callable[..., object]) -> str:
    """Name the package's code and the file of `owner`, so that no edit meets stale results."""
    files = {*Path(__file__).parents[1].rglob("*.py"), Path(inspect.getsourcefile(owner) or "")}
    digests = sorted(hashlib.sha256(file.read_bytes()).digest() for file in files if file.is_file())
    return hashlib.sha256(b"".join(digests)).hexdigest()


class Cache:
    """Values by keys that name all that they depend on. It may be shared by threads."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self._digests: dict[Item, str] = {}
        self._file = sqlite3.connect(path, 60, isolation_level=None, check_same_thread=False)
        for setting in ("journal_mode = WAL", "synchronous = NORMAL"):
            self._run(f"PRAGMA {setting}")
        self._run("CREATE TABLE IF NOT EXISTS work (key BLOB PRIMARY KEY, value BLOB NOT NULL)")

    def digest(self, item: Item) -> str:
        """Name a photo by its contents, and its box."""
        if item not in self._digests:
            source = item.source
            data = source.read_bytes() if isinstance(source, Path) else source.tobytes()
            self._digests[item] = hashlib.sha256(data).hexdigest() + str(item.box or "")
        return self._digests[item]

    def data(self, key: tuple[object, ...], make: Callable[[], bytes]) -> bytes:
        """Return the value of `key`, making and keeping it if there is none."""
        name = bytes.fromhex(hash_of(*key))
        if rows := self._run("SELECT value FROM work WHERE key = ?", name):
            return bytes(rows[0][0])
        value = make()
        self._run("REPLACE INTO work VALUES (?, ?)", name, value)
        return value

    def arrays(self, key: tuple[object, ...], make: Callable[[], Arrays]) -> Arrays:
        """As `data`, for named arrays."""
        return unpack(self.data(key, lambda: pack(make())))

    def close(self) -> None:
        """Close the file."""
        self._file.close()

    def _run(self, statement: str, *values: bytes) -> list[tuple[bytes]]:
        try:
            with self._lock:
                return self._file.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise StorageError(
                f"cannot use the cache {self._path} ({error}); it can be deleted"
            ) from None
