"""Copying an index, and its journal, while they are in use."""

import os
from contextlib import ExitStack, closing
from pathlib import Path

from airglance.core.database import Database
from airglance.core.errors import SettingsError
from airglance.core.files import PathLike, existing_file, refuse_existing, written_whole
from airglance.index.store import Store
from airglance.server.journal import Journal, journal_path


def backup(index: PathLike, to: PathLike, *, overwrite: bool = False) -> list[Path]:
    """Write a copy that can be served as it is, and return its files. The owner's token stays."""
    source, target = existing_file(index, "index"), Path(to)
    if target.is_dir():
        target /= source.name
    copies: dict[Path, tuple[type[Database], Path]] = {target: (Store, source)}
    if journal_path(source).exists():
        copies[journal_path(target)] = Journal, journal_path(source)
    for path in copies:
        if path.exists() and any(path.samefile(original) for _, original in copies.values()):
            raise SettingsError(f"{path} is what is being copied: choose another name")
        if not overwrite:
            refuse_existing(path)
    with ExitStack() as written:
        for path, (kind, original) in copies.items():
            scratch = written.enter_context(written_whole(path, overwrite=overwrite))
            os.close(os.open(scratch, os.O_CREAT | os.O_RDWR, original.stat().st_mode & 0o777))
            with closing(kind(original)) as database:
                database.copy_to(scratch)
        # SQLite would play what a killed writer left of an older copy back into the new one.
        for path in copies:
            for suffix in ("-journal", "-wal", "-shm"):
                Path(f"{path}{suffix}").unlink(missing_ok=True)
    return list(copies)
