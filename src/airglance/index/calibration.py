"""From a scheme's evidence to a verdict and a probability, for one gallery at each message size."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from airglance.core.errors import SettingsError
from airglance.core.files import Array
from airglance.schemes.contract import Ranking

FALSE_MATCH_RATE = 0.05
STRANGER_SHARE = 0.5

# The bar is set for a little less than the rate asked for: the strangers are only a sample.
_MARGIN = 0.9
# Past the sample's highest stranger, the bar rises by this for each factor of e in the rate.
_TAIL_LOG_ODDS = 0.7
# Where strangers score higher than is usual, evidence means less.
_USUAL_QUANTILE, _USUAL_EVIDENCE, _CROWDING = 0.7, -1.5, 0.4
# With this many of the user's own strangers, the gallery's photos no longer stand in for them.
_ENOUGH_STRANGERS = 60


@dataclass(frozen=True)
class Strangers:
    """How things that are not in the gallery scored."""

    evidence: Array
    """Strangers x sizes."""
    weights: Array

    @classmethod
    def of(cls, evidence: Array, photo_counts: Array) -> "Strangers":
        """Weigh each by its label's number of photos: they are alike, so each tells less."""
        return cls(evidence, 1 / np.sqrt(photo_counts))

    def __add__(self, other: "Strangers") -> "Strangers":
        return Strangers(
            np.concatenate([self.evidence, other.evidence]),
            np.concatenate([self.weights, other.weights]),
        )


@dataclass(frozen=True, eq=False)
class Calibration:
    """Values at a few sizes; other sizes are interpolated."""

    sizes: Array
    strangers: Array
    """Sizes x strangers, of evidence, highest first."""
    shares: Array
    """The share of strangers that reach each of those values."""
    slopes: Array
    offsets: Array

    def confidence(self, ranking: Ranking) -> float:
        """Return the probability that the ranking's first label is right."""
        log_odds = np.interp(
            ranking.size, self.sizes, self.slopes * ranking.evidence + self.offsets
        )
        return float(_sigmoid(log_odds))

    def names(self, ranking: Ranking, rate: float) -> bool:
        """Say whether at most `rate` of strangers would have as much evidence."""
        bar = np.interp(ranking.size, self.sizes, _bars(self, rate))
        return bool(ranking.size and ranking.evidence > bar)


def check_rate(rate: float) -> None:
    """Refuse what is no false-match rate."""
    if not 0 < rate < 1:
        raise SettingsError(f"false_match_rate is between 0 and 1, such as 0.01, not {rate}")


def fit(
    sizes: Array, probes: Strangers, strangers: Strangers, known: Array, stranger_share: float
) -> Calibration:
    """Calibrate on the gallery's `probes`, and on any real queries that the user gave.

    `known` is queries x sizes x (evidence, whether the answer was right).
    """
    pool = strangers if len(strangers.weights) >= _ENOUGH_STRANGERS else probes + strangers
    order = np.argsort(-pool.evidence.T, axis=1)
    count = len(pool.weights)
    shares = np.cumsum(pool.weights[order], axis=1) / (pool.weights.sum() + 1)
    # Evidence is stated for even shares. With no strangers at all, look-alikes still mislead.
    odds = (1 - stranger_share) / (0.8 * stranger_share + 0.1)
    slopes, offsets = np.ones(len(sizes)), np.full(len(sizes), np.log(odds))
    if count:
        level = np.quantile(pool.evidence, _USUAL_QUANTILE, axis=0)
        offsets -= _CROWDING * (level - _USUAL_EVIDENCE) * count / (count + 5)
    if len(known) and count:
        total = len(known) + count
        weights = np.append(
            np.full(len(known), (1 - stranger_share) * total / len(known)),
            np.full(count, stranger_share * total / count),
        )
        for size in range(len(sizes)):
            evidence = np.append(known[:, size, 0], pool.evidence[:, size])
            right = np.append(known[:, size, 1], np.zeros(count))
            slopes[size], offsets[size] = _logistic(evidence, right, weights, offsets[size])
    return Calibration(
        sizes, np.take_along_axis(pool.evidence.T, order, 1), shares, slopes, offsets
    )


@lru_cache(64)
def _bars(calibration: Calibration, rate: float) -> Array:
    """Return the evidence needed at each size. At the default rate it is even odds at least."""
    bars = np.full(len(calibration.sizes), np.log(FALSE_MATCH_RATE / rate))
    for size, (values, shares) in enumerate(
        zip(calibration.strangers, calibration.shares, strict=True)
    ):
        if len(values):
            beyond = max(np.log(shares[0] / (_MARGIN * rate)), 0)
            seen = np.interp(_MARGIN * rate, shares, values)
            bars[size] = max(bars[size], seen + _TAIL_LOG_ODDS * beyond)
    return bars


def _sigmoid(log_odds: Array | float) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(np.divide(log_odds, 2)))


def _logistic(evidence: Array, right: Array, weights: Array, offset: float) -> Array:
    """Fit a slope and an offset, held near 1 and `offset` where the queries are few."""
    from scipy.optimize import minimize

    def loss(line: Array) -> float:
        log_odds = line[0] * evidence + line[1]
        misfit = weights @ (np.logaddexp(0, log_odds) - right * log_odds)
        return float(misfit + 2 * (line[0] - 1) ** 2 + 0.25 * (line[1] - offset) ** 2)

    return np.asarray(minimize(loss, [1.0, offset], bounds=[(0, None), (None, None)]).x)
