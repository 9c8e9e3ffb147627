"""What `nr:key=value` may set. The default carrier and channel are the offloading paper's."""

from fractions import Fraction
from typing import Annotated, Any, NoReturn, Self

from pydantic import BeforeValidator, Field, model_validator

from airglance.core.errors import SettingsError
from airglance.core.settings import Settings, one_of
from airglance.links.adaptation import ErrorRate
from airglance.links.contract import SnrDb
from airglance.links.nr import fading, tables
from airglance.links.nr.grid import Dmrs, codebook
from airglance.links.nr.mcs import MODULATIONS, mcs_table
from airglance.links.nr.transport import ITERATIONS

# Past this share of the subcarrier spacing, a Doppler shift leaves OFDM nothing orthogonal.
_FASTEST = 0.2
_USUAL_SPREAD_NS = 30.0
_LIGHT_M_PER_S = 299_792_458


def _fraction(value: object) -> object:
    if str(value).isdecimal() and 10 < int(str(value)) < 973:
        raise SettingsError(f"a code rate is under 1; the nearest valid one is rate={value}/1024")
    try:
        return float(Fraction(value)) if isinstance(value, str) and "/" in value else value
    except (ValueError, ZeroDivisionError):
        raise SettingsError("a code rate is a number or a fraction, such as 600/1024") from None


def _unless_auto(value: object) -> object:
    return None if value == "auto" else value


class _Motion(Settings):
    speed_kmh: float = Field(ge=0)
    carrier_ghz: float = Field(ge=0.1, le=100)

    @property
    def doppler_hz(self) -> float:
        return round(self.speed_kmh / 3.6 * self.carrier_ghz * 1e9 / _LIGHT_M_PER_S, 1)


class UplinkSettings(Settings):
    """docs/links.md describes each."""

    snr_db: SnrDb = 10
    prb: int = Field(52, ge=1, le=275)
    scs_khz: Annotated[int, one_of(15, 30, 60, 120, 480, 960)] = 15

    mcs: Annotated[int | None, Field(ge=0), BeforeValidator(_unless_auto)] = None
    mcs_table: Annotated[int, one_of(1, 2, 3)] = 1
    modulation: Annotated[str, one_of(*MODULATIONS)] | None = None
    rate: Annotated[float | None, Field(ge=0.01, le=0.95), BeforeValidator(_fraction)] = None
    error_rate: ErrorRate = 0.1
    harq: int = Field(4, ge=1, le=16)
    harq_gap_slots: int = Field(8, ge=1, le=1000)
    iterations: int = Field(ITERATIONS, ge=1, le=200)

    layers: int = Field(1, ge=1, le=4)
    ports: Annotated[int, one_of(1, 2, 4)] | None = None
    tpmi: int | None = Field(None, ge=0)
    rx: int = Field(2, ge=1, le=64)

    channel: Annotated[str, one_of(*fading.NAMES)] = "cdl-a"
    delay_spread_ns: float = Field(_USUAL_SPREAD_NS, ge=0, le=3000)
    doppler_hz: float = Field(100, ge=0)
    # These two are a way to give `doppler_hz`, which alone is spelt and passed on.
    speed_kmh: float | None = Field(None, exclude=True)
    carrier_ghz: float | None = Field(None, exclude=True)
    domain: Annotated[str, one_of("frequency", "time")] = "frequency"

    csi: Annotated[str, one_of("dmrs", "perfect")] = "dmrs"
    dmrs_type: Annotated[int, one_of(1, 2)] = 1
    dmrs_length: Annotated[int, one_of(1, 2)] = 1
    dmrs_additional: int | None = Field(None, ge=0, le=3)
    dmrs_groups: int = Field(2, ge=1, le=3)

    @property
    def antenna_ports(self) -> int:
        """`ports`, or else the fewest that carry the layers."""
        return self.ports or min(count for count in (1, 2, 4) if count >= self.layers)

    @property
    def dmrs(self) -> Dmrs:
        """The pilots. Perfect knowledge needs no second look at the channel; an estimate does."""
        usual = int(self.csi == "dmrs")
        additional = usual if self.dmrs_additional is None else self.dmrs_additional
        return Dmrs(self.dmrs_type, self.dmrs_length, additional, self.dmrs_groups)

    @model_validator(mode="before")
    @classmethod
    def _from_speed(cls, values: dict[str, Any]) -> dict[str, Any]:
        motion = {key: values[key] for key in _Motion.model_fields if values.get(key) is not None}
        if not motion:
            return values
        if "doppler_hz" in values:
            raise SettingsError("give doppler_hz, or speed_kmh and carrier_ghz, not both")
        if len(motion) == 1:
            raise SettingsError("a speed and its carrier go together: speed_kmh=60,carrier_ghz=3.5")
        return values | {"doppler_hz": _Motion(**motion).doppler_hz}

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        self._check_coding()
        self._check_antennas()
        self._check_pilots()
        if self.doppler_hz > (most := _FASTEST * 1000 * self.scs_khz):
            self._refuse("doppler_hz", f"too fast for subcarriers {self.scs_khz} kHz apart", most)
        if "-" not in self.channel and self.delay_spread_ns != _USUAL_SPREAD_NS:
            reason = f"{self.channel} has no delays to scale"
            raise SettingsError(f"delay_spread_ns: {reason}; the nearest channel that has is tdl-a")
        return self

    def _check_coding(self) -> None:
        if self.mcs is not None and (self.rate or self.modulation):
            raise SettingsError("give mcs, or modulation and rate, not both")
        if (self.modulation is None) != (self.rate is None):
            raise SettingsError("modulation and rate go together: modulation=64qam,rate=600/1024")
        last = len(mcs_table(self.mcs_table)) - 1
        if self.mcs is not None and self.mcs > last:
            self._refuse("mcs", f"table {self.mcs_table} has indices 0 to {last}", last)

    def _check_antennas(self) -> None:
        layers, ports = self.layers, self.antenna_ports
        if ports < layers:
            self._refuse("ports", f"{layers} layers need as many ports", 2 if layers == 2 else 4)
        if self.rx < layers:
            self._refuse("rx", f"{layers} layers need as many receive antennas", layers)
        last = len(codebook(layers, ports)) - 1
        if self.tpmi is not None and self.tpmi > last:
            self._refuse("tpmi", f"layers={layers},ports={ports} has TPMI 0 to {last}", last)

    def _check_pilots(self) -> None:
        table = tables.read("dmrs")
        pattern = table[f"type{self.dmrs_type}"]
        last = len(table[f"length{self.dmrs_length}"]) - 1
        if self.dmrs.additional > last:
            self._refuse("dmrs_additional", "too many for a DM-RS of two symbols", last)
        if self.dmrs_groups > (most := len(pattern["subcarriers"])):
            self._refuse("dmrs_groups", f"type {self.dmrs_type} has {most} CDM groups", most)
        if self.dmrs_groups < (used := pattern["ports"][self.layers - 1][0] + 1):
            self._refuse("dmrs_groups", f"{self.layers} layers have pilots in {used} groups", used)

    def _refuse(self, key: str, reason: str, nearest: float | str) -> NoReturn:
        given = getattr(self, key)
        raise SettingsError(f"{key}={given:g}: {reason}; the nearest valid one is {key}={nearest}")
