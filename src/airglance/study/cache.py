"""A study's finished work, kept in one SQLite file so that a run that was cut short resumes."""

import hashlib
import inspect
import secrets
import sqlite3
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import TypeAlias, TypeVar

from airglance.core import modules
from airglance.core.carried import files_of
from airglance.core.errors import StorageError
from airglance.core.identity import identity
from airglance.core.settings import Settings
from airglance.core.work import spread
from airglance.study.data.dataset import Item

Key: TypeAlias = tuple[object, ...]
T = TypeVar("T")


def hash_of(*values: object) -> str:
    """Name values briefly."""
    return hashlib.sha256(repr(values).encode()).hexdigest()


@cache
def code_digest(owner: Callable[..., object]) -> str:
    """Name the package's code and that of `owner`, so that no edit meets stale results.

    A user's class may call on any of the user's files that are loaded.
    """
    file = Path(inspect.getsourcefile(owner) or "")
    files = {file} if owner.__module__.startswith("airglance.") else {file, *modules.own()}
    return hash_of(identity(), sorted(own.read_bytes() for own in files if own.is_file()))


def sources_of(part: Settings) -> list[object]:
    """Name the code and the files behind a link's or another part's settings."""
    files = [hashlib.sha256(file.read_bytes()).digest() for file in files_of(part).values()]
    # Nothing shows whether a function of the user's is the same as it was.
    functions = (name for name in type(part).model_fields if callable(getattr(part, name)))
    return [code_digest(type(part)), files, [secrets.token_hex() for _ in functions]]


def _name(key: Key) -> bytes:
    return bytes.fromhex(hash_of(*key))


class Cache:
    """Values by keys that name all that they depend on."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._digests: dict[Item, str] = {}
        self._file = sqlite3.connect(path, 60, isolation_level=None)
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

    def has(self, key: Key) -> bool:
        """Say whether a value is kept under `key`."""
        return bool(self._run("SELECT 1 FROM work WHERE key = ?", _name(key)))

    def data(self, key: Key, make: Callable[[], bytes]) -> bytes:
        """Return the value of `key`, making and keeping it if there is none."""
        if not self.has(key):
            self._keep(key, make())
        return self._kept(key)

    def each(
        self,
        work: Callable[[T], bytes],
        jobs: Iterable[tuple[Key, T]],
        share: Callable[[T], float] = lambda job: 0,
    ) -> Iterator[bytes]:
        """Yield each key's value in order. Those that are missing are made with `spread`.

        A new value is kept once the caller is done with it.
        """
        order: deque[tuple[Key, bool]] = deque()
        coming: set[bytes] = set()

        def missing() -> Iterator[T]:
            for key, job in jobs:
                is_new = _name(key) not in coming and not self.has(key)
                order.append((key, is_new))
                if is_new:
                    coming.add(_name(key))
                    yield job

        for value in spread(work, missing(), share=share):
            while not order[0][1]:
                yield self._kept(order.popleft()[0])
            yield value
            self._keep(order.popleft()[0], value)
        yield from (self._kept(key) for key, _ in order)

    def is_empty(self) -> bool:
        """Say whether nothing is kept."""
        return not self._run("SELECT 1 FROM work LIMIT 1")

    def close(self) -> None:
        """Close the file."""
        self._file.close()

    def _kept(self, key: Key) -> bytes:
        return bytes(self._run("SELECT value FROM work WHERE key = ?", _name(key))[0][0])

    def _keep(self, key: Key, value: bytes) -> None:
        self._run("REPLACE INTO work VALUES (?, ?)", _name(key), value)

    def _run(self, statement: str, *values: bytes) -> list[tuple[bytes]]:
        try:
            return self._file.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise StorageError(
                f"cannot use the cache {self._path} ({error}); it can be deleted"
            ) from None
