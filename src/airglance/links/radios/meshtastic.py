"""Meshtastic, over one hop."""

from typing import Annotated

from pydantic import Field

from airglance.core.numbers import size_of
from airglance.core.settings import one_of
from airglance.links.radios.lora import Lora
from airglance.links.radios.radio import PacketRadio

_PRESETS = {
    "short-turbo": (7, 500, 5),
    "short-fast": (7, 250, 5),
    "short-slow": (8, 250, 5),
    "medium-fast": (9, 250, 5),
    "medium-slow": (10, 250, 5),
    "long-turbo": (11, 500, 8),
    "long-fast": (11, 250, 5),
    "long-moderate": (11, 125, 8),
    "long-slow": (12, 125, 8),
}
# The radio header; then in protobuf a private port, the payload's tag, and the flags.
_OVERHEAD_BYTES = 16 + 3 + 1 + 2


class Meshtastic(PacketRadio):
    """A channel message. Each node that passes it on spends the same airtime again."""

    name = "meshtastic"
    preset: Annotated[str, one_of(*_PRESETS)] = "long-fast"
    payload_bytes: int = Field(200, ge=2, le=231)
    """Clients stop at 200. Past 231, a packet on a private port would not fit the radio."""

    @property
    def payload_limit(self) -> int:
        """The most bytes of a packet."""
        return self.payload_bytes

    def airtime_s(self, payload_bytes: int, at_s: float = 0) -> float:
        """Return a packet's time on air."""
        length_bytes = size_of(payload_bytes)
        modulation = Lora(*_PRESETS[self.preset], preamble_symbols=16)
        return modulation.airtime_s(_OVERHEAD_BYTES + length_bytes + payload_bytes)
