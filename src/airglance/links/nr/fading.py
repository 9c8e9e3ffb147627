"""Multipath channels as sums of rays: TR 38.901's CDL and TDL (7.7), and TS 38.104's profiles.

Each is scaled so that the precoded signal reaches every receive antenna with a mean power of one.
"""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.random import Generator

from airglance.core.files import Array
from airglance.core.jit import compiled
from airglance.links.noise import noise
from airglance.links.nr import tables

NAMES = (
    "awgn",
    *(f"{family}-{letter}" for family in ("cdl", "tdl") for letter in "abcde"),
    *("tdla30", "tdlb100", "tdlc300"),
)

_RAYS = 20
# A TDL's line of sight has this share of the greatest Doppler shift.
_SIGHT_DOPPLER = 0.7


class Rays(NamedTuple):
    """One draw of a channel, which then moves on with time."""

    gains: Array
    """Receive antennas x antenna ports x rays x paths."""
    shifts_hz: Array
    """Rays x paths."""

    def taps(self, start_s: float, step_s: float, count: int) -> Array:
        """Return each path's gain at even steps: antennas x ports x steps x paths."""
        turns = 2 * np.pi * np.multiply.outer((start_s, step_s), self.shifts_hz)
        angles = turns.astype(np.float32)
        return _taps(self.gains, np.cos(angles), np.sin(angles), count)


class Fading(Protocol):
    """A kind of channel."""

    delays_s: Array
    powers: Array
    """Each ray's mean share of the power: rays x paths."""

    def draw(self, rng: Generator) -> Rays:
        """Draw a fresh channel."""


def fading(name: str, spread_s: float, doppler_hz: float, antennas: int, precoder: Array) -> Fading:
    """Return the channel of this name. Only the scalable ones use `spread_s`."""
    if name == "awgn":
        return _Steady(antennas, precoder)
    kind = _Clustered if name.startswith("cdl") else _Tapped
    return kind(name, spread_s, doppler_hz, antennas, precoder)


class _Steady:
    """No fading. The layers reach the antennas along orthogonal vectors, whatever the precoder."""

    def __init__(self, antennas: int, precoder: Array) -> None:
        self.delays_s, self.powers = np.zeros(1), np.ones((1, 1), np.float32)
        layers = precoder.shape[1]
        gains = np.fft.fft(np.eye(antennas))[:, :layers] @ np.linalg.pinv(precoder) / layers**0.5
        self._rays = Rays(gains.astype(np.complex64)[..., None, None], np.zeros((1, 1), np.float32))

    def draw(self, rng: Generator) -> Rays:
        return self._rays


class _Tapped:
    """Rayleigh taps with Jakes's spectrum, uncorrelated between antennas."""

    def __init__(
        self, name: str, spread_s: float, doppler_hz: float, antennas: int, precoder: Array
    ) -> None:
        table = tables.read("tdl")[name]
        delays, powers_db = np.array(table["taps"]).T
        self._sight, self._doppler_hz = table["line_of_sight"], doppler_hz
        self.delays_s = delays * (1e-9 if table["in_ns"] else spread_s)
        self.powers = _ray_powers(powers_db, self._sight)
        self._shape = (antennas, len(precoder), *self.powers.shape)
        self._amplitudes = np.sqrt(self.powers / np.sum(abs(precoder) ** 2))

    def draw(self, rng: Generator) -> Rays:
        gains = noise(rng, self._shape, 1)
        shifts = np.cos(2 * np.pi * rng.random(self.powers.shape, np.float32))
        if self._sight:
            gains[..., 0, 0] = np.exp(2j * np.pi * rng.random(self._shape[:2]))
            shifts[0, 0] = _SIGHT_DOPPLER
        return Rays(gains * self._amplitudes, shifts * self._doppler_hz)


class _Clustered:
    """Both ends have a row of vertical, omnidirectional antennas, half a wavelength apart.

    The device moves in a direction of uniformly random azimuth and zenith.
    """

    def __init__(
        self, name: str, spread_s: float, doppler_hz: float, antennas: int, precoder: Array
    ) -> None:
        offsets, table = tables.read("cdl")["ray_offsets"], tables.read("cdl")[name]
        delays, powers_db, *centres = np.array(table["clusters"]).T
        self.delays_s, self._doppler_hz = delays * spread_s, doppler_hz
        self.powers = _ray_powers(powers_db, table["line_of_sight"])
        spreads = np.repeat(np.array(table["spreads_deg"])[:, None], len(delays), axis=1)
        spreads[:, 0] *= not table["line_of_sight"]
        offsets = np.concatenate([offsets, np.negative(offsets)])
        angles = np.radians(np.array(centres)[..., None] + spreads[..., None] * offsets)
        # Each end's directions, for every pairing of a cluster's azimuths with its zeniths.
        station, device = (
            np.stack(np.broadcast_arrays(*_direction(azimuths[:, :, None], zeniths[:, None])), -1)
            for azimuths, zeniths in (angles[::2], angles[1::2])
        )
        self._directions = device.astype(np.float32)
        self._arriving, leaving = (
            np.exp(1j * np.pi * end[..., 1:2] * np.arange(count)).astype(np.complex64)
            for end, count in ((station, antennas), (device, len(precoder)))
        )
        beamed = (abs(leaving @ precoder) ** 2).sum(axis=-1).mean(axis=(1, 2))
        self._leaving = leaving / float(self.powers.sum(axis=0) @ beamed) ** 0.5
        self._amplitudes = np.sqrt(self.powers)

    def draw(self, rng: Generator) -> Rays:
        heading = _direction(2 * np.pi * rng.random(), np.pi * rng.random())
        velocity = self._doppler_hz * np.array(heading, np.float32)
        luck = rng.random((4, *self.powers.shape), np.float32)
        tables = self._arriving, self._leaving, self._directions, self._amplitudes
        return Rays(*_couple(*tables, velocity, luck))


def _ray_powers(powers_db: Array, sight: bool) -> Array:
    powers = np.tile(10 ** (powers_db / 10), (_RAYS, 1))
    if sight:
        powers[:, 0] *= _RAYS * np.eye(_RAYS)[0]
    return np.asarray(powers / powers.sum(), np.float32)


def _direction(azimuth: Array | float, zenith: Array | float) -> tuple[Array, Array, Array]:
    """Return x, y and z of a unit vector."""
    return np.sin(zenith) * np.cos(azimuth), np.sin(zenith) * np.sin(azimuth), np.cos(zenith)


@compiled
def _couple(
    arriving: Array, leaving: Array, directions: Array, sizes: Array, velocity: Array, luck: Array
) -> tuple[Array, Array]:
    """Pair each cluster's angles at random, and give each ray a random phase."""
    rays, paths = sizes.shape
    gains = np.empty((arriving.shape[-1], leaving.shape[-1], rays, paths), np.complex64)
    shifts = np.zeros((rays, paths), np.float32)
    orders = np.zeros((3, rays), np.int64)
    for path in range(paths):
        for angle in range(3):
            for ray in range(rays):
                other = min(int(luck[angle, ray, path] * (ray + 1)), ray)
                orders[angle, ray], orders[angle, other] = orders[angle, other], ray
        for ray in range(rays):
            arrival, azimuth, zenith = orders[0, ray], orders[1, ray], orders[2, ray]
            phase = np.float32(2 * np.pi) * luck[3, ray, path]
            gain = sizes[ray, path] * np.complex64(complex(np.cos(phase), np.sin(phase)))
            for port in range(gains.shape[1]):
                sent = gain * leaving[path, azimuth, zenith, port]
                for antenna in range(gains.shape[0]):
                    gains[antenna, port, ray, path] = sent * arriving[path, ray, arrival, antenna]
            for axis in range(3):
                shifts[ray, path] += directions[path, azimuth, zenith, axis] * velocity[axis]
    return gains, shifts


@compiled
def _taps(gains: Array, cosines: Array, sines: Array, count: int) -> Array:
    antennas, ports, rays, paths = gains.shape
    turns = (cosines + np.complex64(1j) * sines).reshape(2, -1)
    taps = np.zeros((antennas, ports, count, paths), np.complex64)
    for antenna in range(antennas):
        for port in range(ports):
            now = gains[antenna, port].ravel() * turns[0]
            for step in range(count):
                total = taps[antenna, port, step]
                for ray in range(rays):
                    part = now[ray * paths :]
                    for path in range(paths):
                        total[path] += part[path]
                for n in range(len(now)):
                    now[n] *= turns[1, n]
    return taps
