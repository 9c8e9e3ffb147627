"""From a scheme's evidence to a verdict and a probability, for one gallery at each message size."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from airglance.core.errors import SettingsError
from airglance.core.files import Array, pack, prefixed, under, unpack
from airglance.index.strangers import Crowding, Strangers
from airglance.schemes.contract import Ranking

FALSE_MATCH_RATE = 0.05
STRANGER_SHARE = 0.5

# The bar is set for a little less than the rate asked for: the strangers are only a sample. It is
# the mean of the bars for rates around that one, which is steadier than any one of them.
_MARGINS = 0.9 * np.geomspace(0.5, 2, 9)
# Past the sample's highest stranger, the bar rises by this for each factor of e in the rate.
_TAIL_LOG_ODDS = 0.7
# Where strangers score higher than is usual, evidence means less.
_USUAL_QUANTILE, _USUAL_EVIDENCE, _DOUBT = 0.7, -1.5, 0.4
# With this many of the user's own strangers, the gallery's photos no longer stand in for them.
_ENOUGH_STRANGERS = 60


@dataclass(frozen=True)
class Calibration:
    """Values at a few sizes; other sizes are interpolated."""

    sizes: Array
    slopes: Array
    offsets: Array
    strangers: Strangers

    @classmethod
    def read(cls, data: bytes) -> "Calibration":
        """Read what `packed` gave."""
        arrays = unpack(data)
        strangers = Strangers(**under("strangers", arrays))
        return cls(arrays["sizes"], arrays["slopes"], arrays["offsets"], strangers)

    def packed(self) -> bytes:
        """Return the bytes that the index keeps."""
        line = {"sizes": self.sizes, "slopes": self.slopes, "offsets": self.offsets}
        return pack(line | prefixed("strangers", vars(self.strangers)))

    def confidence(self, ranking: Ranking) -> float:
        """Return the probability that the ranking's first label is right."""
        log_odds = np.interp(
            ranking.size, self.sizes, self.slopes * ranking.evidence + self.offsets
        )
        return float(0.5 + 0.5 * np.tanh(log_odds / 2))


class Bar:
    """The evidence that a label needs in order to be named."""

    def __init__(self, calibration: Calibration, vectors: Array, labels: Array) -> None:
        """`vectors` and `labels` are those of the photos that the strangers are like."""
        self._sizes, strangers = calibration.sizes, calibration.strangers
        self._crowding = Crowding(strangers, vectors)
        # No stranger is judged by its own label's photos, as none in the field could be.
        crowding = [
            self._crowding.near(vector, labels == label)
            for vector, label in zip(vectors, labels, strict=True)
        ]
        standings = (strangers.evidence - np.reshape(crowding, strangers.evidence.shape)).T
        order = np.argsort(-standings, axis=1)
        self._standings = np.take_along_axis(standings, order, 1)
        self._shares = np.cumsum(strangers.weights[order], axis=1) / (strangers.weights.sum() + 1)
        self._at: Callable[[float], Array] = lru_cache(64)(self._heights)

    def cleared_by(self, ranking: Ranking, vector: Array, rate: float) -> bool:
        """Say whether at most `rate` of strangers would do as well; `vector` is the best photo's.

        At the default rate it takes even odds at least.
        """
        bars = np.maximum(
            self._at(rate) + self._crowding.near(vector), np.log(FALSE_MATCH_RATE / rate)
        )
        return bool(ranking.size and ranking.evidence > np.interp(ranking.size, self._sizes, bars))

    def _heights(self, rate: float) -> Array:
        heights, rates = np.full(len(self._sizes), -np.inf), _MARGINS * rate
        for size, (values, shares) in enumerate(zip(self._standings, self._shares, strict=True)):
            if len(values):
                beyond = np.maximum(np.log(shares[0] / rates), 0)
                heights[size] = np.mean(np.interp(rates, shares, values) + _TAIL_LOG_ODDS * beyond)
        return heights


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
    count = len(pool.weights)
    # Evidence is stated for even shares. With no strangers at all, look-alikes still mislead.
    odds = (1 - stranger_share) / (0.8 * stranger_share + 0.1)
    slopes, offsets = np.ones(len(sizes)), np.full(len(sizes), np.log(odds))
    if count:
        level = np.quantile(pool.evidence, _USUAL_QUANTILE, axis=0)
        offsets -= _DOUBT * (level - _USUAL_EVIDENCE) * count / (count + 5)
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
    return Calibration(sizes, slopes, offsets, pool)


def _logistic(evidence: Array, right: Array, weights: Array, offset: float) -> Array:
    """Fit a slope and an offset, held near 1 and `offset` where the queries are few."""
    from scipy.optimize import minimize

    def loss(line: Array) -> float:
        log_odds = line[0] * evidence + line[1]
        misfit = weights @ (np.logaddexp(0, log_odds) - right * log_odds)
        return float(misfit + 2 * (line[0] - 1) ** 2 + 0.25 * (line[1] - offset) ** 2)

    return np.asarray(minimize(loss, [1.0, offset], bounds=[(0, None), (None, None)]).x)
