"""A plain pipe: any radio that is known by its packet size and its speed."""

from pydantic import Field

from airglance.links.radios.radio import PacketRadio


class Pipe(PacketRadio):
    """Packets at a steady rate."""

    name = "pipe"
    payload_bytes: int = Field(1200, ge=2, le=65_535)
    bit_per_s: float = Field(9600, ge=0.001)

    @property
    def payload_limit(self) -> int:
        """The most bytes of a packet."""
        return self.payload_bytes

    def airtime_s(self, payload_bytes: int, at_s: float = 0) -> float:
        """Return a packet's time on air."""
        return 8 * payload_bytes / self.bit_per_s
