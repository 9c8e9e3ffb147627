"""Asking every query over one link at one budget, and summing the outcomes up in a row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from airglance.core.errors import MessageError
from airglance.core.files import Array
from airglance.core.messages import Reception
from airglance.core.symbols import NoisySymbols
from airglance.core.work import Progress, counted, spread
from airglance.links.contract import Connection, Cost, Link
from airglance.study.bench import Bench, Outcome
from airglance.study.contender import Contender
from airglance.study.metrics import bounded_mean
from airglance.study.plan import Study

_COSTS = ("packets", "symbols", "airtime_s", "credits")

Row: TypeAlias = dict[str, Any]
"""One line of the results. docs/compare.md lists its fields."""


class _Asked(NamedTuple):
    outcome: Outcome
    facts: dict[str, float]
    cost: Cost
    sent: bool
    arrived: bool


class _Query(NamedTuple):
    number: int
    """Among those of all folds."""
    fold: int
    place: int
    message: bytes | Array
    clean: _Asked | None
    """How the same bytes fared when they last arrived whole."""


@dataclass(frozen=True)
class _Sending:
    benches: list[Bench]
    link: Link | None
    seed: int
    k: int

    def connection(self, number: int) -> Connection | None:
        """Every scheme meets the same luck on a query."""
        return self.link.connect(np.random.default_rng([self.seed, number])) if self.link else None

    def __call__(self, query: _Query) -> _Asked:
        if isinstance(query.message, bytes):
            return self._in_bytes(query, query.message)
        return self._in_symbols(query, query.message)

    def _in_bytes(self, query: _Query, message: bytes) -> _Asked:
        bench = self.benches[query.fold]
        reception, cost = Reception.of(message), Cost(bytes=len(message))
        if connection := self.connection(query.number):
            try:
                delivery = connection.send(message)
                reception, cost = delivery.reception, delivery.cost
            except MessageError:
                reception = Reception(())
        whole = reception.intact_bytes >= len(message) and reception.best_guess() == message
        if whole and query.clean:
            return query.clean._replace(cost=cost, sent=cost.bytes > 0)
        outcome = bench.outcome(query.place, reception, self.k)
        facts = bench.facts(message) if whole else {}
        return _Asked(outcome, facts, cost, cost.bytes > 0, whole and bool(message))

    def _in_symbols(self, query: _Query, symbols: Array) -> _Asked:
        heard, cost, sent = NoisySymbols(symbols, 0.0, 1), Cost(), bool(len(symbols))
        if sent and (connection := self.connection(query.number)):
            delivery = connection.send_symbols(symbols)
            heard, cost = delivery.reception, delivery.cost
        outcome = self.benches[query.fold].outcome(query.place, heard, self.k)
        return _Asked(outcome, {"symbols": float(len(symbols))} if sent else {}, cost, sent, sent)


class Asking:
    """Asks one scheme, as it was fitted for each fold. A clean message is searched only once."""

    def __init__(self, contenders: list[Contender], study: Study, progress: Progress) -> None:
        self._contenders, self._study, self._progress = contenders, study, progress
        self._clean: dict[tuple[int, bytes], _Asked] = {}

    def ask(
        self, link: Link | None, size: int | None, symbols: int | None
    ) -> tuple[Row, list[int]]:
        """Send `symbols`, or `size` bytes, or what fits. Return the row, and each best photo."""
        study, first = self._study, self._contenders[0]
        sending = _Sending([each.bench for each in self._contenders], link, study.seed, study.k)
        jobs = self._queries(sending, size, symbols)
        task = "Asking" if size is None else f"Asking at {size} B"
        asked = list(counted(spread(sending, jobs), task, len(jobs), self._progress))
        for job, each in zip(jobs, asked, strict=True):
            if each.arrived and isinstance(job.message, bytes):
                self._clean[job.number, job.message] = each
        outcomes, row = [each.outcome for each in asked], Row()
        for name, values in zip(Outcome._fields[1:], np.array(outcomes, float).T[1:], strict=True):
            figures = (None,) * 3 if np.isnan(values).any() else bounded_mean(values)
            row |= zip((name, f"{name}_low", f"{name}_high"), figures, strict=True)
        costs = [each.cost for each in asked if each.sent]
        total, longest = sum(costs, Cost()), max((cost.bytes for cost in costs), default=0)
        row |= {
            "queries": len(jobs),
            "k": study.k,
            "sent": len(costs) / len(jobs),
            "arrived": sum(each.arrived for each in asked) / len(jobs),
            "mean_bytes": total.bytes / max(len(costs), 1),
            "most_bytes": longest,
            **{name: getattr(total, name) / max(len(costs), 1) or None for name in _COSTS},
            "encode_ms": first.encode_ms(size or longest or 1, symbols),
            "kit_bytes": first.kit_bytes,
        }
        facts = [each.facts for each in asked]
        for name in sorted({name for fact in facts for name in fact}):
            row[name] = float(np.mean([fact[name] for fact in facts if name in fact]))
        if symbols:
            row["symbols"] = round(row["symbols"] or symbols)
        return row, [int(outcome.best_row) for outcome in outcomes]

    def _queries(self, sending: _Sending, size: int | None, symbols: int | None) -> list[_Query]:
        def budget(number: int) -> int:
            connection = sending.connection(number) if size is None else None
            return connection.fits.bytes if connection else size or 0

        queries: list[_Query] = []
        for fold, contender in enumerate(self._contenders):
            numbers = range(len(queries), len(queries) + len(contender.queries))
            sent: Sequence[bytes | Array] = (
                contender.symbols(symbols)
                if symbols
                else contender.messages([*map(budget, numbers)])
            )
            for place, (number, message) in enumerate(zip(numbers, sent, strict=True)):
                clean = self._clean.get((number, message)) if isinstance(message, bytes) else None
                queries.append(_Query(number, fold, place, message, clean))
        return queries
