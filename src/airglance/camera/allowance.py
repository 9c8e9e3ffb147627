"""What a camera's radio allows: how large a packet, and how much time on air."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from airglance.core.errors import SettingsError
from airglance.links.duty import DAY_S, held_s

# A header takes up to eight, but only in the first and last packets of a query that has waited.
_FEWEST_BYTES = 9


def _free(size: int) -> float:
    return 0.0


@dataclass(frozen=True)
class Allowance:
    """Make one by hand, with the camera's libraries alone, or from a link with `of`."""

    packet_bytes: int = 1200
    airtime_s: Callable[[int], float] = _free
    """The time on air of a frame of this size."""
    airtime_s_a_day: float | None = None
    """The most in any 24 hours."""
    packets_a_day: int | None = None
    duty_cycle: float = 1.0
    pause_s: float = 0.0
    downlink_airtime_s: Callable[[int], float] = _free

    def __post_init__(self) -> None:
        if self.packet_bytes < _FEWEST_BYTES:
            raise SettingsError(
                f"an exchange needs packets of {_FEWEST_BYTES} bytes, not {self.packet_bytes}"
            )
        if not 0 < self.duty_cycle <= 1:
            raise SettingsError(f"duty_cycle is above 0 and 1 at most, not {self.duty_cycle}")
        if self.airtime_s_a_day is not None:
            if self.airtime_s is _free:
                raise SettingsError("a daily airtime budget needs airtime_s, or a link")
            if (longest_s := self.airtime_s(self.packet_bytes)) > self.airtime_s_a_day:
                raise SettingsError(
                    f"airtime_s_a_day={self.airtime_s_a_day:g} is less than one packet's "
                    f"{longest_s:.3g} s"
                )

    @classmethod
    def of(cls, spec: str) -> Self:
        """Take a packet radio's limits, such as `lorawan:dr=0,airtime_s_a_day=30`."""
        from airglance.links.radios.radio import PacketRadio  # These need pydantic.
        from airglance.links.registry import open_link

        if not isinstance(link := open_link(spec), PacketRadio):
            raise SettingsError(f"{link.name} is no packet radio: give one such as lorawan or pipe")
        return cls(
            link.packet_bytes,
            lambda size: link.airtime_s(size + link.reserved_bytes),
            link.airtime_s_a_day,
            link.packets_a_day,
            link.duty_cycle,
            link.pause_s,
            link.downlink_airtime_s,
        )

    @property
    def limited(self) -> bool:
        """Whether a packet costs anything that must be kept count of."""
        return bool(self.airtime_s is not _free or self.packets_a_day or self.pause_s)

    def free_at(self, size: int, spent: Sequence[tuple[float, float]]) -> float:
        """Return when a frame may go, given each packet's time and airtime, the latest first."""
        if not spent:
            return 0.0
        at, last_s = spent[0]
        earliest = at + held_s(last_s, self.duty_cycle, self.pause_s)
        total_s = self.airtime_s(size)
        for count, (at, airtime_s) in enumerate(spent, 2):
            total_s += airtime_s
            if total_s > (self.airtime_s_a_day or DAY_S) or count > (self.packets_a_day or count):
                return max(earliest, at + DAY_S)
        return earliest
