"""A slot's way through the channel: quickly on the grid, or sample by sample as CP-OFDM."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from airglance.core.files import Array
from airglance.core.jit import compiled
from airglance.links.noise import noise
from airglance.links.nr.fading import Fading, Rays
from airglance.links.nr.grid import SYMBOLS, precoded

PREFIX = 144 / 2048
"""The normal cyclic prefix, as a share of a symbol without it."""

_FULLEST = 0.85
_GAINS_A_SYMBOL = 8


class Heard(NamedTuple):
    """A received slot, and what a receiver with perfect knowledge is told about it."""

    grid: Array
    response: Array
    """Receive antennas x layers x symbols x subcarriers."""
    variance: float
    """Of the noise, and of what leaks between subcarriers and between symbols."""


class Air:
    """The channel between two grids."""

    def __init__(
        self, subcarriers: int, spacing_hz: float, fading: Fading, precoder: Array
    ) -> None:
        self.slot_s = 15 / spacing_hz
        self.slots_a_frame = round(0.01 / self.slot_s)
        self.symbol_s = self.slot_s / SYMBOLS
        self.frequencies_hz = spacing_hz * (np.arange(subcarriers) - subcarriers // 2)
        self._spacing_hz, self._fading, self._precoder = spacing_hz, fading, precoder
        # Of a path that comes later than the prefix, only part of the symbol is caught.
        caught = np.clip(1 + PREFIX - fading.delays_s * spacing_hz, 0, 1)
        self._caught_powers = (fading.powers * caught**2).astype(np.float32)
        self._overhang = float(np.sum(fading.powers * (1 - caught**2)))
        turns = np.exp(-2j * np.pi * np.outer(fading.delays_s, self.frequencies_hz))
        self._path_responses = (caught[:, None] * turns).astype(np.complex64)

    def on_grid(self, grid: Array, rays: Rays, slot: int, variance: float, rng: Generator) -> Heard:
        """Multiply each element by the channel. What would leak is added as Gaussian noise."""
        response, leaked = self._response(rays, slot)
        heard = noise(rng, (len(response), *grid.shape[1:]), variance + leaked)
        _add_layers(heard, response, grid)
        return Heard(heard, response, variance + leaked)

    def in_time(self, grid: Array, rays: Rays, slot: int, variance: float, rng: Generator) -> Heard:
        """Modulate, pass each sample through the moving paths, and demodulate (TS 38.211, 5.3.1).

        The slot is sent alone, between silences.
        """
        size = max(2 ** int(np.ceil(np.log2(grid.shape[-1] / _FULLEST))), 128)
        bins = np.round(self.frequencies_hz / self._spacing_hz).astype(int)
        prefixes = np.full(SYMBOLS, round(size * PREFIX))
        # The first symbol of each half millisecond is longer.
        half_ms = SYMBOLS * self.slots_a_frame // 20
        long = (SYMBOLS * slot + np.arange(SYMBOLS)) % half_ms == 0
        prefixes += long * (size * self.slots_a_frame // 1280)
        # Where each sample of the slot lies among the symbols' samples, and the reverse.
        places = np.concatenate([np.arange(-p, size) % size for p in prefixes])
        places += np.repeat(size * np.arange(SYMBOLS), prefixes + size)
        windows = (np.cumsum(prefixes + size) - size)[:, None] + np.arange(size)

        rate_hz, steps = size * self._spacing_hz, _GAINS_A_SYMBOL * SYMBOLS
        taps = rays.taps(slot * self.slot_s, len(places) / rate_hz / steps, steps + 1)
        signal = noise(rng, (len(taps), len(places)), variance)
        sent = precoded(grid, self._precoder)
        spectrum = np.zeros((*sent.shape[:2], size), np.complex64)
        for path, delay in enumerate(self._fading.delays_s * rate_hz):
            # A whole number of samples late, and a fraction early by turning the subcarriers.
            late = int(np.ceil(delay))
            spectrum[..., bins] = sent * np.exp(2j * np.pi * bins * (late - delay) / size)
            waves = np.fft.ifft(spectrum, norm="ortho").reshape(len(sent), -1)
            _add_path(signal, waves, places, late, taps[..., path].copy())
        heard = np.fft.fft(signal[:, windows], norm="ortho").take(bins, axis=-1)
        response, leaked = self._response(rays, slot, windows.mean(axis=1) / rate_hz)
        return Heard(np.ascontiguousarray(heard), response, variance + leaked)

    def _response(
        self, rays: Rays, slot: int, middles_s: Array | None = None
    ) -> tuple[Array, float]:
        """Return the layers' channel, averaged over each symbol, and the power that leaks."""
        blur = (np.pi / self._spacing_hz * rays.shifts_hz) ** 2 / 6
        steady, start_s = Rays(rays.gains * (1 - blur), rays.shifts_hz), slot * self.slot_s
        if middles_s is None:
            taps = steady.taps(start_s + (PREFIX + 0.5) / self._spacing_hz, self.symbol_s, SYMBOLS)
        else:
            taps = np.concatenate([steady.taps(start_s + at, 0, 1) for at in middles_s], axis=2)
        if len(self._precoder) > 1:
            taps = np.einsum("aptn,pl->altn", taps, self._precoder)
        response = taps.reshape(-1, taps.shape[-1]) @ self._path_responses
        leaked = self._overhang + 2 * float(np.vdot(self._caught_powers, blur))
        return response.reshape(*taps.shape[:3], -1), leaked


@compiled
def _add_layers(heard: Array, response: Array, grid: Array) -> None:
    for antenna in range(len(heard)):
        for layer in range(len(grid)):
            to, gains = heard[antenna].ravel(), response[antenna, layer].ravel()
            sent = grid[layer].ravel()
            for n in range(len(to)):
                to[n] += gains[n] * sent[n]


@compiled
def _add_path(signal: Array, waves: Array, places: Array, late: int, gains: Array) -> None:
    """Add the delayed waves, times gains that run in straight lines between those given."""
    pace = (gains.shape[-1] - 1) / len(places)
    for antenna in range(len(signal)):
        for port in range(len(waves)):
            to, wave, known = signal[antenna], waves[port], gains[antenna, port]
            for n in range(late, len(places)):
                step = int(n * pace)
                gain = known[step] + np.float32(n * pace - step) * (known[step + 1] - known[step])
                to[n] += gain * wave[places[n - late]]
