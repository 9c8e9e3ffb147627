"""Choosing the MCS and the number of blocks for a photo on the NR uplink, from the mean SNR alone.

A few indices are simulated once, for how many transmissions a block takes. HARQ's timetable is then
played with those counts, to see what an allowance carries and what it would cut off.
"""

import math
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from airglance.core.errors import SettingsError
from airglance.core.work import in_parallel
from airglance.links.nr.harq import schedule
from airglance.links.nr.mcs import mcs_table
from airglance.links.nr.uplink import Uplink
from airglance.offload.senders.cells import SLOPE, grouping

# The rates that are tried, as shares of the capacity at the mean SNR.
_SHARES = (0.06, 0.12, 0.2, 0.28, 0.36, 0.45, 0.55, 0.65, 0.75, 0.85)
_BLOCKS_TRIED, _BLOCKS_PLAYED = 120, 1500
# A much longer allowance is planned as one of this many slots, and scaled up.
_MOST_PLAYED_SLOTS = 500
# So few trials cannot show that a loss is lower than this.
_LEAST_LOSS = 1 / _BLOCKS_TRIED
# A fade outlasts a slot, so blocks are played in runs that fare alike.
_RUN = 8
# So few trials miss the deepest fades: this share of the runs that need a repeat gets one more.
_DEEPER = 0.15
_FILLS = (1.0, 0.9, 0.8, 0.7, 0.55, 0.4)


class Pace(NamedTuple):
    """How to send one photo."""

    link: Uplink
    blocks: int
    loss: float
    """The share of them that is likely to be lost."""


class _Candidate(NamedTuple):
    link: Uplink
    tries: list[float]
    """The transmissions that each simulated block took; infinite if it never passed."""

    @property
    def mean_slots(self) -> float:
        return float(np.minimum(self.tries, self.link.harq).mean())

    def lost(self, blocks: int, most_slots: float, deadline_s: float) -> float:
        """Return the share of blocks that would not arrive."""
        link, plays, arrived = self.link, -(-_BLOCKS_PLAYED // blocks), 0
        rng, shape = np.random.default_rng(0), (plays, -(-blocks // _RUN))
        runs = rng.choice(self.tries, shape)
        runs += (runs > 1) & (rng.random(shape) < _DEEPER)
        rows = runs.repeat(_RUN, axis=1).tolist()
        for row in rows:

            def arrives(block: int, sent: int, slot: int, row: list[float] = row) -> bool:
                nonlocal arrived
                arrived += (done := sent + 1 >= row[block])
                return done

            limits = most_slots, link.slots_in(deadline_s)
            schedule(blocks, arrives, link.harq, link.harq_gap_slots, *limits)
        return 1 - arrived / (plays * blocks)


class Pacer:
    """Keeps the link's coding if the user chose it."""

    def __init__(self, link: Uplink) -> None:
        self._link = link
        self._best = lru_cache(1024)(self._find_best)

    def pace(self, slots: float, most_slots: float, deadline_s: float) -> Pace:
        """Return what gives the least error in a mean of `slots`, and within both limits."""
        if min(most_slots, self._link.slots_in(deadline_s)) < 1:
            raise SettingsError(f"a slot takes {1000 * self._link.air.slot_s:g} ms: allow more")
        slots = min(slots, most_slots, self._link.slots_in(deadline_s))
        if (times := slots / _MOST_PLAYED_SLOTS) > 2:
            short = self.pace(slots / times, most_slots / times, deadline_s / times)
            return short._replace(blocks=int(short.blocks * times))
        # A limit that cannot bind is dropped: one that ends with the deadline, or lies far off.
        if most_slots >= min(4 * slots, self._link.slots_in(deadline_s)):
            most_slots = math.inf
        return self._best(max(round(4 * slots) / 4, 1), most_slots, deadline_s)

    @cached_property
    def _candidates(self) -> list[_Candidate]:
        link = self._link
        if link.mcs is not None or link.rate is not None:
            return [_tried(link)]
        capacity = math.log2(1 + 10 ** (link.snr_db / 10) * link.rx / link.layers)
        rates = np.array([order * rate for order, rate in mcs_table(link.mcs_table)])
        nearest = {int(np.abs(np.log(rates / (share * capacity))).argmin()) for share in _SHARES}
        return list(in_parallel(lambda index: _tried(link.changed(mcs=index)), sorted(nearest)))

    def _find_best(self, slots: float, most_slots: float, deadline_s: float) -> Pace:
        best, least = Pace(self._candidates[0].link, 1, 1), math.inf
        for candidate in sorted(self._candidates, key=lambda c: c.mean_slots / c.link.fits.bytes):
            size = candidate.link.fits.bytes
            for fill in _FILLS:
                share = fill * slots / candidate.mean_slots
                # What is over or under a whole number of blocks is made up on later photos.
                blocks = max(round(share), 1)
                scale = min(share, blocks + 0.5) ** -SLOPE
                if scale * grouping(size, _LEAST_LOSS)[1] >= least:
                    break
                lost = max(candidate.lost(blocks, most_slots, deadline_s), _LEAST_LOSS)
                if (error := scale * grouping(size, lost)[1]) < least:
                    best, least = Pace(candidate.link, blocks, lost), error
        return best


def _tried(link: Uplink) -> _Candidate:
    block = bytes(link.fits.bytes)
    sent = (link.carry(block, np.random.default_rng([1, n])) for n in range(_BLOCKS_TRIED))
    return _Candidate(link, [d.cost.packets if d.reception.complete else math.inf for d in sent])
