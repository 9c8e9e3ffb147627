"""From a scheme's evidence to a verdict and a probability, for one gallery at each message size."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial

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
# Each stranger's symbols met one draw of the noise, on one kind of channel.
_SYMBOL_MARGIN = 0.7
# Past the sample's highest stranger, the bar rises by this for each factor of e in the rate.
_TAIL_LOG_ODDS = 0.7
# Strangers of fewer labels than this cannot show what look-alikes are like. Each label that is
# lacking raises their bar by one in log odds, and the least bar by a half.
_FEWEST_WITNESSES = 4
# A few labels more still understate the tail: the bar rises by this over their number.
_SMALL_SAMPLE = 5.5
# Where strangers score higher than is usual, evidence means less.
_USUAL_QUANTILE, _USUAL_EVIDENCE, _DOUBT = 0.7, -1.7, 0.4
_CROWDING_SHARE, _SHARPENING = 0.8, 0.28
# With this many of the user's own strangers, the gallery's photos no longer stand in for them.
_ENOUGH_STRANGERS = 60
_HIGH_QUANTILE = 0.9
_KEPT_PLACES = 1024


@dataclass(frozen=True)
class Calibration:
    """Values at a few sizes; other sizes are interpolated."""

    sizes: Array
    """Of bytes; and below zero, minus those of symbols."""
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


class Judge:
    """Gives the verdict on a ranking, and the probability that its first label is right."""

    def __init__(self, calibration: Calibration, crowding: Crowding) -> None:
        self._calibration = calibration
        strangers = calibration.strangers
        standings = (strangers.evidence - crowding.of_each).T
        order = np.argsort(-standings, axis=1)
        standings = np.take_along_axis(standings, order, 1)
        shares = np.cumsum(strangers.weights[order], axis=1) / (strangers.weights.sum() + 1)
        witnesses = float(strangers.weights @ strangers.weights)
        self._lacking = max(_FEWEST_WITNESSES - witnesses, 0)
        self._caution = self._lacking + _SMALL_SAMPLE / (witnesses + 2)
        self._near: Callable[[bytes], Array] = lru_cache(_KEPT_PLACES)(
            lambda vector: crowding.near(np.frombuffer(vector, np.float32))
        )
        self._at: Callable[[float], Array] = lru_cache(64)(partial(_heights, standings, shares))

    def verdict(
        self, ranking: Ranking, vector: Array, rate: float, *, of_symbols: bool = False
    ) -> tuple[bool, float]:
        """Return whether to name the first label, and the probability; `vector` is its photo's.

        It is named if at most `rate` of strangers would do as well. At the default rate that takes
        even odds at least.
        """
        line, crowding = self._calibration, self._near(vector.astype(np.float32).tobytes())
        least = np.log(FALSE_MATCH_RATE / rate) + self._lacking / 2
        bars = np.maximum(
            self._at(rate * (_SYMBOL_MARGIN if of_symbols else 1)) + crowding + self._caution, least
        )
        odds = line.slopes * (ranking.evidence - _CROWDING_SHARE * crowding) + line.offsets
        own = (line.sizes < 0) == of_symbols
        sizes = abs(line.sizes[own])
        bar, log_odds = (np.interp(ranking.size, sizes, at[own]) for at in (bars, odds))
        return bool(ranking.size and ranking.evidence > bar), float(0.5 + np.tanh(log_odds / 2) / 2)


def _heights(standings: Array, shares_above: Array, rate: float) -> Array:
    heights, rates = np.full(len(standings), -np.inf), _MARGINS * rate
    for size, (values, shares) in enumerate(zip(standings, shares_above, strict=True)):
        if len(values):
            beyond = np.maximum(np.log(shares[0] / rates), 0)
            heights[size] = np.mean(np.interp(rates, shares, values) + _TAIL_LOG_ODDS * beyond)
    return heights


def check_rate(rate: float) -> None:
    """Refuse what is no false-match rate."""
    if not 0 < rate < 1:
        raise SettingsError(f"false_match_rate is between 0 and 1, such as 0.01, not {rate}")


def outgrown(rehearsal: Strangers, probes: Strangers) -> Strangers:
    """Raise what strangers scored in a far smaller gallery to what they score in today's."""
    if len(probes.weights) < _ENOUGH_STRANGERS or not len(rehearsal.weights):
        return rehearsal
    then, now = (np.quantile(s.evidence, _HIGH_QUANTILE, axis=0) for s in (rehearsal, probes))
    return replace(rehearsal, evidence=rehearsal.evidence + np.maximum(now - then, 0))


def pooled(probes: Strangers, given: Strangers) -> Strangers:
    """Return the strangers to go by: the user's, with the gallery's `probes` if those are few."""
    return given if len(given.weights) >= _ENOUGH_STRANGERS else probes + given


def fit(
    sizes: Array, strangers: Strangers, crowding: Crowding, known: Array, stranger_share: float
) -> Calibration:
    """Calibrate on strangers, and on any labelled queries that the user gave.

    `known` is queries x sizes x (evidence, whether the answer was right, crowding).
    """
    count = len(strangers.weights)
    # Evidence is stated for even shares. With no strangers at all, look-alikes still mislead.
    odds = (1 - stranger_share) / (0.8 * stranger_share + 0.1)
    # The more strangers have shown the crowding, the more the evidence left over tells.
    slopes = np.full(len(sizes), 1 + _SHARPENING * count / (count + _ENOUGH_STRANGERS))
    offsets = np.full(len(sizes), np.log(odds))
    if count:
        level = np.quantile(strangers.evidence, _USUAL_QUANTILE, axis=0)
        offsets -= _DOUBT * (level - _USUAL_EVIDENCE) * count / (count + 5)
    if len(known) and count:
        total = len(known) + count
        weights = np.append(
            np.full(len(known), (1 - stranger_share) * total / len(known)),
            np.full(count, stranger_share * total / count),
        )
        evidence = np.concatenate([known[..., 0], strangers.evidence])
        evidence -= _CROWDING_SHARE * np.concatenate([known[..., 2], crowding.of_each])
        for size in range(len(sizes)):
            right = np.append(known[:, size, 1], np.zeros(count))
            slopes[size], offsets[size] = _logistic(
                evidence[:, size], right, weights, offsets[size]
            )
    return Calibration(sizes, slopes, offsets, strangers)


def _logistic(evidence: Array, right: Array, weights: Array, offset: float) -> Array:
    """Fit a slope and an offset, held near 1 and `offset` where the queries are few."""
    from scipy.optimize import minimize

    def loss(line: Array) -> float:
        log_odds = line[0] * evidence + line[1]
        misfit = weights @ (np.logaddexp(0, log_odds) - right * log_odds)
        return float(misfit + 2 * (line[0] - 1) ** 2 + 0.25 * (line[1] - offset) ** 2)

    return np.asarray(minimize(loss, [1.0, offset], bounds=[(0, None), (None, None)]).x)
