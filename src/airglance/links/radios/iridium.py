"""Iridium Short Burst Data, billed as RockBLOCK bills it."""

from pydantic import Field

from airglance.links.radios.radio import PacketRadio, Pause


class Iridium(PacketRadio):
    """Airtime is the payload's alone. The pause stands for a session under a clear sky."""

    name = "iridium"
    payload_bytes: int = Field(340, ge=2, le=1960)
    """340 for RockBLOCK's modems; some others take 1960."""
    pause_s: Pause = 40.0
    credit_bytes: int = Field(50, ge=1)
    bit_per_s: float = Field(2400, ge=1)

    @property
    def payload_limit(self) -> int:
        """The most bytes of a message from the modem."""
        return self.payload_bytes

    @property
    def downlink_limit(self) -> int:
        """The most bytes of a message to the modem."""
        return 270

    def airtime_s(self, payload_bytes: int, at_s: float = 0) -> float:
        """Return the payload's time on air."""
        return 8 * payload_bytes / self.bit_per_s

    def credits(self, payload_bytes: int) -> int:
        """Return a credit for each `credit_bytes` that is started."""
        return -(-payload_bytes // self.credit_bytes)
