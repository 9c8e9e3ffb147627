"""What a camera must not forget when it restarts: its queries, and the airtime it has spent."""

import secrets
from dataclasses import dataclass

from airglance.core.database import Database
from airglance.core.errors import BusyError
from airglance.links.duty import DAY_S
from airglance.links.exchange import NUMBERS

MOST_WAITING = 10_000
KEPT = 256
"""Sent queries whose pictures can still be asked for."""


@dataclass
class Query:
    """One photo on its way: a row of the table."""

    name: str
    captured_at: float
    jpeg: bytes
    framed: bool
    kit: str | None
    message: bytes
    is_picture: bool = False
    asked_for: bool = False
    """Whether this is the picture of an earlier query, under that one's number."""
    number: int | None = None
    sent: int = 0
    gap_start: int = 0
    gap_end: int = 0
    repairs: int = 0
    done: bool = False
    answered: bool = False
    packets: int = 0
    bytes: int = 0
    airtime_s: float = 0.0
    downlinks: int = 0
    downlink_airtime_s: float = 0.0
    id: int | None = None

    @property
    def gap(self) -> range:
        """The bytes that the server has asked for again."""
        return range(self.gap_start, self.gap_end)


class Outbox(Database):
    """A queue in one file."""

    kind = "outbox"
    mark = b"AGLO"
    schema = "outbox.sql"
    one_user = True

    @property
    def waiting(self) -> int:
        """How many queries are not yet sent in full."""
        return int(self.value("SELECT count(*) FROM queries WHERE done = 0"))

    def put(self, query: Query) -> None:
        """Add a query at the end."""
        if self.waiting >= MOST_WAITING:
            raise BusyError(f"{self.path} holds {MOST_WAITING} unsent queries: send those first")
        self.save("queries", query)

    def first(self) -> Query | None:
        """Return the query that is next to go. A picture that was asked for waits for them all."""
        return self.record(Query, "SELECT * FROM queries WHERE done = 0 ORDER BY asked_for, id")

    def numbered(self, number: int, *, asked_for: bool = False) -> Query | None:
        """Return the latest query that went under this number, or its picture."""
        return self.record(
            Query,
            "SELECT * FROM queries WHERE number = ? AND asked_for = ? ORDER BY id DESC",
            *(number, asked_for),
        )

    def next_number(self) -> int:
        """Count a query. The count starts at random, in case the server knew another outbox."""
        number = int(self.setting("number", secrets.randbelow(NUMBERS)))
        self.set("number", (number + 1) % NUMBERS)
        return number

    def finish(self, query: Query) -> None:
        """Take a query out of the queue, and forget the oldest that have left it."""
        query.done = True
        with self.transaction():
            self.save("queries", query)
            self.run(
                "DELETE FROM queries WHERE id IN "
                "(SELECT id FROM queries WHERE done = 1 ORDER BY id DESC LIMIT -1 OFFSET ?)",
                KEPT,
            )

    def spent(self, now: float) -> list[tuple[float, float]]:
        """Return the time and airtime of the last day's packets, the latest first."""
        # A board with no clock of its own can start in the past.
        self.run("UPDATE spent SET at = ? WHERE at > ?", now, now)
        self.run("DELETE FROM spent WHERE at <= ?", now - DAY_S)
        return self.run("SELECT at, airtime_s FROM spent ORDER BY rowid DESC")

    def spend(self, now: float, airtime_s: float) -> None:
        """Count a packet, before it goes."""
        self.run("INSERT INTO spent VALUES (?, ?)", now, airtime_s)

    def has_seen(self, signature: bytes) -> bool:
        """Say whether a watched file has been dealt with."""
        return bool(self.value("SELECT 1 FROM files WHERE signature = ?", signature))

    def see(self, signature: bytes) -> None:
        """Note that a watched file has been dealt with."""
        self.run("INSERT OR IGNORE INTO files VALUES (?)", signature)
