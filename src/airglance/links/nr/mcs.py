"""Modulation and coding schemes, and the size of a transport block (TS 38.214, 5.1.3 and 6.1.4)."""

from math import ceil, floor, log2
from typing import NamedTuple

from airglance.links.nr import tables

MODULATIONS = {"pi/2-bpsk": 1, "qpsk": 2, "16qam": 4, "64qam": 6, "256qam": 8}

_MOST_ELEMENTS_A_PRB = 156


class Mcs(NamedTuple):
    """A modulation with a target code rate."""

    order: int
    """Bits a symbol."""
    rate: float


def mcs_table(number: int) -> list[Mcs]:
    """Return table 1, 2 or 3, in order of index."""
    return [Mcs(order, rate / 1024) for order, rate in tables.read("mcs")[f"table{number}"]]


def block_bits(mcs: Mcs, prb: int, elements_a_prb: int, layers: int) -> int:
    """Return the size of a transport block, given each resource block's elements for data."""
    wanted = min(elements_a_prb, _MOST_ELEMENTS_A_PRB) * prb * mcs.rate * mcs.order * layers
    if wanted <= 3824:
        step = 2 ** max(3, floor(log2(wanted)) - 6)
        sizes: list[int] = tables.read("mcs")["small_blocks"]
        return next(size for size in sizes if size >= step * floor(wanted / step))
    step = 2 ** (floor(log2(wanted - 24)) - 5)
    rounded: int = max(3840, step * floor((wanted - 24) / step + 0.5))
    if mcs.rate <= 0.25:
        blocks = ceil((rounded + 24) / 3816)
    else:
        blocks = ceil((rounded + 24) / 8424) if rounded > 8424 else 1
    return 8 * blocks * ceil((rounded + 24) / (8 * blocks)) - 24
