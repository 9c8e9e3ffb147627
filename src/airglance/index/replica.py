"""A replica: an index file that nobody may write, since the next copy would undo any change."""

from pathlib import Path

from airglance.core.files import PathLike

WRITE_BITS = 0o222


def is_replica(index: PathLike) -> bool:
    """Go by the file's mode, which the system would let root pass over."""
    return not Path(index).stat().st_mode & WRITE_BITS
