"""Geometric proof: how well one affine map carries a gallery photo's keypoints onto a query's.

Points are complex numbers, so a similarity is one product, and an affine map is
`a * x + b * conj(x)`. The evidence of a query keypoint is the log of how much likelier its word,
place, angle and size are under the map than by chance.
"""

import cv2
import numpy as np

from airglance.core.files import Array
from airglance.core.jit import compiled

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
_WORST_MISFIT = 16
# The rows of a table of matches: the place in the query and in the gallery photo, and the change of
# pose between them. The loops over real rows have no branches, and take eight matches at a time.
_X, _Y, _U, _V, _COS, _SIN, _ZOOM, _ODDS = range(8)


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


@compiled
def _prove_all(
    query: Array, order: Array, starts: Array, ends: Array, poses: Array, words: Array, odds: Array
) -> Array:
    nats = np.zeros((len(ends) - 1, len(query)), np.float32)
    asker, matches = np.empty(_MOST_MATCHES, np.int64), np.empty((8, _MOST_MATCHES), np.float32)
    own = np.exp(query[:, 2] + 1j * query[:, 3])
    for photo in range(len(nats)):
        n = 0
        for rank in range(words.shape[1]):
            for j in range(ends[photo], ends[photo + 1]):
                word = words[j, rank]
                for k in range(starts[word], min(starts[word + 1], starts[word] + len(asker) - n)):
                    asker[n] = i = order[k]
                    turn = poses[j, 3]
                    change = own[i] * np.exp(-poses[j, 2]) * complex(np.cos(turn), -np.sin(turn))
                    matches[_X, n], matches[_Y, n] = query[i, 0], query[i, 1]
                    matches[_U, n], matches[_V, n] = poses[j, 0], poses[j, 1]
                    matches[_COS, n], matches[_SIN, n] = change.real, change.imag
                    matches[_ZOOM, n], matches[_ODDS, n] = _square(change) ** 0.5, odds[j, rank]
                    n += 1
        if n > 1:
            _prove(asker[:n], np.ascontiguousarray(matches[:, :n]), nats[photo])
    return nats


@compiled
def _square(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag


@compiled
def _point(matches: Array, row: int, m: int) -> complex:
    return complex(matches[row, m], matches[row + 1, m])


@compiled
def _prove(asker: Array, matches: Array, out: Array) -> None:
    """Grow a map from each of the best-supported matches, and keep the evidence in `out`."""
    support, best = _support(matches), 0.0
    for _ in range(_SEEDS):
        seed = int(np.argmax(support))
        if support[seed] <= 0:
            break
        nats = _grow(seed, asker, matches, support, len(out))
        # A sure second map counts too: another face of a box, or the item before a background.
        if nats.sum() >= SURE_NATS and best >= SURE_NATS:
            out[:] = np.maximum(out, nats)
        elif nats.sum() > best:
            best = nats.sum()
            out[:] = nats


@compiled
def _support(matches: Array) -> Array:
    """Sum, for each match, the others that agree with it on turn, zoom and relative place."""
    x, y, u, v = matches[_X], matches[_Y], matches[_U], matches[_V]
    c, s, zoom = matches[_COS], matches[_SIN], matches[_ZOOM]
    support, votes = np.zeros(len(x), np.float32), np.maximum(matches[_ODDS], np.float32(0.1))
    near, zero, half = np.float32(4 * _PLACE_SIGMA**2), np.float32(0), np.float32(0.5)
    for a in range(len(x)):
        xa, ya, ua, va, ca, sa = x[a], y[a], u[a], v[a], c[a], s[a]
        reach, vote, total = np.float32(0.4) * zoom[a], votes[a], zero
        for b in range(a):
            dx, dy, du, dv = xa - x[b], ya - y[b], ua - u[b], va - v[b]
            cos, sin = half * (ca + c[b]), half * (sa + s[b])
            miss_x, miss_y = dx - cos * du + sin * dv, dy - sin * du - cos * dv
            apart, dc, ds = dx * dx + dy * dy, ca - c[b], sa - s[b]
            misfit = (miss_x * miss_x + miss_y * miss_y) / (np.float32(0.09) * apart + near)
            counts = (dc * dc + ds * ds <= reach * zoom[b]) & (apart > near)
            agreement = max(np.float32(1) - misfit, zero) if counts else zero
            total += agreement * votes[b]
            support[b] += agreement * vote
        support[a] += total
    return support


@compiled
def _grow(seed: int, asker: Array, matches: Array, support: Array, keypoints: int) -> Array:
    """Weigh the matches and refit in turn. Return each query keypoint's evidence.

    The matches that the map explains lose their `support`, so that the next seed is another's.
    """
    a, b = _point(matches, _COS, seed), 0j
    source, target = _point(matches, _U, seed), _point(matches, _X, seed)
    total, ratios = np.zeros(keypoints, np.float32), np.empty(len(asker), np.float32)
    misfits, variances = np.empty_like(ratios), np.empty_like(ratios)
    near, count = np.empty(len(asker), np.int64), 0
    for step in range(len(_SLACK)):
        if step:
            shares = ratios[:count] / (1 + total[asker[near[:count]]])
            if shares.sum() < 0.5:
                break
            stiffness = 20.0 if step == 1 else 4.0
            a, b, source, target = _refit(matches, near[:count], shares, abs(a), stiffness)
        total[:], count, size = 0, 0, abs(a)
        _misfits(matches, a, b, source, target, _SLACK[step], misfits, variances)
        for m in range(len(asker)):
            if misfits[m] < _WORST_MISFIT:
                twist = _point(matches, _COS, m) * a.conjugate()
                misfit = misfits[m] + (np.arctan2(twist.imag, twist.real) / _ANGLE_SIGMA) ** 2
                misfit += (np.log(matches[_ZOOM, m] / size) / _LOG_SIZE_SIGMA) ** 2
                fit = np.exp(matches[_ODDS, m] + _EXACT_FIT_NATS - misfit / 2)
                near[count], ratios[count] = m, _PLACE_SIGMA**2 / variances[m] * fit
                total[asker[m]] += ratios[count]
                count += 1
    support[seed] = 0
    support[near[:count][ratios[:count] > 1]] = 0
    for i in np.flatnonzero(total):
        total[i] = np.log1p(total[i])
    return total


@compiled
def _misfits(
    matches: Array,
    a: complex,
    b: complex,
    source: complex,
    target: complex,
    slack: float,
    misfits: Array,
    variances: Array,
) -> None:
    """Fill in how far each match lies from the map, in variances; the worst if it turns away."""
    x, y, u, v = matches[_X], matches[_Y], matches[_U], matches[_V]
    c, s, zoom = matches[_COS], matches[_SIN], matches[_ZOOM]
    ar, ai, br, bi = np.float32(a.real), np.float32(a.imag), np.float32(b.real), np.float32(b.imag)
    u0, v0 = np.float32(source.real), np.float32(source.imag)
    x0, y0 = np.float32(target.real), np.float32(target.imag)
    least, growth = np.float32(_PLACE_SIGMA**2), np.float32(slack**2 * _square(a))
    half_size, worst = np.float32(abs(a) / 2), np.float32(_WORST_MISFIT)
    for m in range(len(x)):
        du, dv = u[m] - u0, v[m] - v0
        miss_x = x[m] - x0 - (ar + br) * du - (bi - ai) * dv
        miss_y = y[m] - y0 - (ai + bi) * du - (ar - br) * dv
        variances[m] = variance = least + growth * (du * du + dv * dv)
        misfit = (miss_x * miss_x + miss_y * miss_y) / variance
        misfits[m] = misfit if c[m] * ar + s[m] * ai > half_size * zoom[m] else worst


@compiled
def _refit(
    matches: Array, near: Array, shares: Array, size: float, stiffness: float
) -> tuple[complex, complex, complex, complex]:
    """Weighted least squares, pulled towards the similarity that the keypoints' own poses give."""
    mass = shares.sum()
    source, target, mean_change = 0j, 0j, 0j
    for place, m in enumerate(near):
        source += shares[place] / mass * _point(matches, _U, m)
        target += shares[place] / mass * _point(matches, _X, m)
        mean_change += shares[place] / mass * _point(matches, _COS, m)
    pull = (_PLACE_SIGMA / (0.25 * size)) ** 2
    spread, skew, direct, mirrored = 0.0, 0j, pull * mass * mean_change, 0j
    for place, m in enumerate(near):
        arm, moved = _point(matches, _U, m) - source, _point(matches, _X, m) - target
        spread += shares[place] * _square(arm)
        skew += shares[place] * arm * arm
        direct += shares[place] * moved * arm.conjugate()
        mirrored += shares[place] * moved * arm
    for_a, for_b = spread + pull * mass, spread + pull * stiffness
    determinant = for_a * for_b - _square(skew)
    a = (for_b * direct - skew.conjugate() * mirrored) / determinant
    b = (for_a * mirrored - skew * direct) / determinant
    return a, b, source, target
