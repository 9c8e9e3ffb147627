"""When each block is sent: a repeat that is due goes first, and else the next new block."""

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

# Of a limited number of slots, so many are kept back for each block that awaits its verdict.
_KEPT = 3


class Spent(NamedTuple):
    """What a message took."""

    slots: int
    """In which something was sent."""
    elapsed_slots: int
    """From the first of those to the end of the last."""


def schedule(
    blocks: int,
    arrives: Callable[[int, int, int], bool],
    tries: int,
    gap_slots: int,
    most_slots: float = math.inf,
    deadline_slots: float = math.inf,
) -> Spent:
    """Call `arrives(block, earlier transmissions of it, slot)` for each transmission in turn.

    When few slots are left, new blocks wait for verdicts: those that were started can then finish.
    """
    # When each verdict is due, with the block and its transmissions; None if it has passed.
    unanswered: deque[tuple[int, tuple[int, int] | None]] = deque()
    started = slots = now = end = 0
    while (started < blocks or unanswered) and slots < most_slots:
        may_start = started < blocks and most_slots - slots > len(unanswered) * min(tries, _KEPT)
        if unanswered and (unanswered[0][0] <= now or not may_start):
            due, repeat = unanswered.popleft()
            now = max(now, due)
            if repeat is None:
                continue
            block, sent = repeat
        else:
            block, sent, started = started, 0, started + 1
        if now + 1 > deadline_slots:
            break
        done = arrives(block, sent, now)
        if sent + 1 < tries:
            unanswered.append((now + gap_slots, None if done else (block, sent + 1)))
        slots, now, end = slots + 1, now + 1, now + 1
    return Spent(slots, end)
