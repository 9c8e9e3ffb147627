"""The SQLite file under an index."""

from airglance.core.database import Database


class Store(Database):
    """docs/formats.md describes its tables."""

    kind = "index"
    mark = b"AGLI"
    schema = "schema.sql"

    def unenrolled(self, kit: int) -> list[int]:
        """Return the photos that have no record under a kit."""
        return self.column(
            "SELECT id FROM photos EXCEPT SELECT photo FROM records WHERE kit = ?", kit
        )

    def enrol(
        self, photo: int, kit: int, vector: bytes, probe: bytes | None, detail: bytes
    ) -> None:
        """Keep a photo's record under a kit."""
        self.run("REPLACE INTO records VALUES (?, ?, ?, ?)", photo, kit, vector, probe)
        self.run("REPLACE INTO details VALUES (?, ?, ?)", photo, kit, detail)
