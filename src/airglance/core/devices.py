"""The choice of where networks learn and embed. docs/cluster.md says what follows it."""

import re
from contextlib import AbstractContextManager
from contextvars import ContextVar

from airglance.core.errors import SettingsError
from airglance.core.work import set_to

chosen = ContextVar("device", default="auto")


def device(name: str) -> AbstractContextManager[None]:
    """Within the block, train and embed on `cpu`, `cuda` or `cuda:N`; `auto` takes a GPU if any."""
    if not re.fullmatch("auto|cpu|cuda(:[0-9]{1,4})?", spelt := name.strip().lower()):
        raise SettingsError(f"unknown device {name!r}; the valid ones: auto, cpu, cuda, cuda:N")
    return set_to(chosen, spelt)


def number(name: str) -> int:
    """Return the number of the GPU that a device's name stands for."""
    return int(name.partition(":")[2] or 0)
