"""Keeping each sighting's answer true to what has arrived and to the gallery, and announcing it."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from airglance.core.errors import AirglanceError, PhotoError
from airglance.core.photos import is_jpeg
from airglance.index.answers import Answer, Match
from airglance.links.duty import DAY_S
from airglance.schemes.glance.wire import LONGEST_BYTES
from airglance.server import stopping
from airglance.server.journal import Journal
from airglance.server.live import LiveIndex
from airglance.server.metrics import Metrics
from airglance.server.outlets import Outlet
from airglance.server.parcels import reception_of
from airglance.server.post import Post
from airglance.server.records import SightingRow

SILENCE_S = 600
"""After this long with no packet, an exchange is announced as it stands."""
MOST_SEARCHED_AGAIN = 10_000

_NOTICE_LASTS_S = 7 * DAY_S
_BATCH = 20


class Ahead(NamedTuple):
    """The answer to a whole message, found before its frame's turn came."""

    answer: Answer
    kit: str | None
    newest_photo: int


class Answers:
    """Its `refine`, `read_picture` and `save` run within the caller's transaction."""

    def __init__(
        self,
        live: LiveIndex,
        journal: Journal,
        post: Post,
        outlets: Sequence[Outlet],
        metrics: Metrics,
    ) -> None:
        self._live, self._journal, self._post = live, journal, post
        self._outlets, self._metrics = outlets, metrics
        self.newest_photo = live.index.newest_photo()
        """Of the gallery, as it was last seen."""

    def refine(
        self,
        row: SightingRow,
        *,
        only: bool,
        last: bool,
        stops: bool = False,
        ahead: Ahead | None = None,
    ) -> None:
        """Search what has arrived. A final answer gives way only to another final one."""
        reception = reception_of(row.message, row.held, ended=bool(row.ended))
        try:
            self.newest_photo = newest = self._live.index.newest_photo()
            if only and ahead and self._still_holds(ahead, row.given_kit):
                look = stopping.Look(ahead.answer, True)
            else:
                with self._metrics.search_s.time():
                    look = stopping.look(
                        self._live, reception, row.given_kit, only=only, last=last, stops=stops
                    )
        except AirglanceError as error:
            row.problem, row.state = str(error), "final" if last else row.state
            return
        answer = look.answer
        # A label that has been given is taken back only when it is no longer the likely one.
        if answer.matches and answer.matches[0].label == row.label and answer.confidence >= 0.5:
            answer = replace(answer, label=row.label)
        if look.settled or row.state != "final":
            _take(row, answer)
            row.state, row.newest_photo = "final" if look.settled else "open", newest

    def read_picture(self, row: SightingRow, jpeg: bytes) -> None:
        """Answer a camera that has no kit, by encoding its picture here."""
        try:
            # A few bytes of another format can unfold into a hundred megapixels.
            if not is_jpeg(jpeg):
                raise PhotoError("a photo in frames is a JPEG")
            row.given_kit, row.message = self._live.encode(jpeg, None, LONGEST_BYTES)
        except AirglanceError as error:
            row.problem, row.state = str(error), "final"
            return
        row.held, row.ended = b"\1" * len(row.message), True
        self.refine(row, only=True, last=True)

    def save(self, row: SightingRow) -> None:
        """Store a sighting, with a notice for each way out if its answer is news."""
        before, news = row.announced, row.state != "open" and row.announced != (row.label or "")
        if news:
            row.announced = row.label or ""
        self._journal.revise(row)
        if news:
            self._metrics.sightings.labels("named" if row.label else "no_match").inc()
            for outlet in self._outlets:
                # Whoever was told a label is told when it is taken back.
                if outlet.wants(row.label) or (before and outlet.wants(before)):
                    body = row.shown().model_dump_json().encode()
                    self._post.put(outlet.name, body, _NOTICE_LASTS_S)

    def name(self, sighting: int, label: str) -> None:
        """Take the user's word for a sighting whose picture was enrolled under this label."""
        with self._journal.transaction():
            row = self._journal.sighting(sighting)
            photo, path = max(self._live.index.photos(label).items())
            _take(row, Answer(label, 1.0, (Match(label, path, 1.0, photo),), row.kit or ""))
            row.state = "final"
            self.save(row)

    def lapse(self, now: float) -> bool:
        """Close some exchanges that have fallen silent. Say whether more may be waiting."""
        with self._journal.transaction():
            rows = self._journal.records(
                SightingRow,
                "SELECT * FROM sightings WHERE state = 'open' AND heard_at < ?1 UNION "
                "SELECT * FROM sightings WHERE picture = 'coming' AND heard_at < ?1 LIMIT ?2",
                *(now - SILENCE_S, _BATCH),
            )
            for row in rows:
                if row.picture == "coming":
                    row.picture = "gone"
                    if row.state == "open":
                        row.problem = "part of the picture never arrived"
                elif row.ended:
                    self.refine(row, only=False, last=True)
                if row.state == "open":
                    row.state = "lapsed"
                self.save(row)
        return len(rows) == _BATCH

    def stale(self, newest: int) -> list[int]:
        """List the unmatched sightings that the gallery has grown since, the latest first."""
        # An older copy of the index may have taken its place, and will give the same ids again.
        self._journal.run(
            "UPDATE sightings SET newest_photo = ?2 WHERE newest_photo > ?2 AND id IN "
            "(SELECT id FROM sightings WHERE label IS NULL ORDER BY id DESC LIMIT ?1)",
            *(MOST_SEARCHED_AGAIN, newest),
        )
        return self._journal.column(
            "SELECT id FROM (SELECT id, newest_photo, state, length(message) AS size "
            "FROM sightings WHERE label IS NULL ORDER BY id DESC LIMIT ?) "
            "WHERE newest_photo < ? AND state != 'open' AND size",
            *(MOST_SEARCHED_AGAIN, newest),
        )

    def search_again(self, sighting: int, newest: int) -> None:
        """Only a new photo can name it: each `add` must not give a stranger another chance."""
        with self._journal.transaction():
            row = self._journal.sighting(sighting)
            if row.label is not None or row.state == "open" or row.newest_photo >= newest:
                return
            known, row.newest_photo = row.newest_photo, newest
            reception = reception_of(row.message, row.held, ended=bool(row.ended))
            try:
                self._live.index.kit(row.kit)  # To the kits of another index, it is noise.
                answer = self._live.search(
                    reception, row.given_kit, stopping.TOP, stopping.LAST_SHARE
                )
            except ValueError:  # Its kit is gone, or its scheme needs what was lost.
                answer = None
            if answer and answer.label and max(self._live.index.photos(answer.label)) > known:
                _take(row, answer)
                self.save(row)
            else:
                self._journal.save("sightings", row)

    def _still_holds(self, ahead: Ahead, kit: str | None) -> bool:
        same_kit = ahead.kit == kit or self._live.index.kit_ids() == [kit]
        return same_kit and ahead.newest_photo == self.newest_photo


def _take(row: SightingRow, answer: Answer) -> None:
    row.label, row.confidence, row.kit = answer.label, answer.confidence, answer.kit or None
    row.matches, row.problem = json.dumps([vars(match) for match in answer.matches]), None
