"""When each block is sent: a repeat that is due goes first, and else the next new block."""

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple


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
    """Call `arrives(block, earlier transmissions of it, slot)` for each transmission in turn."""
    waiting: deque[tuple[int, int, int]] = deque()
    started = slots = now = 0
    while (started < blocks or waiting) and slots < most_slots:
        if waiting and (waiting[0][0] <= now or started == blocks):
            due, block, sent = waiting.popleft()
        else:
            due, block, sent, started = now, started, 0, started + 1
        if max(now, due) + 1 > deadline_slots:
            break
        now = max(now, due)
        if not arrives(block, sent, now) and sent + 1 < tries:
            waiting.append((now + gap_slots, block, sent + 1))
        slots, now = slots + 1, now + 1
    return Spent(slots, now)
