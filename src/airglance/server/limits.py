"""How fast one device may ask."""

import threading
import time
from collections import OrderedDict

from airglance.core.errors import BusyError

FRAMES_A_SECOND = 50.0
PHOTO_FRAMES = 25
"""What a photo that the server must encode counts as."""

_BURST_S = 20


class Rates:
    """A bucket for each device, which holds 20 seconds' worth."""

    def __init__(self, frames_a_second: float = FRAMES_A_SECOND) -> None:
        self._rate, self._lock = frames_a_second, threading.Lock()
        self._clear_at: OrderedDict[str, float] = OrderedDict()

    def charge(self, device: str, frames: int = 1) -> None:
        """Count some frames, or refuse them."""
        with self._lock:
            now = time.monotonic()
            clear_at = max(self._clear_at.get(device, now), now)
            if clear_at - now >= _BURST_S:
                raise BusyError(f"over the limit of {self._rate:g} frames a second for a device")
            self._clear_at[device] = clear_at + frames / self._rate
            self._clear_at.move_to_end(device)
            while next(iter(self._clear_at.values())) < now:  # An empty bucket needs no record.
                self._clear_at.popitem(last=False)
