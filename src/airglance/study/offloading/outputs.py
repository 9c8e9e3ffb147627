"""A study's folder. Its report changes only once a run has ended well, and no other file does."""

import json
import logging
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from airglance.core.errors import ExistsError
from airglance.study import pages
from airglance.study.asking import Row
from airglance.study.cache import Cache

log = logging.getLogger("airglance")

PICTURES, UNFINISHED = "pictures", "offload.unfinished"

_RECORD, _SETTINGS = "offload.json", ("settings",)
_NAMES = (_RECORD, PICTURES, "report.html", "results.csv", "photos.jsonl", "figures")


def holds(path: Path, top: Path) -> bool:
    """Say whether a file lies among the pictures of a report that is within the folder `top`."""
    folders = (folder for folder in path.parents if folder.parent.is_relative_to(top))
    return any(own.name == PICTURES and (own.parent / _RECORD).is_file() for own in folders)


@contextmanager
def staged(folder: Path, settings: Row, *, overwrite: bool) -> Iterator[Path]:
    """Give a scratch folder, whose files take the place of the last run's."""
    earlier, is_new = _earlier(folder, settings, overwrite), not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(".part", ".", folder) as name:
            yield (scratch := Path(name))
            made = filter(Path.is_file, scratch.rglob("*"))
            files = sorted(path.relative_to(scratch).as_posix() for path in made)
            # Until the old files are gone the record lists both, so a stop leaves none unowned.
            _record(folder, settings, sorted({*files, *earlier}))
            for file in files:
                (folder / file).parent.mkdir(parents=True, exist_ok=True)
                (scratch / file).replace(folder / file)
        for file in set(earlier) - set(files):
            _remove(folder / file, folder)
        _record(folder, settings, files)
    finally:
        if is_new and not any(folder.iterdir()):
            folder.rmdir()


@contextmanager
def unfinished(folder: Path, settings: Row, *, overwrite: bool) -> Iterator[Cache]:
    """Give the cache of a run's outcomes. It outlasts only a run that was stopped with some."""
    with closing(Cache(path := folder / UNFINISHED)) as store:
        earlier = claim(store, settings) if store.has(_SETTINGS) else settings
    if keys := [key for key in earlier | settings if earlier.get(key) != settings.get(key)]:
        was = f"an unfinished run with other settings ({keys[0]} was {earlier.get(keys[0])})"
        if not overwrite:
            raise ExistsError(
                f"{folder} holds {was}: finish it, choose another folder, or --overwrite"
            )
        log.warning("discarding %s", was)
        path.unlink()
    with closing(Cache(path)) as store:
        try:
            yield store
        except BaseException:
            if store.is_empty():
                store.close()
                path.unlink()
            raise
    path.unlink()


def claim(store: Cache, settings: Row) -> Row:
    """Note whose outcomes the cache holds, unless it says so already. Return what it says."""
    return dict(json.loads(store.data(_SETTINGS, json.dumps(settings).encode)))


def _earlier(folder: Path, settings: Row, overwrite: bool) -> list[str]:
    """Return the last run's files, if they may be replaced."""
    try:
        record = json.loads((folder / _RECORD).read_bytes())
        same, files = record["settings"] == settings, list(map(str, record["files"]))
    except (OSError, ValueError, KeyError, TypeError):
        if taken := [folder / name for name in _NAMES if (folder / name).exists()]:
            raise ExistsError(f"{taken[0]} is not from offload: choose another folder") from None
        return []
    if not (same or overwrite):
        raise ExistsError(f"{folder} holds another report: choose another folder, or --overwrite")
    return files


def _record(folder: Path, settings: Row, files: list[str]) -> None:
    record = json.dumps({"settings": settings, "files": files}, indent=1)
    pages.write(folder / _RECORD, record.encode())


def _remove(path: Path, folder: Path) -> None:
    """Remove a file, and the folders that it leaves empty."""
    path, folder = path.parent.resolve() / path.name, folder.resolve()
    if path.is_relative_to(folder):
        path.unlink(missing_ok=True)
        with suppress(OSError):
            for parent in path.parents:
                parent.rmdir()
