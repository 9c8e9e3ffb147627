"""An SQLite file of ours: opening it, transactions, copies, and its errors in plain words."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib import resources
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from airglance.core.errors import FormatError, StorageError

_WAIT_FOR_LOCK_S = 120

T = TypeVar("T")


class Database:
    """One connection, shared by threads under a lock. A kind of file fills in these fields."""

    kind: ClassVar[str]
    mark: ClassVar[bytes]
    """Its `application_id`."""
    schema: ClassVar[str]
    """The file that makes its tables, beside the class's module."""
    version: ClassVar[int] = 1
    one_user: ClassVar[bool] = False
    """Whether it stays locked for as long as it is open."""

    def __init__(self, path: Path, *, create: bool = False) -> None:
        self.path = path
        self._lock = threading.RLock()
        with self._explained():
            self._db = sqlite3.connect(
                path,
                1 if self.one_user else _WAIT_FOR_LOCK_S,
                isolation_level=None,
                check_same_thread=False,
            )
        try:
            self._prepare(create)
        except BaseException:
            self.close()
            raise

    def _prepare(self, create: bool) -> None:
        with self._explained():
            self._db.execute("PRAGMA foreign_keys = ON")
            self._db.execute("PRAGMA secure_delete = ON")
            if self.one_user:
                self._db.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
            if create and not self.value("SELECT count(*) FROM sqlite_schema"):
                schema = resources.files(type(self).__module__.rpartition(".")[0]) / self.schema
                self._db.executescript(schema.read_text("utf-8"))
        with self.transaction(writes=False):
            if self.value("PRAGMA application_id") != int.from_bytes(self.mark):
                raise FormatError(f"{self.path} is not an Airglance {self.kind}")
            if (version := self.value("PRAGMA user_version")) != self.version:
                raise FormatError(
                    f"{self.path} is a version {version} {self.kind}: it needs a newer Airglance"
                )
            if self.path.stat().st_size % self.value("PRAGMA page_size"):
                raise FormatError(f"{self.path} is cut or damaged")

    def close(self) -> None:
        """Close the file."""
        with self._lock:
            self._db.close()

    @contextmanager
    def transaction(self, *, writes: bool = True) -> Iterator[None]:
        """See one state of the file throughout the block, and keep all of its changes or none."""
        with self._lock, self._explained():
            if self._db.in_transaction:
                yield
                return
            self._db.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
            with self._db:
                yield

    def run(self, sql: str, *parameters: Any) -> list[Any]:
        """Run one statement, and return its rows."""
        with self._lock, self._explained():
            return self._db.execute(sql, parameters).fetchall()

    def column(self, sql: str, *parameters: Any) -> list[Any]:
        """Return the first value of each row."""
        return [row[0] for row in self.run(sql, *parameters)]

    def value(self, sql: str, *parameters: Any) -> Any:
        """Return the first value of the first row, or None."""
        return next(iter(self.column(sql, *parameters)), None)

    def records(self, kind: type[T], sql: str, *parameters: Any) -> list[T]:
        """Return each row as a dataclass whose fields are its columns."""
        with self._lock, self._explained():
            rows = self._db.execute(sql, parameters)
            names = [column[0] for column in rows.description]
            return [kind(**dict(zip(names, row, strict=True))) for row in rows]

    def record(self, kind: type[T], sql: str, *parameters: Any) -> T | None:
        """Return the first row as a dataclass, or None."""
        return next(iter(self.records(kind, f"{sql} LIMIT 1", *parameters)), None)

    def save(self, table: str, record: Any) -> None:
        """Write a dataclass as the row of its `id`. With None there, it gets a new one."""
        fields = vars(record)
        record.id = self.value(
            f"REPLACE INTO {table} ({', '.join(fields)}) "
            f"VALUES ({', '.join('?' * len(fields))}) RETURNING id",
            *fields.values(),
        )

    def setting(self, key: str, default: Any = None) -> Any:
        """Return a stored setting."""
        value = self.value("SELECT value FROM settings WHERE key = ?", key)
        return default if value is None else value

    def set(self, key: str, value: Any) -> None:
        """Store a setting."""
        self.run("REPLACE INTO settings VALUES (?, ?)", key, value)

    def state(self) -> tuple[int, int]:
        """Return a value that changes whenever this or another process changes the file."""
        return self.value("PRAGMA data_version"), self._db.total_changes

    def copy_to(self, path: Path) -> None:
        """Write one state of the file into a new one, whatever others are doing to it."""
        with self.transaction(writes=False), closing(sqlite3.connect(path)) as copy:
            self._db.backup(copy)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.ProgrammingError as error:
            raise StorageError(f"{self.path}: {error}") from error
        except sqlite3.DatabaseError as error:
            code = error.sqlite_errorcode & 0xFF
            if code == sqlite3.SQLITE_NOTADB:
                raise FormatError(f"{self.path} is not an Airglance {self.kind}") from error
            if code == sqlite3.SQLITE_CORRUPT:
                raise FormatError(f"{self.path} is cut or damaged") from error
            if code == sqlite3.SQLITE_BUSY and self.one_user:
                raise StorageError(
                    f"{self.path} is in use: stop the other program, or give this one its own "
                    f"{self.kind}"
                ) from error
            if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
                raise StorageError(
                    f"{self.path}: {error}; nothing is lost: make room, and run the same again"
                ) from error
            raise StorageError(f"{self.path}: {error}") from error
