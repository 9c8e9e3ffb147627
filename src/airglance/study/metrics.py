"""Retrieval metrics, and 95% intervals."""

import numpy as np

from airglance.core.files import Array

SIGMAS = 1.96


def average_precision(hits: Array, *, trapezoids: bool = False) -> float:
    """`hits` marks the right ones of a whole ranking. Oxford's protocol uses `trapezoids`."""
    ranks = np.flatnonzero(hits)
    found = np.arange(len(ranks))
    precisions = (found + 1) / (ranks + 1)
    if trapezoids:
        precisions = (precisions + np.where(ranks > 0, found / np.maximum(ranks, 1), 1)) / 2
    return float(precisions.mean())


def wilson(count: float, total: int) -> tuple[float, float, float]:
    """Return a share, and Wilson's interval for it."""
    middle, scale = count + SIGMAS**2 / 2, total + SIGMAS**2
    margin = SIGMAS * (count * (total - count) / total + SIGMAS**2 / 4) ** 0.5
    low, high = max((middle - margin) / scale, 0), min((middle + margin) / scale, 1)
    return float(count / total), float(low), float(high)


def bounded_mean(values: Array) -> tuple[float, float, float]:
    """Return the mean of values from 0 to 1 with its interval, which is Wilson's for hits."""
    if np.isin(values, (0, 1)).all():
        return wilson(values.sum(), len(values))
    mean, margin = float(values.mean()), float(SIGMAS * values.std() / len(values) ** 0.5)
    return mean, max(mean - margin, 0), min(mean + margin, 1)
