"""A new index grows beside its final name, and takes that name only once it is whole."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from airglance.core.errors import AirglanceError, StorageError
from airglance.index import finder
from airglance.index.store import Store

log = logging.getLogger("airglance")


@contextmanager
def draft(path: Path, job: str) -> Iterator[Store]:
    """Open the draft that an interrupted run of the same `job` left, or else a new one."""
    partial = path.with_name(f"{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror}") from error
    if path.is_file():
        _warn_of_its_kits(path)
    with closing(Store(partial, create=True)) as store:
        if store.setting("job") != job:
            with store.transaction():
                for table in ("photos", "kits", "sqlite_sequence"):
                    store.run(f"DELETE FROM {table}")
                store.set("job", job)
        try:
            yield store
        except ValueError:
            if not store.value("SELECT count(*) FROM photos"):
                partial.unlink()
            raise
    # SQLite would play the journal of a killed writer of the old file back into the new one.
    path.with_name(f"{path.name}-journal").unlink(missing_ok=True)
    for old in finder.files_of(path).values():
        old.unlink()
    for kit, file in finder.files_of(partial).items():
        file.replace(finder.path_of(path, kit))
    partial.replace(path)


def _warn_of_its_kits(path: Path) -> None:
    """Do so while there is time to stop. What is no index, or is damaged, has none to lose."""
    with suppress(AirglanceError), closing(Store(path)) as old:
        if kits := old.column("SELECT id FROM kits ORDER BY number"):
            log.warning(
                "replacing %s drops its kits (%s): cameras that hold one stop working until they "
                "get the new kit, unless it comes out the same. `add` and `refit` keep old kits",
                *(path, ", ".join(kits)),
            )
