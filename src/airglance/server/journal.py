"""The file beside an index that holds all else a server must not lose.

It is a file of its own so that a frame is stored at once, however long `add` holds the index.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from airglance.core.database import Database
from airglance.core.errors import BusyError, MissingError, StorageError
from airglance.core.files import PathLike
from airglance.links.duty import DAY_S
from airglance.links.exchange import check_name
from airglance.server.records import Device, DeviceRow, Sighting, SightingRow

MOST_DEVICES = 200_000
# RockBLOCK repeats a webhook for longest.
_UPLINK_MEMORY_S = 14 * DAY_S
_PAGE = 500


def journal_path(index: PathLike) -> Path:
    """Return where an index's journal is."""
    return Path(f"{index}.sightings")


@contextmanager
def sole_use(index: PathLike, advice: str) -> Iterator[None]:
    """Keep any other server off an index's journal. The lock ends with its process."""
    path = journal_path(index)
    lock = FileLock(f"{path.resolve()}.lock", timeout=0, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise StorageError(f"a server is using {path}: stop it, or {advice}") from None
    except OSError as error:
        raise StorageError(f"cannot write beside {index}: {error.strerror}") from error
    try:
        yield
    finally:
        lock.release()


class Journal(Database):
    """What is committed here is on the disk."""

    kind = "journal"
    mark = b"AGLS"
    schema = "journal.sql"

    @classmethod
    def beside(cls, index: PathLike) -> Self:
        """Open an index's journal, or make one that only its owner can read."""
        # Closing a file that SQLite has open in this process would drop SQLite's locks.
        if not (path := journal_path(index)).exists():
            os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
        journal = cls(path, create=True)
        journal.run("PRAGMA synchronous = FULL")
        journal.run("PRAGMA temp_store = MEMORY")  # What a savepoint may have to undo.
        return journal

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """Keep all of the block's changes or none, within the caller's transaction."""
        self.run("SAVEPOINT packet")
        try:
            yield
        except BaseException:
            self.run("ROLLBACK TO packet")
            raise
        finally:
            self.run("RELEASE packet")

    def device(self, name: str) -> DeviceRow:
        """Return a device, or a new one that is not yet saved."""
        found = self.record(DeviceRow, "SELECT * FROM devices WHERE name = ?", check_name(name))
        # None is ever deleted, so the last id is their number.
        if not found and (self.value("SELECT max(id) FROM devices") or 0) >= MOST_DEVICES:
            raise BusyError(f"the server knows {MOST_DEVICES} devices, which is its limit")
        return found or DeviceRow(name)

    def devices(self, limit: int | None) -> list[Device]:
        """List them by name: all, or as many as `limit` of those that were last heard."""
        latest = "SELECT * FROM devices ORDER BY heard_at DESC LIMIT ?"
        rows = self.records(DeviceRow, f"SELECT * FROM ({latest}) ORDER BY name", limit or -1)
        return [row.shown() for row in rows]

    def sighting(self, number: int) -> SightingRow:
        """Return the sighting of this id."""
        if not (row := self.record(SightingRow, "SELECT * FROM sightings WHERE id = ?", number)):
            raise MissingError(f"no sighting with id {number}")
        return row

    def latest(self, device: str, number: int) -> SightingRow | None:
        """Return a device's latest sighting under one of its own numbers."""
        sql = "SELECT * FROM sightings WHERE device = ? AND number = ? ORDER BY id DESC"
        return self.record(SightingRow, sql, device, number)

    def last_number(self, device: str) -> int | None:
        """Return the device's own number for its latest sighting."""
        sql = "SELECT number FROM sightings WHERE device = ? ORDER BY id DESC LIMIT 1"
        number: int | None = self.value(sql, device)
        return number

    def wanted(self, device: str) -> tuple[int, int] | None:
        """Return the number of the first query whose picture a device owes, and its most bytes."""
        sql = "SELECT number, picture_bytes FROM sightings WHERE device = ? AND picture = 'asked'"
        return next(iter(self.run(f"{sql} ORDER BY id LIMIT 1", device)), None)

    def revision(self) -> int:
        """Return the number of the latest change to any sighting."""
        return int(self.value("SELECT ifnull(max(revision), 0) FROM sightings"))

    def revise(self, row: SightingRow) -> None:
        """Save a sighting as the latest change."""
        row.revision = self.revision() + 1
        self.save("sightings", row)

    def sightings(
        self,
        *,
        device: str | None = None,
        label: str | None = None,
        since: datetime | None = None,
        before: int | None = None,
        after: int | None = None,
        limit: int = _PAGE,
    ) -> list[Sighting]:
        """List the newest first; or else those changed `after` a revision, in order of change."""
        tests = {
            "device = ?": device,
            "label IS nullif(?, '')": label,
            "captured_at >= ?": since and since.timestamp(),
            "id < ?": before,
            "revision > ?": after,
        }
        given = {test: value for test, value in tests.items() if value is not None}
        order = "id DESC" if after is None else "revision"
        sql = f"SELECT * FROM sightings WHERE {' AND '.join(given) or 1} ORDER BY {order} LIMIT ?"
        return [row.shown() for row in self.records(SightingRow, sql, *given.values(), limit)]

    def pages(
        self, device: str | None, label: str | None, since: datetime | None
    ) -> Iterator[list[Sighting]]:
        """List all that match, a few at a time, so that cameras are served in between."""
        before = None
        while page := self.sightings(device=device, label=label, since=since, before=before):
            yield page
            before = page[-1].id

    def picture(self, sighting: int) -> bytes:
        """Return the JPEG that a camera sent."""
        if not (jpeg := self.value("SELECT jpeg FROM pictures WHERE sighting = ?", sighting)):
            raise MissingError(f"sighting {sighting} has no picture: ask its camera for one")
        return bytes(jpeg)

    def is_new(self, identity: tuple[object, ...], at: float) -> bool:
        """Say whether an uplink comes for the first time. Remember it for 14 days from `at`."""
        digest = hashlib.sha256(ascii(identity).encode()).digest()[:16]
        return bool(self.run("INSERT OR IGNORE INTO uplinks VALUES (?, ?) RETURNING 1", digest, at))

    def take_downlink(self, device: str, most_a_day: int | None, now: float) -> bool:
        """Count a downlink against a daily limit, unless that is used up."""
        if most_a_day is not None:
            sql = "SELECT count(*) FROM downlinks WHERE device = ? AND at > ?"
            if self.value(sql, device, now - DAY_S) >= most_a_day:
                return False
            self.run("INSERT INTO downlinks VALUES (?, ?)", device, now)
        return True

    def forget_old(self, now: float) -> None:
        """Drop what was kept only to know repeats and to count."""
        with self.transaction():
            self.run("DELETE FROM uplinks WHERE at < ?", now - _UPLINK_MEMORY_S)
            self.run("DELETE FROM downlinks WHERE at < ?", now - DAY_S)
