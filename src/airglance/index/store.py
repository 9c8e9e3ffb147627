"""The SQLite file under an index."""

from airglance.core.database import Database


class Store(Database):
    """docs/formats.md describes its tables."""

    kind = "index"
    mark = b"AGLI"
    schema = "schema.sql"
