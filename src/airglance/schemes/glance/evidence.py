"""The log odds that the best label is right, where half of all queries are strangers.

The tables are logistic fits over galleries of 1 to 400 labels; docs/figures.md names the data.
"""

import numpy as np

from airglance.core.files import Array

_STAGES = (0, 2, 4, 10, 24, 48)
_SLOPES = (0.0, 6.8, 13.3, 16.6, 13.5, 11.4)
_OFFSETS = (-5.0, -3.55, -5.0, -5.6, -5.1, -4.9)
# The more keypoints arrived, the less the embedding says, and the more a lack of proof.
_KEYPOINTS = (0, 22, 66, 154)
_SLOPE_SHARES = (1.0, 0.8, 0.73, 0.7)
_PROOF_OFFSETS = (0.0, 0.25, -0.3, -0.7)
_PROOF_SLOPE = 0.47
# An unrelated thing's cosine with anything. It is the rival of a label that has none.
_CHANCE_COSINE = 0.12
_RIVAL_SOFTNESS = 0.04
# With no rival to lead, a short message's cosine is worth a little more than the tables say.
_LONE_OFFSETS = (0.0, 0.0, 0.3, 0.6, 0.0, 0.0)
# For symbols, at each error of a cosine: the weights of the standing, the first cosine, the number
# of labels, an unknown gain, a short message, and a constant.
_ERRORS = (0.02, 0.06, 0.12, 0.2, 0.35)
_SYMBOL_WEIGHTS = (
    (6.73, 5.39, 4.65, 2.44, 1.76),
    (4.43, 4.43, 3.58, 2.05, 1.24),
    (-0.24, -0.23, -0.28, -0.4, -0.6),
    (0.06, 0.1, -0.13, -0.39, -0.54),
    (-3.1, -2.68, -2.19, -0.72, -0.17),
    (-3.6, -3.1, -2.3, -1.1, -1.1),
)


def evidence(cosines: Array, likeness: Array, nats: float, stages: int, keypoints: int) -> float:
    """Judge the first of `cosines`, given its `likeness` to each of the rest and its proof."""
    standing = _standing(cosines, likeness)
    slope = np.interp(stages, _STAGES, _SLOPES) * np.interp(keypoints, _KEYPOINTS, _SLOPE_SHARES)
    offset = np.interp(stages, _STAGES, _OFFSETS) + np.interp(keypoints, _KEYPOINTS, _PROOF_OFFSETS)
    if len(cosines) == 1:
        offset += np.interp(stages, _STAGES, _LONE_OFFSETS)
    return float(slope * standing + offset + _PROOF_SLOPE * nats**0.5)


def symbol_evidence(
    cosines: Array, likeness: Array, error: float, share: float, labels: int, blind: bool
) -> float:
    """Judge the first of `cosines`, each off by about `error`.

    `share` of the embedding's directions were sent. A `blind` receiver does not know the gain.
    """
    # Past the last error, a cosine is mostly noise, and grows with it.
    scale = min(_ERRORS[-1] / error, 1)
    lead, first = scale * _standing(cosines, likeness), scale * cosines[0]
    terms = (lead, first, np.log(labels + 1), blind, 1 / (8 * share), 1)
    return float(np.dot(terms, [np.interp(error, _ERRORS, row) for row in _SYMBOL_WEIGHTS]))


def _standing(cosines: Array, likeness: Array) -> float:
    """Join the first cosine with its lead over the rest.

    A true match leads a rival by an amount in step with how unlike the two are, so the lead is
    taken as a share of that: a small lead over a look-alike counts for much.
    """
    rivals, likeness = (np.append(values, _CHANCE_COSINE) for values in (cosines[1:], likeness))
    weights = np.exp((rivals - rivals.max()) / _RIVAL_SOFTNESS)
    leads = (cosines[0] - rivals) * (1 / (1.05 - likeness) - 0.6)
    return float(0.5 * cosines[0] + weights @ leads / weights.sum())
