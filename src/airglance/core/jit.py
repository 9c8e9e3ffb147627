"""Compiling hot loops."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., object])


def compiled(function: F) -> F:
    """Compile with Numba: cached on disk, without the GIL, and free to reorder arithmetic."""
    decorate = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
    return cast(F, decorate(function))
