"""95% intervals of an offloading study's figures, and which leads lie beyond them."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from airglance.study.asking import Row

GROUPS = 10
"""The photos are left out in so many runs. Neighbours in a flight are alike, and go together."""
ENOUGH = 20
"""Fewer photos, repeats counted, often meet no deep fade at all."""


def margin(left_out: Sequence[float | None]) -> float | None:
    """Return the jackknife's margin, from a figure's value without each group in turn."""
    values = [value for value in left_out if value is not None]
    if len(values) < 2:
        return None
    freedom = len(values) - 1
    return float(stdtrit(freedom, 0.975) * np.std(values) * freedom**0.5)


def in_db(margin_of_mse: float, mse: float) -> float:
    """Carry an error's margin over to its PSNR, to first order."""
    return 10 / math.log(10) * margin_of_mse / mse if mse else 0


def too_few(row: Row) -> bool:
    """Say whether a row's intervals may leave out the worst of the link's luck."""
    return bool(row["photos"] * row["repeats"] < ENOUGH)


def leads(row: Row, line: Sequence[Row], name: str) -> bool:
    """Say whether the row's interval lies above that of every other row of the line."""
    low, highs = row[f"{name}_low"], [other[f"{name}_high"] for other in line if other is not row]
    if too_few(row) or not highs or None in (low, *highs):
        return False
    return bool(low > max(highs))
