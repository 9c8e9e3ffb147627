"""The resource grid of a PUSCH slot: layers, DM-RS and precoding (TS 38.211, 6.3.1 and 6.4.1.1).

A grid is layers or antennas x OFDM symbols x subcarriers. The allocation is of mapping type A, over
all of the slot's symbols.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from airglance.core.files import Array
from airglance.core.jit import compiled
from airglance.links.nr import gold, tables
from airglance.links.nr.modulation import modulate

SYMBOLS = 14
PRB_SUBCARRIERS = 12

_WEIGHTS = {"0": 0, "1": 1, "-1": -1, "j": 1j, "-j": -1j}


def codebook(layers: int, ports: int) -> list[Array]:
    """Return the precoding matrices, ports x layers, in order of TPMI."""
    if ports == 1:
        return [np.ones((1, 1), np.complex64)]
    return [
        np.array([[_WEIGHTS[w] for w in layer.split()] for layer in weights], np.complex64).T
        / square**0.5
        for square, *weights in tables.read("codebooks")[f"layers{layers}_ports{ports}"]
    ]


def precoded(grid: Array, precoder: Array) -> Array:
    """Turn a grid of layers into one of antenna ports."""
    return np.tensordot(precoder, grid, 1)


@dataclass(frozen=True)
class Dmrs:
    """The pattern of the pilots."""

    type: int = 1
    length: int = 1
    additional: int = 0
    groups: int = 2
    """CDM groups without data."""
    identity: int = 1
    scrambling: int = 0
    """The standard's n_SCID."""


class Grid:
    """Where a slot's data and pilots lie. Layer `n` has the DM-RS port `ports[n]`."""

    def __init__(self, prb: int, ports: Sequence[int], dmrs: Dmrs) -> None:
        self.subcarriers = PRB_SUBCARRIERS * prb
        self.layers = len(ports)
        self._dmrs = dmrs
        table = tables.read("dmrs")
        pattern = table[f"type{dmrs.type}"]
        starts = table[f"length{dmrs.length}"][dmrs.additional]
        self.pilot_symbols = np.add.outer(starts, range(dmrs.length)).ravel()
        periods = np.arange(0, self.subcarriers, pattern["period"])
        self.group_subcarriers = [np.add.outer(periods, s).ravel() for s in pattern["subcarriers"]]
        self.ports: list[list[int]] = [pattern["ports"][port] for port in ports]
        """Each layer's CDM group, and its signs on the second subcarrier and the second symbol."""
        free = np.ones((SYMBOLS, self.subcarriers), bool)
        free[np.ix_(self.pilot_symbols, np.ravel(self.group_subcarriers[: dmrs.groups]))] = False
        self.data_places = np.flatnonzero(free).astype(np.uint32)
        self.data_symbols = self.layers * len(self.data_places)
        self.pilot_power = dmrs.groups
        self.pilots = cache(self._pilots)

    def fill(self, symbols: Array, slot: int) -> Array:
        """Return the layers' grid for slot number `slot` of a frame."""
        grid = np.zeros((self.layers, SYMBOLS, self.subcarriers), np.complex64)
        grid[:, self.pilot_symbols] = self.pilots(slot)
        _deal(grid.reshape(self.layers, -1), self.data_places, symbols)
        return grid

    def _pilots(self, slot: int) -> Array:
        """Return the rows of the grid that hold pilots, with no data in them."""
        dmrs, count = self._dmrs, len(self.group_subcarriers[0])
        rows = np.zeros((self.layers, len(self.pilot_symbols), self.subcarriers), np.complex64)
        for row, symbol in enumerate(self.pilot_symbols.tolist()):
            seed = (SYMBOLS * slot + symbol + 1) * (2 * dmrs.identity + 1) << 17
            seed = (seed + 2 * dmrs.identity + dmrs.scrambling) % 2**31
            bits = gold.sequence(seed, 2 * count).reshape(count, 2).T.copy()
            values = modulate(bits) * self.pilot_power**0.5
            for layer, (group, across, along) in enumerate(self.ports):
                signs = np.tile([1, across], count // 2) * along ** (row % dmrs.length)
                rows[layer, row, self.group_subcarriers[group]] = values * signs
        return rows


@compiled
def _deal(grid: Array, places: Array, symbols: Array) -> None:
    for layer in range(len(grid)):
        row, own = grid[layer], symbols[layer :: len(grid)]
        for n in range(len(places)):
            row[places[n]] = own[n]
