"""Copying an index, and its journal, while they are in use."""

import os
import shutil
import stat
from contextlib import ExitStack, closing
from pathlib import Path

from airglance.core.database import Database
from airglance.core.errors import SettingsError
from airglance.core.files import PathLike, existing_file, refuse_existing, written_whole
from airglance.index.finder import files_of, path_of
from airglance.index.replica import WRITE_BITS
from airglance.index.store import Store
from airglance.server.journal import Journal, journal_path, sole_use


def backup(
    index: PathLike, to: PathLike, *, overwrite: bool = False, replica: bool = False
) -> list[Path]:
    """Write a copy that can be served as it is, and return its files. The owner's token stays.

    A `replica` has no journal and is read-only, for a server that keeps a journal of its own.
    """
    source, target = existing_file(index, "index"), Path(to)
    if target.is_dir():
        target /= source.name
    copies: dict[Path, tuple[type[Database], Path]] = {target: (Store, source)}
    if journal_path(source).exists() and not replica:
        copies[journal_path(target)] = Journal, journal_path(source)
    for path in copies:
        if path.exists() and any(path.samefile(original) for _, original in copies.values()):
            raise SettingsError(f"{path} is what is being copied: choose another name")
        if not overwrite:
            refuse_existing(path)
    with ExitStack() as written:
        if len(copies) > 1 and journal_path(target).exists():
            written.enter_context(sole_use(target, "copy the index alone (--replica)"))
        # A finder that is older than its index can catch up, so these go first.
        finders = {path_of(target, kit): file for kit, file in files_of(source).items()}
        for path in files_of(target).values() - finders.keys():
            path.unlink()
        for path, original in finders.items():
            with written_whole(path, overwrite=True) as scratch:
                shutil.copy(original, scratch)
        for path, (kind, original) in copies.items():
            scratch = written.enter_context(written_whole(path, overwrite=overwrite))
            mode = original.stat().st_mode & 0o777 | stat.S_IWUSR
            os.close(os.open(scratch, os.O_CREAT | os.O_RDWR, mode))
            with closing(kind(original)) as database:
                database.copy_to(scratch)
        # SQLite would play what a killed writer left of an older copy back into the new one.
        for path in copies:
            for suffix in ("-journal", "-wal", "-shm"):
                Path(f"{path}{suffix}").unlink(missing_ok=True)
    if replica:
        target.chmod(target.stat().st_mode & ~WRITE_BITS)
    return [*copies, *finders]
