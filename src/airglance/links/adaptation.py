"""Link adaptation: the fastest setting that still gets through often enough.

Each candidate is simulated, with the same luck, so no table has to match the channel or receiver.
"""

from bisect import bisect_left
from collections.abc import Callable
from typing import Annotated

import numpy as np
from numpy.random import Generator
from pydantic import Field

ErrorRate = Annotated[float, Field(ge=0.001, le=0.9)]

_ERRORS_ALLOWED = 30
# A trial ends early once its errors are this far from what the rate would give.
_SIGMAS = 2.5


def fastest(count: int, arrives: Callable[[int, Generator], bool], error_rate: float) -> int:
    """Return the last of `count` ever faster candidates that keeps to `error_rate`, or -1."""

    def fails(candidate: int) -> bool:
        errors = 0
        for trial in range(round(_ERRORS_ALLOWED / error_rate)):
            errors += not arrives(candidate, np.random.default_rng([_ERRORS_ALLOWED, trial]))
            expected = (trial + 1) * error_rate
            if errors >= min(expected + _SIGMAS * expected**0.5 + 2, _ERRORS_ALLOWED):
                return True
            if errors < expected - _SIGMAS * expected**0.5:
                break
        return False

    return bisect_left(range(count), True, key=fails) - 1
