"""Channel estimation from the DM-RS: a Wiener filter over frequency and time.

The receiver is told only the noise variance, the greatest Doppler shift and how late paths come. It
takes every delay up to that as equally likely, and the Doppler spectrum as Jakes's.
"""

from typing import NamedTuple

import numpy as np

from airglance.core.files import Array
from airglance.links.nr.fading import Fading
from airglance.links.nr.grid import SYMBOLS, Grid
from airglance.links.nr.ofdm import PREFIX, Air

_LONGEST_PREFIXES = 2
_TAPS_A_CYCLE = 1.5
_SPARE_TAPS = 8
_WEAKEST_MODE = 1e-5


class _Group(NamedTuple):
    """The layers that share a CDM group's pilots, taken apart into modes that fade alone."""

    layers: list[int]
    subcarriers: Array
    analysis: Array
    """Pilots x modes."""
    strengths: Array
    synthesis: Array
    """Layers x modes x subcarriers."""
    power: Array
    """Each mode's mean power on a subcarrier, over all the layers."""


class Estimator:
    """Estimates the response of each layer at each antenna."""

    def __init__(self, grid: Grid, air: Air, fading: Fading, doppler_hz: float) -> None:
        self._grid = grid
        spacing_hz = air.frequencies_hz[1] - air.frequencies_hz[0]
        latest_s = min(fading.delays_s.max(), _LONGEST_PREFIXES * PREFIX / spacing_hz)
        count = int(_TAPS_A_CYCLE * latest_s * spacing_hz * grid.subcarriers) + _SPARE_TAPS
        taps = np.exp(-2j * np.pi * np.outer(air.frequencies_hz, np.linspace(0, latest_s, count)))
        taps /= (count * grid.layers) ** 0.5
        self._groups = [self._group(number, taps) for number in {p[0] for p in grid.ports}]
        # Jakes's correlation between symbols, as the integral that defines Bessel's J0.
        lags_s = air.symbol_s * np.subtract.outer(range(SYMBOLS), grid.pilot_symbols)
        shifts_hz = doppler_hz * np.cos(np.pi * (np.arange(64) + 0.5) / 64)
        likeness = np.cos(2 * np.pi * lags_s[..., None] * shifts_hz).mean(axis=-1)
        rates, patterns = np.linalg.eigh(likeness[grid.pilot_symbols])
        # A pattern in time that the channel all but lacks would only magnify rounding errors.
        kept = rates > _WEAKEST_MODE**2
        self._rates, self._patterns = rates[kept], patterns[:, kept]
        self._spread = (likeness @ self._patterns).astype(np.float32)

    def estimate(self, heard: Array, slot: int, variance: float) -> tuple[Array, Array]:
        """Return the response, and for each symbol the variance of the noise and of its error."""
        grid = self._grid
        response = np.empty((len(heard), grid.layers, *heard.shape[1:]), np.complex64)
        rows = heard[:, grid.pilot_symbols]
        errors = np.ones(SYMBOLS)
        for group in self._groups:
            pilots = grid.pilots(slot)[group.layers[0]][:, group.subcarriers]
            bare = rows[..., group.subcarriers] / pilots
            modes = np.tensordot(bare, group.analysis, 1)
            seen = np.outer(self._rates, group.strengths**2)
            weights = group.strengths / (seen + variance / grid.pilot_power)
            filtered = (weights * (self._patterns.T @ modes)).astype(np.complex64)
            for layer, synthesis in zip(group.layers, group.synthesis, strict=True):
                across = filtered.reshape(-1, len(synthesis)) @ synthesis
                parts = across.view(np.float32).reshape(*filtered.shape[:2], -1)
                np.matmul(self._spread, parts, out=response[:, layer].view(np.float32))
            errors -= self._spread**2 @ (weights * group.strengths) @ group.power
        return response, (variance + np.maximum(errors, 0)).astype(np.float32)

    def _group(self, number: int, taps: Array) -> _Group:
        ports, subcarriers = self._grid.ports, self._grid.group_subcarriers[number]
        layers = [layer for layer, port in enumerate(ports) if port[0] == number]
        signs = [np.tile([1, ports[layer][1]], len(subcarriers) // 2) for layer in layers]
        seen = np.hstack([(own * signs[0])[:, None] * taps[subcarriers] for own in signs])
        analysis, strengths, mixes = np.linalg.svd(seen, full_matrices=False)
        kept = strengths > _WEAKEST_MODE * strengths[0]
        synthesis = np.stack(np.hsplit(mixes[kept].conj(), len(layers))) @ taps.T
        return _Group(
            layers,
            subcarriers,
            analysis[:, kept].conj().astype(np.complex64),
            strengths[kept],
            synthesis.astype(np.complex64),
            (abs(synthesis) ** 2).mean(axis=2).sum(axis=0),
        )
