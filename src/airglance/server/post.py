"""Letters out: downlinks and notices. Each is stored with its cause, and sent until it arrives."""

import logging
import threading
import time
from collections.abc import Callable

from airglance.core.errors import AirglanceError, NetworkError
from airglance.links import web
from airglance.server.journal import Journal
from airglance.server.metrics import Metrics

CLIENT_ERRORS = range(400, 500)
"""A network's API refuses a downlink for good with one of these."""

_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.5, 60.0
_BATCH, _MOMENT_S = 100, 0.1

log = logging.getLogger("airglance")


class RefusedError(NetworkError):
    """The other side will never take this letter."""


def deliver(url: str, body: bytes, headers: dict[str, str], hopeless: range | set[int]) -> bytes:
    """Post a letter, and return the response. A `hopeless` status is not worth another try."""
    status, response = web.post(url, body, {"Content-Type": "application/json"} | headers)
    if not 200 <= status < 300:
        kind = RefusedError if status in hopeless and status != 429 else NetworkError
        raise kind(f"{url.split('/')[2]} answers with status {status}")
    return response


class Post:
    """Each destination has a thread, which sends its letters in order."""

    def __init__(self, journal: Journal, metrics: Metrics) -> None:
        self._journal, self._metrics = journal, metrics
        self._closing = threading.Event()
        self._rounds: dict[str, tuple[threading.Event, threading.Thread]] = {}

    def serve(self, destination: str, send: Callable[[bytes], None]) -> None:
        """Start on a destination's letters, those of an earlier run first."""
        due = threading.Event()
        thread = threading.Thread(target=self._round, args=(destination, send, due), daemon=True)
        self._rounds[destination] = due, thread
        thread.start()

    def put(self, destination: str, body: bytes, lasts_s: float) -> None:
        """Store a letter, within the caller's transaction."""
        sql = "INSERT INTO letters VALUES (NULL, ?, ?, ?)"
        self._journal.run(sql, destination, time.time() + lasts_s, body)
        if destination in self._rounds:
            self._rounds[destination][0].set()

    def expire(self, now: float) -> None:
        """Give up on letters that have waited too long."""
        if lost := len(
            self._journal.run("DELETE FROM letters WHERE expires_at < ? RETURNING 1", now)
        ):
            self._metrics.letters.labels("expired").inc(lost)
            log.warning("gave up on %d downlinks or notices that could not be delivered", lost)

    def close(self) -> None:
        """Stop. What is unsent goes after the next start."""
        self._closing.set()
        for due, thread in self._rounds.values():
            due.set()
            thread.join()

    def _round(self, destination: str, send: Callable[[bytes], None], due: threading.Event) -> None:
        pause_s = _FIRST_PAUSE_S
        while not self._closing.is_set():
            due.clear()
            try:
                if not self._send_some(destination, send) and not self._closing.is_set():
                    due.wait()
                pause_s = _FIRST_PAUSE_S
            except (AirglanceError, OSError) as error:
                self._metrics.letters.labels("failed").inc()
                if pause_s == _FIRST_PAUSE_S:
                    log.warning("%s; trying again", error)
                self._closing.wait(pause_s)
                pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)

    def _send_some(self, destination: str, send: Callable[[bytes], None]) -> bool:
        """Strike off in one write those that went in a moment. Say whether any were waiting."""
        sql = "SELECT id, body FROM letters WHERE destination = ? AND expires_at >= ? ORDER BY id"
        letters = self._journal.run(f"{sql} LIMIT ?", destination, time.time(), _BATCH)
        last, until = 0, time.monotonic() + _MOMENT_S
        try:
            for number, body in letters:
                try:
                    send(body)
                    self._metrics.letters.labels("delivered").inc()
                except RefusedError as error:
                    self._metrics.letters.labels("refused").inc()
                    log.warning("%s; dropped", error)
                last = number
                if time.monotonic() > until:
                    break
        finally:
            if last:
                sql = "DELETE FROM letters WHERE destination = ? AND id BETWEEN ? AND ?"
                self._journal.run(sql, destination, letters[0][0], last)
        return bool(letters)
