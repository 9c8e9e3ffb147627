"""A new index grows beside its final name, and takes that name only once it is whole."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from airglance.core.errors import StorageError
from airglance.index import finder
from airglance.index.store import Store


@contextmanager
def draft(path: Path, job: str) -> Iterator[Store]:
    """Open the draft that an interrupted run of the same `job` left, or else a new one."""
    partial = path.with_name(f"{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror}") from error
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
        file.replace(f"{path}.{kit}.finder")
    partial.replace(path)
