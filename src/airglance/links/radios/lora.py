"""Time on air of the modulations that LoRa radios have. Sizes count all of the radio's payload."""

from dataclasses import dataclass
from math import ceil


@dataclass(frozen=True)
class Lora:
    """Chirps with an explicit header, by the formula of Semtech's LoRa design guide."""

    spreading: int
    bandwidth_khz: float = 125
    coded_bits: int = 5
    """For every four."""
    preamble_symbols: int = 8
    crc: bool = True

    def airtime_s(self, size: int) -> float:
        """Return the time on air of `size` bytes."""
        symbol_s = 2.0**self.spreading / (1000 * self.bandwidth_khz)
        # Past 16 ms a symbol, two of its bits are given up to tolerate drift.
        bits_a_symbol = self.spreading - 2 * (symbol_s > 0.016)
        bits = 8 * size + 28 + 16 * self.crc - 4 * self.spreading
        blocks = max(ceil(bits / (4 * bits_a_symbol)), 0)
        return symbol_s * (self.preamble_symbols + 4.25 + 8 + blocks * self.coded_bits)


@dataclass(frozen=True)
class Fsk:
    """Frequency-shift keying: 5 bytes of preamble, 3 of sync, 1 of length and 2 of CRC."""

    bit_per_s: int

    def airtime_s(self, size: int) -> float:
        """Return the time on air of `size` bytes."""
        return 8 * (size + 11) / self.bit_per_s


@dataclass(frozen=True)
class Hopping:
    """LR-FHSS at a code rate of 1/3 or 2/3, as The Things Stack counts it."""

    thirds: int

    def airtime_s(self, size: int) -> float:
        """Return the time on air of `size` bytes."""
        return (4 - self.thirds) * 0.233472 + ceil((size + 3) / (2 * self.thirds)) * 0.1024
