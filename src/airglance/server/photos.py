"""The gallery photos that sightings name, in an index that may have been replaced since."""

from contextlib import suppress
from dataclasses import replace
from functools import cache

from airglance.core.errors import GalleryError
from airglance.index.answers import Match
from airglance.index.index import Index
from airglance.server.records import Sighting

NO_PHOTO = 0


def with_todays_photos(index: Index, sightings: list[Sighting]) -> list[Sighting]:
    """Give each match the id that its label and path now have; `NO_PHOTO` if they have none."""

    @cache
    def photos(label: str) -> dict[int, str]:
        with suppress(GalleryError):  # It has just been removed.
            if label in index:
                return index.photos(label)
        return {}

    def today(match: Match) -> Match:
        # A match with no path is any photo of its label.
        alike = [n for n, path in photos(match.label).items() if match.path in (path, "")]
        return match if match.photo in alike else replace(match, photo=max(alike, default=NO_PHOTO))

    return [one.model_copy(update={"matches": [*map(today, one.matches)]}) for one in sightings]
