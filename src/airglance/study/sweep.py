"""Error rates and throughput of a link at one SNR, with 95% confidence intervals."""

import time
from dataclasses import dataclass
from functools import partial

import numpy as np

from airglance.core.errors import SettingsError
from airglance.core.files import Array
from airglance.core.work import Progress, silent, spread
from airglance.links.contract import Link
from airglance.links.registry import open_link
from airglance.study.metrics import SIGMAS, wilson

# Each run of this many blocks has its own generator, so no result depends on who simulates it.
_RUN_BLOCKS = 25
_BARE = "bit/symbol"
_COLUMNS = 8
_LOST, _BITS, _GOOD_BITS, _WRONG_BITS, _HEARD_BITS, _PACKETS, _SYMBOLS, _AIRTIME_S = range(_COLUMNS)


@dataclass(frozen=True)
class Point:
    """A link's figures. Each `_low` and `_high` bounds the figure before it."""

    link: str
    snr_db: float | None
    doppler_hz: float | None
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
    link: Link | str,
    blocks: int = 1000,
    *,
    block_bytes: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = silent,
) -> Point:
    """Send random blocks, each a message of its own. By default they are as long as fits."""
    if blocks < 1 or seed < 0 or (block_bytes is not None and block_bytes < 1):
        raise SettingsError("blocks and their bytes are at least 1, and the seed at least 0")
    link = open_link(link) if isinstance(link, str) else link
    snr_db = getattr(link, "snr_db", None)
    run = partial(_run, link, block_bytes, seed)
    run(range(1))  # Compiles, and fills the link's caches before threads share them.
    runs = (range(at, min(at + _RUN_BLOCKS, blocks)) for at in range(0, blocks, _RUN_BLOCKS))
    sums, products, done = np.zeros(_COLUMNS), np.zeros((_COLUMNS, _COLUMNS)), 0
    start = time.perf_counter()
    for outcomes in spread(run, runs, threads):
        sums += outcomes.sum(axis=0)
        products += outcomes.T @ outcomes
        done += len(outcomes)
        progress("Simulating" if snr_db is None else f"{snr_db:g} dB", done, blocks)
    seconds = time.perf_counter() - start

    bler, bler_low, bler_high = wilson(sums[_LOST], blocks)
    # Blocks are the units of every interval, since the bits of one fail together.
    ber = ber_low = ber_high = None
    if sums[_HEARD_BITS] == sums[_BITS] > 0:
        ber, margin = _ratio(sums, products, _WRONG_BITS, _BITS)
        ber_low, ber_high = max(ber - margin, 0), ber + margin if ber else bler_high / 2
    spent, unit, scale = (_AIRTIME_S, "Mb/s", 1e-6) if sums[_AIRTIME_S] else (_SYMBOLS, _BARE, 1)
    rate, margin = _ratio(sums, products, _GOOD_BITS, spent)
    # With no losses or only losses the margin is 0, and the BLER's interval has more to say.
    offered = float(sums[_BITS] / sums[spent])
    low = min(rate - margin, rate - offered * (bler_high - bler))
    high = max(rate + margin, rate + offered * (bler - bler_low))
    return Point(
        link.spec,
        snr_db,
        getattr(link, "doppler_hz", None),
        getattr(link, "chosen_mcs", None),
        round(sums[_BITS] / blocks),
        blocks,
        int(sums[_PACKETS]),
        *(bler, bler_low, bler_high),
        *(ber, ber_low, ber_high),
        *(scale * rate, scale * max(low, 0), scale * high),
        unit,
        float(sums[_BITS] / seconds / 1e6),
    )


def _run(link: Link, size: int | None, seed: int, blocks: range) -> Array:
    """Return a row of outcomes for each block. A sender that knows the gain may sit one out."""
    rng = np.random.default_rng([seed, blocks.start])
    connection, outcomes = link.connect(rng), []
    least = int(getattr(link, "csi", None) not in ("sender", "both"))
    for _ in blocks:
        message = rng.bytes(size or max(connection.fits.bytes, least))
        delivery = connection.send(message)
        reception, cost, guess = delivery.reception, delivery.cost, delivery.reception.best_guess()
        bits, heard = 8 * len(message), 8 * sum(len(part.data) for part in reception.segments)
        wrong = 0 if guess == message else _differing_bits(guess.ljust(bits // 8, b"\0"), message)
        lost = bool(wrong or not reception.complete)
        spent = cost.packets, cost.symbols, cost.airtime_s
        outcomes.append((lost, bits, bits * (not lost), wrong, heard, *spent))
    return np.array(outcomes, float)


def _differing_bits(one: bytes, other: bytes) -> int:
    return int(
        np.bitwise_count(np.frombuffer(one, np.uint8) ^ np.frombuffer(other, np.uint8)).sum()
    )


def _ratio(sums: Array, products: Array, top: int, bottom: int) -> tuple[float, float]:
    """Return the ratio of two outcomes' sums, and its margin."""
    value = sums[top] / sums[bottom]
    squares = products[top, top] - 2 * value * products[top, bottom]
    squares += value**2 * products[bottom, bottom]
    return float(value), float(SIGMAS * max(squares, 0) ** 0.5 / sums[bottom])
