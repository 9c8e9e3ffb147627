"""Geometric proof: how well one affine map carries a gallery photo's keypoints onto a query's.

Points are complex numbers, so a similarity is one product, and an affine map is
`a * x + b * conj(x)`. The evidence of a query keypoint is the log of how much likelier its word,
place, angle and size are under the map than by chance.
"""

import cv2
import numpy as np
from numba import njit

from airglance.core.files import Array

# How far a true match strays from the map, the message's rounding included.
_PLACE_SIGMA = 0.02
_ANGLE_SIGMA = 0.31
_LOG_SIZE_SIGMA = 0.36
# The log-likelihood ratio of a match that sits exactly on the map, before its word is counted.
_EXACT_FIT_NATS = 5.0
SURE_NATS = 25.0
"""More evidence for one map than chance gives."""
_SEEDS = 4
# A map is trusted less far from its matches, and more with each round of refitting.
_SLACK = (0.2, 0.1, 0.05, 0.03, 0.03)
_MOST_MATCHES = 512
_FEWEST_PAIRS = 3


def evidence(
    poses: Array, words: Array, gallery: list[tuple[Array, Array, Array]], vocabulary_size: int
) -> Array:
    """Return photos x query keypoints, in nats.

    Each gallery photo is its keypoints' poses, their likely words, and those words' log odds.
    """
    order = np.argsort(words, kind="stable")
    starts = np.searchsorted(words[order], np.arange(vocabulary_size + 1))
    ends = np.cumsum([0, *(len(photo[0]) for photo in gallery)])
    joined = (np.concatenate(part) for part in zip(*gallery, strict=True))
    nats: Array = _prove_all(poses.astype(np.float32), order, starts, ends, *joined)
    return nats


def pairs(
    poses: Array, words: Array, photo: tuple[Array, Array, Array], vocabulary_size: int
) -> Array:
    """Return query keypoints x (its place, its twin's in the photo). NaN is no twin."""
    [nats] = evidence(poses, words, [photo], vocabulary_size)
    places = np.stack([poses[:, :2], np.full((len(poses), 2), np.nan)], axis=1)
    # Of the photo's keypoints with a proven one's word, its twin is the one that lies on the map.
    own, twins = np.nonzero((nats > 1)[:, None] & (photo[1] == words[:, None, None]).any(axis=2))
    if nats.sum() >= SURE_NATS and len(own) >= _FEWEST_PAIRS:
        known, seen = photo[0][twins, :2], poses[own, :2].astype(np.float32)
        _, inliers = cv2.estimateAffine2D(known, seen, ransacReprojThreshold=3 * _PLACE_SIGMA)
        fits = inliers.ravel() > 0
        places[own[fits], 1] = known[fits]
    return places


@njit(cache=True, nogil=True)
def _prove_all(
    query: Array, order: Array, starts: Array, ends: Array, poses: Array, words: Array, odds: Array
) -> Array:
    nats = np.zeros((len(ends) - 1, len(query)), np.float32)
    asker = np.empty(_MOST_MATCHES, np.int64)
    seen, known = np.empty(_MOST_MATCHES, np.complex64), np.empty(_MOST_MATCHES, np.complex64)
    change, weight = np.empty(_MOST_MATCHES, np.complex64), np.empty(_MOST_MATCHES, np.float32)
    for photo in range(len(nats)):
        n = 0
        for rank in range(words.shape[1]):
            for j in range(ends[photo], ends[photo + 1]):
                word = words[j, rank]
                for k in range(starts[word], min(starts[word + 1], starts[word] + len(seen) - n)):
                    i = order[k]
                    asker[n], weight[n] = i, odds[j, rank]
                    seen[n] = complex(query[i, 0], query[i, 1])
                    known[n] = complex(poses[j, 0], poses[j, 1])
                    change[n] = np.exp(
                        complex(query[i, 2] - poses[j, 2], query[i, 3] - poses[j, 3])
                    )
                    n += 1
        if n > 1:
            _prove(asker[:n], seen[:n], known[:n], change[:n], weight[:n], nats[photo])
    return nats


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _square(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag


@njit(cache=True, nogil=True, fastmath=True)
def _prove(asker: Array, seen: Array, known: Array, change: Array, odds: Array, out: Array) -> None:
    """Grow a map from each of the best-supported matches, and keep the evidence in `out`."""
    zoom = np.abs(change)
    support = _support(seen, known, change, zoom, odds)
    ratios = np.zeros(len(seen), np.float32)
    best = 0.0
    for _ in range(_SEEDS):
        seed = np.argmax(support)
        if support[seed] <= 0:
            break
        nats = np.log1p(_grow(seed, asker, seen, known, change, zoom, odds, ratios, len(out)))
        support[seed] = 0
        support[ratios > 1] = 0
        # A sure second map counts too: another face of a box, or the item before a background.
        if nats.sum() >= SURE_NATS and best >= SURE_NATS:
            out[:] = np.maximum(out, nats)
        elif nats.sum() > best:
            best = nats.sum()
            out[:] = nats


@njit(cache=True, nogil=True, fastmath=True)
def _support(seen: Array, known: Array, change: Array, zoom: Array, odds: Array) -> Array:
    """Sum, for each match, the others that agree with it on turn, zoom and relative place."""
    support = np.zeros(len(seen), np.float32)
    near = 4 * _PLACE_SIGMA**2
    for a in range(len(seen)):
        for b in range(a):
            if _square(change[a] - change[b]) > 0.4 * zoom[a] * zoom[b]:
                continue
            apart = seen[a] - seen[b]
            miss = apart - 0.5 * (change[a] + change[b]) * (known[a] - known[b])
            agreement = 1 - _square(miss) / (0.09 * _square(apart) + near)
            if agreement > 0 and _square(apart) > near:
                support[a] += agreement * max(odds[b], 0.1)
                support[b] += agreement * max(odds[a], 0.1)
    return support


@njit(cache=True, nogil=True, fastmath=True)
def _grow(
    seed: int,
    asker: Array,
    seen: Array,
    known: Array,
    change: Array,
    zoom: Array,
    odds: Array,
    ratios: Array,
    keypoints: int,
) -> Array:
    """Weigh the matches and refit in turn. Return each query keypoint's likelihood ratio."""
    a, b = complex(change[seed]), 0j
    source, target = complex(known[seed]), complex(seen[seed])
    total = np.zeros(keypoints, np.float32)
    for step in range(len(_SLACK)):
        if step:
            shares = ratios / (1 + total[asker])
            if shares.sum() < 0.5:
                break
            stiffness = 20.0 if step == 1 else 4.0
            a, b, source, target = _refit(seen, known, change, shares, abs(a), stiffness)
        total[:] = 0
        ratios[:] = 0
        size = abs(a)
        for m in range(len(seen)):
            twist = change[m] * a.conjugate()
            if twist.real <= 0.5 * zoom[m] * size:
                continue
            arm = known[m] - source
            variance = _PLACE_SIGMA**2 + (_SLACK[step] * size) ** 2 * _square(arm)
            misfit = _square(seen[m] - target - a * arm - b * arm.conjugate()) / variance
            if misfit < 16:
                misfit += (np.arctan2(twist.imag, twist.real) / _ANGLE_SIGMA) ** 2
                misfit += (np.log(zoom[m] / size) / _LOG_SIZE_SIGMA) ** 2
                sharpness = _PLACE_SIGMA**2 / variance
                ratios[m] = sharpness * np.exp(odds[m] + _EXACT_FIT_NATS - misfit / 2)
                total[asker[m]] += ratios[m]
    return total


@njit(cache=True, nogil=True, fastmath=True)
def _refit(
    seen: Array, known: Array, change: Array, shares: Array, size: float, stiffness: float
) -> tuple[complex, complex, complex, complex]:
    """Weighted least squares, pulled towards the similarity that the keypoints' own poses give."""
    mass = shares.sum()
    source, target, mean_change = 0j, 0j, 0j
    for m in np.flatnonzero(shares):
        source += shares[m] / mass * known[m]
        target += shares[m] / mass * seen[m]
        mean_change += shares[m] / mass * change[m]
    pull = (_PLACE_SIGMA / (0.25 * size)) ** 2
    spread, skew, direct, mirrored = 0.0, 0j, pull * mass * mean_change, 0j
    for m in np.flatnonzero(shares):
        arm, moved = known[m] - source, seen[m] - target
        spread += shares[m] * _square(arm)
        skew += shares[m] * arm * arm
        direct += shares[m] * moved * arm.conjugate()
        mirrored += shares[m] * moved * arm
    for_a, for_b = spread + pull * mass, spread + pull * stiffness
    determinant = for_a * for_b - _square(skew)
    a = (for_b * direct - skew.conjugate() * mirrored) / determinant
    b = (for_a * mirrored - skew * direct) / determinant
    return a, b, source, target
