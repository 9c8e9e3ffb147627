"""Online dictionary learning: Algorithm 1 of the sparse coding paper, in mini-batches."""

from functools import partial

import numpy as np
from numpy.random import Generator

from airglance.core.files import Array
from airglance.core.work import in_parallel
from airglance.features.pooling import unit
from airglance.schemes.words.solver import Solver

MOST_SAMPLES = 4000

_BATCH = 256
_BLOCK_ATOMS = 64
_SETTLED = 0.01
_ROUGH = 1e-2
_MEMORY = 0.8


def learn(
    samples: Array,
    groups: int,
    size: int,
    penalty: float,
    rounds: int,
    rng: Generator,
    *,
    tree: bool,
) -> Array:
    """Return atoms x words. It stops after `rounds` batches, or when the atoms have settled."""
    samples = samples[rng.permutation(len(samples))[:MOST_SAMPLES]]
    # Atoms never leave the samples' span, which has far fewer dimensions than there are words.
    spreads, mixes = np.linalg.eigh((samples @ samples.T).astype(float))
    kept = spreads > 1e-6
    signals = (mixes[:, kept] * np.sqrt(spreads[kept])).astype(np.float32)
    count = 1 + groups * size
    picks = np.resize(rng.permutation(len(signals)), count)
    jitter = rng.standard_normal((count, kept.sum()), np.float32)
    atoms = unit(signals[picks] + 0.05 * unit(jitter))
    uses, targets = np.zeros((count, count), np.float32), np.zeros_like(atoms)
    for batch in np.resize(np.arange(len(signals)), (rounds, min(_BATCH, len(signals)))):
        solve = partial(Solver(atoms @ atoms.T, size, penalty, tree=tree).code, tolerance=_ROUGH)
        codes = np.array(list(in_parallel(solve, signals[batch] @ atoms.T)), np.float32)
        uses = _MEMORY * uses + codes.T @ codes
        targets = _MEMORY * targets + codes.T @ signals[batch]
        before = atoms.copy()
        _update(atoms, uses, targets)
        if np.linalg.norm(atoms - before) < _SETTLED * np.linalg.norm(before):
            break
    back = (mixes[:, kept] / np.sqrt(spreads[kept])).astype(np.float32)
    return np.asarray(atoms @ back.T @ samples)


def _update(atoms: Array, uses: Array, targets: Array) -> None:
    """Move each atom in turn to where it fits best, within the unit ball."""
    for start in range(0, len(atoms), _BLOCK_ATOMS):
        block = slice(start, start + _BLOCK_ATOMS)
        own, local = atoms[block], uses[block, block]
        pulls = targets[block] - uses[block] @ atoms + local @ own
        for n in np.flatnonzero(local.diagonal() > 1e-8):
            atom = own[n] + (pulls[n] - local[n] @ own) / local[n, n]
            own[n] = atom / max(float(np.linalg.norm(atom)), 1)
