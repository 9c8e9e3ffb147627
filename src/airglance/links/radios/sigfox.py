"""Sigfox."""

from typing import Annotated

from airglance.core.settings import one_of
from airglance.links.radios.radio import Daily, PacketRadio

# A payload is padded up to one of these sizes, and wrapped in this many more bytes.
_PAYLOAD_SIZES = (0, 1, 4, 8, 12)
_OVERHEAD_BYTES = 14
_DOWNLINK_S = 28 * 8 / 600


class Sigfox(PacketRadio):
    """Under the largest subscription."""

    name = "sigfox"
    packets_a_day: Daily = 140
    downlinks_a_day: Daily = 4
    bit_per_s: Annotated[int, one_of(100, 600)] = 100
    """100 in Europe, 600 in the Americas."""
    repeats: Annotated[int, one_of(1, 3)] = 3
    """How often each packet is sent. `loss` is the chance that all are lost."""

    @property
    def payload_limit(self) -> int:
        """The most bytes of an uplink."""
        return _PAYLOAD_SIZES[-1]

    @property
    def downlink_limit(self) -> int:
        """The most bytes of a downlink."""
        return 8

    def airtime_s(self, payload_bytes: int, at_s: float = 0) -> float:
        """Return the time on air of an uplink with its repeats."""
        padded = min(size for size in _PAYLOAD_SIZES if size >= payload_bytes)
        return self.repeats * 8 * (_OVERHEAD_BYTES + padded) / self.bit_per_s

    def downlink_airtime_s(self, payload_bytes: int, at_s: float = 0) -> float:
        """Return the time on air of a downlink, which has one length."""
        return _DOWNLINK_S
