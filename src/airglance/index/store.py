"""The SQLite file under an index."""

from importlib import resources
from pathlib import Path
from typing import NamedTuple

from airglance.core.database import Database


class Tally(NamedTuple):
    """How much a gallery holds."""

    photos: int
    labels: int


class Store(Database):
    """docs/formats.md describes its tables."""

    kind = "index"
    mark = b"AGLI"
    schema = "schema.sql"

    def __init__(self, path: Path, *, create: bool = False) -> None:
        self.place = path.absolute()
        self._file = self._file_there()
        super().__init__(path, create=create)
        self._file = self._file or self._file_there()

    def replaced(self) -> bool:
        """Say whether another file has taken this one's name."""
        return self._file_there() not in (None, self._file)

    def has_label(self, label: str) -> bool:
        """Say whether any photo has this label."""
        return bool(self.value("SELECT 1 FROM photos WHERE label = ?", label))

    def keeps_tallies(self) -> bool:
        """Say whether it has the tables of tallies.sql. It gets them when it is first changed."""
        return bool(self.value("SELECT 1 FROM sqlite_schema WHERE name = 'tally'"))

    def keep_tallies(self) -> None:
        """Give it those tables, if it lacks them."""
        if not self.keeps_tallies():
            script = (resources.files(__package__) / "tallies.sql").read_text("utf-8")
            with self.transaction():
                for statement in () if self.keeps_tallies() else script.split("\n\n"):
                    self.run(statement)

    def tally(self) -> Tally:
        """Count the photos and the labels."""
        counted = "SELECT count(*), count(DISTINCT label) FROM photos"
        return Tally(*self.run("SELECT * FROM tally" if self.keeps_tallies() else counted)[0])

    def unfinished(self) -> int:
        """Count the photos that have no record under any kit."""
        among = (
            "(SELECT DISTINCT photo AS id FROM unenrolled)" if self.keeps_tallies() else "photos"
        )
        return int(
            self.value(
                f"SELECT count(*) FROM {among} "
                "WHERE NOT EXISTS (SELECT 1 FROM records WHERE photo = id)"
            )
        )

    def unenrolled(self, kit: int) -> list[int]:
        """Return the photos that have no record under a kit."""
        self.keep_tallies()
        return self.column("SELECT photo FROM unenrolled WHERE kit = ?", kit)

    def enrol(
        self, photo: int, kit: int, vector: bytes, probe: bytes | None, detail: bytes
    ) -> None:
        """Keep a photo's record under a kit."""
        self.run("REPLACE INTO records VALUES (?, ?, ?, ?)", photo, kit, vector, probe)
        self.run("REPLACE INTO details VALUES (?, ?, ?)", photo, kit, detail)

    def _file_there(self) -> tuple[int, int] | None:
        try:
            found = self.place.stat()
        except OSError:
            return None
        return found.st_dev, found.st_ino
