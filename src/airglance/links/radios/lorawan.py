"""LoRaWAN in Europe and North America."""

from dataclasses import replace
from typing import Annotated, NamedTuple

from pydantic import Field, model_validator

from airglance.core.errors import SettingsError
from airglance.core.settings import one_of
from airglance.links.radios.lora import Fsk, Hopping, Lora
from airglance.links.radios.radio import PacketRadio, Pause

# The MAC header, frame header, port and integrity code.
_OVERHEAD_BYTES = 13
_REPEATER_LIMIT = 222


class _Rate(NamedTuple):
    modulation: Lora | Fsk | Hopping
    limit: int


# In order of data rate: the uplink, and the downlink of the first receive window.
_EU = [_Rate(Lora(12 - dr), limit) for dr, limit in enumerate((51, 51, 51, 115, 242, 242))]
_EU += [_Rate(Lora(7, 250), 242), _Rate(Fsk(50_000), 242)]
_US_DOWN = [_Rate(Lora(spreading, 500), 242) for spreading in (10, 9, 8, 7)]
_RATES = {
    "eu868": [
        *zip(_EU, _EU, strict=True),
        *[(_Rate(Hopping(1), 50), _EU[1]), (_Rate(Hopping(2), 115), _EU[2])] * 2,
    ],
    "us915": [
        (_Rate(Lora(10), 11), _US_DOWN[0]),
        (_Rate(Lora(9), 53), _US_DOWN[1]),
        (_Rate(Lora(8), 125), _US_DOWN[2]),
        (_Rate(Lora(7), 242), _US_DOWN[3]),
        (_Rate(Lora(8, 500), 242), _US_DOWN[3]),
        (_Rate(Hopping(1), 50), _US_DOWN[0]),
        (_Rate(Hopping(2), 125), _US_DOWN[1]),
    ],
}


class LoRaWan(PacketRadio):
    """Unconfirmed class A uplinks. The Things Network also asks for 30 s and 10 downlinks a day."""

    name = "lorawan"
    region: Annotated[str, one_of(*_RATES)] = "eu868"
    dr: int = Field(0, ge=0)
    repeater: bool = False
    """Keep to the smaller packets that a repeater can pass on."""
    reserved_bytes: int = Field(0, ge=0, le=15)
    pause_s: Pause = 2.0
    """Until the second receive window."""

    @model_validator(mode="before")
    @classmethod
    def _regional_duty_cycle(cls, values: dict[str, object]) -> dict[str, object]:
        european = str(values.get("region", "eu868")).lower() == "eu868"
        return {"duty_cycle": 0.01 if european else 1.0} | values

    @model_validator(mode="before")
    @classmethod
    def _point_to_the_data_rate(cls, values: dict[str, object]) -> dict[str, object]:
        region = str(values.get("region", "eu868")).lower()
        if "sf" in values and region in _RATES:
            rates = ", ".join(
                f"SF{up.modulation.spreading} is dr={dr}"
                for dr, (up, _) in enumerate(_RATES[region])
                if isinstance(up.modulation, Lora) and up.modulation.bandwidth_khz == 125
            )
            raise SettingsError(f"unknown setting 'sf'; give dr: in {region} at 125 kHz, {rates}")
        return values

    @property
    def payload_limit(self) -> int:
        """The most application bytes of an uplink."""
        return self._limit(self._rates[0])

    @property
    def downlink_limit(self) -> int:
        """The most application bytes of a downlink in the first receive window."""
        return self._limit(self._rates[1])

    def airtime_s(self, payload_bytes: int, at_s: float = 0) -> float:
        """Return an uplink's time on air."""
        return self._rates[0].modulation.airtime_s(payload_bytes + _OVERHEAD_BYTES)

    def downlink_airtime_s(self, payload_bytes: int, at_s: float = 0) -> float:
        """Return a downlink's time on air. A LoRa downlink has no CRC."""
        modulation = self._rates[1].modulation
        if isinstance(modulation, Lora):
            modulation = replace(modulation, crc=False)
        return modulation.airtime_s(payload_bytes + _OVERHEAD_BYTES)

    @property
    def _rates(self) -> tuple[_Rate, _Rate]:
        rates = _RATES[self.region]
        if self.dr >= len(rates):
            raise SettingsError(
                f"dr={self.dr}: {self.region} has uplink data rates 0 to {len(rates) - 1}; "
                f"the nearest valid one is dr={len(rates) - 1}"
            )
        return rates[self.dr]

    def _limit(self, rate: _Rate) -> int:
        return min(rate.limit, _REPEATER_LIMIT) if self.repeater else rate.limit
