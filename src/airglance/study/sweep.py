"""Error rates and throughput of a link at one SNR, with 95% confidence intervals."""

import time
from dataclasses import dataclass
from functools import partial

import numpy as np

from airglance.core.errors import SettingsError
from airglance.core.files import Array
from airglance.core.work import Progress, in_parallel, silent
from airglance.links.contract import Link

# Each run of this many blocks has its own generator, so no result depends on who simulates it.
_RUN_BLOCKS = 25
_SIGMAS = 1.96
_BARE = "bit/symbol"
_BLOCKS, _LOST, _WRONG_BITS, _HEARD_BITS, _PACKETS, _SYMBOLS, _AIRTIME_S = range(7)


@dataclass(frozen=True)
class Point:
    """A link's figures. Each `_low` and `_high` bounds the figure before it."""

    link: str
    snr_db: float | None
    mcs: int | None
    block_bits: int
    blocks: int
    slots: int
    """Transmissions, the repeated ones too."""
    bler: float
    """The share of blocks that never arrived whole."""
    bler_low: float
    bler_high: float
    ber: float | None
    """None where lost blocks were not handed up, as under an ideal code."""
    ber_low: float | None
    ber_high: float | None
    throughput: float
    """Of the blocks that arrived whole."""
    throughput_low: float
    throughput_high: float
    throughput_unit: str
    """`Mb/s`, or `bit/symbol` on a channel that has no clock."""
    mbit_per_s: float
    """The simulation's own speed: bits of blocks for each second of it, without compiling."""


def measure(
    link: Link,
    blocks: int = 1000,
    *,
    block_bytes: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = silent,
) -> Point:
    """Send random blocks, each a message of its own. By default they are as long as fits."""
    size = max(link.fits.bytes, 1) if block_bytes is None else block_bytes
    if min(blocks, size) < 1 or seed < 0:
        raise SettingsError("blocks and their bytes are at least 1, and the seed at least 0")
    snr_db = getattr(link, "snr_db", None)
    run = partial(_run, link, size, seed)
    run(range(1))  # Compiles, and fills the link's caches before threads share them.
    runs = (range(at, min(at + _RUN_BLOCKS, blocks)) for at in range(0, blocks, _RUN_BLOCKS))
    sums, products, done = np.zeros(7), np.zeros((7, 7)), 0
    start = time.perf_counter()
    for outcomes in in_parallel(run, runs, threads):
        sums += outcomes.sum(axis=0)
        products += outcomes.T @ outcomes
        done += len(outcomes)
        progress("Simulating" if snr_db is None else f"{snr_db:g} dB", done, blocks)
    seconds = time.perf_counter() - start

    bler, bler_low, bler_high = _wilson(sums[_LOST], blocks)
    # Blocks are the units of every interval, since the bits of one fail together.
    ber = ber_low = ber_high = None
    if sums[_HEARD_BITS] == 8 * size * blocks:
        ber, margin = _ratio(sums, products, _WRONG_BITS, _HEARD_BITS)
        ber_low, ber_high = max(ber - margin, 0), ber + margin if ber else bler_high / 2
    spent, unit, scale = (_AIRTIME_S, "Mb/s", 1e-6) if sums[_AIRTIME_S] else (_SYMBOLS, _BARE, 1)
    pace, margin = _ratio(sums, products, spent, _BLOCKS)
    offered = scale * 8 * size
    return Point(
        link.spec,
        snr_db,
        getattr(link, "chosen_mcs", None),
        8 * size,
        blocks,
        int(sums[_PACKETS]),
        *(bler, bler_low, bler_high),
        *(ber, ber_low, ber_high),
        offered * (1 - bler) / pace,
        offered * (1 - bler_high) / (pace + margin),
        offered * (1 - bler_low) / max(pace - margin, pace / 2),
        unit,
        8e-6 * size * blocks / seconds,
    )


def _run(link: Link, size: int, seed: int, blocks: range) -> Array:
    """Return a row of outcomes for each block."""
    rng = np.random.default_rng([seed, blocks.start])
    connection, outcomes = link.connect(rng), []
    payloads = rng.bytes(size * len(blocks))
    for start in range(0, len(payloads), size):
        message = payloads[start : start + size]
        delivery = connection.send(message)
        reception, cost, guess = delivery.reception, delivery.cost, delivery.reception.best_guess()
        heard = sum(len(segment.data) for segment in reception.segments)
        wrong = 0 if guess == message else _differing_bits(guess.ljust(size, b"\0"), message)
        lost = wrong or not reception.complete
        outcomes.append(
            (1, bool(lost), wrong, 8 * heard, cost.packets, cost.symbols, cost.airtime_s)
        )
    return np.array(outcomes, float)


def _differing_bits(one: bytes, other: bytes) -> int:
    return int(
        np.bitwise_count(np.frombuffer(one, np.uint8) ^ np.frombuffer(other, np.uint8)).sum()
    )


def _wilson(count: float, total: int) -> tuple[float, float, float]:
    """Return a share, and Wilson's interval for it."""
    middle, scale = count + _SIGMAS**2 / 2, total + _SIGMAS**2
    margin = _SIGMAS * (count * (total - count) / total + _SIGMAS**2 / 4) ** 0.5
    return (
        float(count / total),
        max((middle - margin) / scale, 0),
        min((middle + margin) / scale, 1),
    )


def _ratio(sums: Array, products: Array, top: int, bottom: int) -> tuple[float, float]:
    """Return the ratio of two outcomes' sums, and its margin."""
    value = sums[top] / sums[bottom]
    squares = products[top, top] - 2 * value * products[top, bottom]
    squares += value**2 * products[bottom, bottom]
    return float(value), float(_SIGMAS * max(squares, 0) ** 0.5 / sums[bottom])
