"""What tells one copy of the package from another."""

import hashlib
from functools import cache
from importlib import metadata
from pathlib import Path


@cache
def identity() -> str:
    """Return the version, with a checksum of the code and its tables, so that any edit shows."""
    paths = Path(__file__).parents[1].rglob("*.*")
    files = (path for path in paths if path.suffix in (".py", ".toml", ".npz"))
    digests = sorted(hashlib.sha256(file.read_bytes()).digest() for file in files)
    code = hashlib.sha256(b"".join(digests)).hexdigest()[:16]
    return f"Airglance {metadata.version('airglance')} ({code})"
