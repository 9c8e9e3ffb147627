"""What an offloading study runs: senders and restorers at each state of one link."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, InstanceOf, model_validator

from airglance.core.errors import SettingsError
from airglance.core.settings import Settings
from airglance.links.channels import Channel
from airglance.links.contract import Link
from airglance.links.nr.uplink import Uplink
from airglance.links.registry import open_link
from airglance.offload.contract import Restorer, Sender, Task
from airglance.offload.registry import open_restorer, open_sender, open_task
from airglance.offload.senders.patches import Patches
from airglance.offload.senders.raw import Raw
from airglance.offload.senders.symbols import Codec, Own
from airglance.study.plan import listed, numbers

SWEEPS = ("snr_db", "doppler_hz")
BESIDE = "raw at equal airtime"
# About one NR slot. These channels repeat nothing, so few blocks may be lost.
_BLOCKS = {"symbols": 8192, "error_rate": 0.01}


def for_pictures(link: Link) -> Link:
    """Give `awgn` and `fading` blocks that suit pictures, unless the user chose."""
    if not isinstance(link, Channel):
        return link
    return link.changed(**{k: v for k, v in _BLOCKS.items() if k not in link.model_fields_set})


def state_of(link: Link) -> dict[str, float | None]:
    """Return a link's value of each of `SWEEPS`."""
    return {key: float(getattr(link, key)) if hasattr(link, key) else None for key in SWEEPS}


def ratio(given: Any) -> Any:
    """Read text such as `0.25` or `1/12`."""
    try:
        return float(Fraction(given)) if isinstance(given, str) else given
    except (ValueError, ArithmeticError):
        raise SettingsError(f"{given!r} is not a number such as 0.25 or 1/12") from None


@dataclass(frozen=True)
class Way:
    """One sender at one state of the link, with what restores its pictures."""

    link: Link
    sender: Sender
    restorers: tuple[Restorer, ...]
    sweeps: tuple[str, ...]
    """Which of `SWEEPS` it is a point of."""
    beside: "Way | None" = None
    """What also sends each photo, in the airtime that this one took."""

    @property
    def may_remember(self) -> bool:
        """Whether it is a user's own sender, whose camera must see every photo in turn."""
        return type(self.sender) not in (Patches, Raw, Codec, Own)

    @property
    def one_at_a_time(self) -> bool:
        """Whether it has a user's functions, whose decoder may read what the encoder noted."""
        return callable(getattr(self.sender, "encoder", None))


class Offloading(Settings):
    """docs/offload.md describes each setting."""

    photos: Path
    link: str | InstanceOf[Link] = "nr"
    send: Annotated[tuple[str | InstanceOf[Sender], ...], BeforeValidator(listed)] = ()
    restore: Annotated[tuple[str | InstanceOf[Restorer], ...], BeforeValidator(listed)] = ()
    task: str | InstanceOf[Task] = "segment"
    slots: float | None = Field(None, ge=1, le=100_000)
    deadline_ms: float | None = Field(None, gt=0, le=1e9)
    symbols_a_pixel: Annotated[float | None, BeforeValidator(ratio)] = Field(None, gt=0, le=24)
    snr_db: Annotated[tuple[float, ...], BeforeValidator(numbers)] = ()
    doppler_hz: Annotated[tuple[float, ...], BeforeValidator(numbers)] = ()
    pictures: bool = True
    seed: int = Field(0, ge=0)
    repeats: int = Field(1, ge=1, le=1000)

    @model_validator(mode="after")
    def _has_one_measure(self) -> Self:
        if self.symbols_a_pixel and (self.slots or self.deadline_ms):
            raise SettingsError("give symbols a pixel, or slots and a deadline, not both")
        return self

    @cached_property
    def opened_task(self) -> Task:
        """The task, with its model loaded."""
        return open_task(self.task)

    @cached_property
    def ways(self) -> list[Way]:
        """SNRs are swept at the link's Doppler shift, and Doppler shifts at its SNR."""
        chosen = _distinct([open_restorer(restorer) for restorer in self.restore])
        senders = self._senders("patches" if all(r.name == "none" for r in chosen) else "raw")
        # Restorers are made for raw pixels, and mend other senders' only where none are sent.
        mended = [sender for sender in senders if sender.restorer != "none"] or senders
        usual = cache(lambda name: (open_restorer(name),))
        restorers = [(s in mended and chosen) or usual(s.restorer) for s in senders]
        base = for_pictures(open_link(self.link) if isinstance(self.link, str) else self.link)
        states: dict[tuple[float | None, ...], tuple[Link, tuple[str, ...]]] = {}
        for key in SWEEPS:
            if getattr(self, key) and key not in type(base).model_fields:
                raise SettingsError(f"{base.name} has no {key} to sweep")
            for link in (base.changed(**{key: value}) for value in getattr(self, key)):
                state = tuple(state_of(link).values())
                states[state] = link, (*states.get(state, (link, ()))[1], key)

        def beside(link: Link) -> Way:
            once = link.changed(harq=1) if isinstance(link, Uplink) else link
            return Way(once, Raw(), usual(Raw.restorer), ())

        return [
            Way(link, sender, own, sweeps, beside(link) if isinstance(sender, Patches) else None)
            for link, sweeps in states.values() or [(base, ())]
            for sender, own in zip(senders, restorers, strict=True)
        ]

    def _senders(self, usual: str) -> tuple[Sender, ...]:
        senders = [open_sender(sender) for sender in self.send]
        if not self.symbols_a_pixel:
            return _distinct(senders or [open_sender(usual)])
        if others := [s.name for s in senders if not isinstance(s, Codec | Own)]:
            raise SettingsError(f"{others[0]} is measured in slots; symbols are for codec and own")
        if any(isinstance(sender, Codec) for sender in senders):
            return _distinct(senders)
        return _distinct([*senders, Codec(code="ldpc"), Codec(code="capacity")])


def _distinct(parts: list[Any]) -> tuple[Any, ...]:
    specs = [part.spec for part in parts]
    if twice := [spec for spec in specs if specs.count(spec) > 1]:
        raise SettingsError(f"{twice[0]} is given twice")
    return tuple(parts)
