"""What a study tries each scheme with: links at each SNR, and budgets of bytes or symbols."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, NoReturn

from airglance.core import modules
from airglance.core.errors import SettingsError
from airglance.links.contract import Link
from airglance.links.registry import open_link
from airglance.schemes import registry
from airglance.schemes.contract import Scheme, symbols_of
from airglance.study.plan import Study

BUDGETS = (10, 50, 240)


@dataclass(frozen=True)
class Way:
    """A link as the user spelt it, at one SNR; or no link."""

    name: str = "none"
    link: Link | None = None

    def room(self, budget: int) -> int:
        """Return the longest message within a budget."""
        return self.link.room(budget) if self.link else budget

    @property
    def symbols(self) -> int:
        """The length of a channel's block; 0 for any other link."""
        return int(getattr(self.link, "symbols", 0))

    @property
    def snr_db(self) -> float | None:
        """The link's SNR, if it has one. Those that do carry symbols."""
        return getattr(self.link, "snr_db", None)


class Trial(NamedTuple):
    """One line of the results. With neither budget, a message is whatever bytes fit."""

    way: Way
    bytes: int | None = None
    symbols: int | None = None


class _SpeltWellError(Exception):
    """A scheme has read its settings, and asks for the backbone."""


def check_spelling(study: Study) -> None:
    """Run the user's own files, which register their schemes and links. Refuse a misspelt one."""

    def stop() -> NoReturn:
        raise _SpeltWellError

    for path in study.modules:
        modules.run(path)
    ways_of(study)
    for scheme in study.schemes:
        with suppress(_SpeltWellError):
            registry.scheme(scheme, stop)


def ways_of(study: Study) -> list[Way]:
    """Open each link, at each SNR if it has one."""
    ways = []
    for spec in study.links:
        link = None if spec.lower() == "none" else open_link(spec)
        if link is not None and hasattr(link, "snr_db") and study.snr_db:
            if "snr_db" in link.model_fields_set:
                raise SettingsError(f"{spec} has an SNR, and so has the study: give only one")
            ways += [Way(spec, link.changed(snr_db=snr)) for snr in study.snr_db]
        else:
            ways.append(Way(spec, link))
    if study.snr_db and all(way.snr_db is None for way in ways):
        raise SettingsError("snr_db needs a link that has an SNR: awgn, fading or nr")
    for way in ways:
        if 0 < way.symbols < max(study.symbols, default=0):
            most = max(study.symbols)
            raise SettingsError(f"{most} symbols do not fit {way.name}: give it symbols={most}")
    return ways or [Way()]


def trials_of(name: str, scheme: Scheme, study: Study, ways: list[Way]) -> list[Trial]:
    """List a scheme's trials. One that sends both forms sends symbols on a bare channel."""

    def on(way: Way) -> Iterator[Trial]:
        usual = symbols_of(scheme) if way.link is None or way.snr_db is not None else 0
        counts = study.symbols if usual else ()
        if usual and not counts and (not scheme.sizes or (way.symbols and not study.bytes)):
            counts = (way.symbols or usual,)
        yield from (Trial(way, symbols=count) for count in counts)
        if len(scheme.sizes) == 1:
            yield Trial(way)
        elif scheme.sizes and (study.bytes or not counts):
            budgets = study.bytes or ((None,) if way.symbols else BUDGETS)
            yield from (Trial(way, budget) for budget in budgets)

    if not (trials := [trial for way in ways for trial in on(way)]):
        raise SettingsError(
            f"{name} sends channel symbols, so it needs the link awgn, fading or nr"
        )
    if (least := getattr(scheme, "least_symbols", 0)) > max(t.symbols or 0 for t in trials):
        raise SettingsError(f"{name} sends {least} symbols, which fit none of the study's budgets")
    return trials
