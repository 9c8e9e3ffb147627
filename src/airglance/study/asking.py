"""Asking every query over one link at one budget, and summing the outcomes up in a row."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from airglance.core.errors import MessageError
from airglance.core.messages import Reception
from airglance.core.symbols import NoisySymbols
from airglance.core.work import Progress, counted, in_parallel
from airglance.links.contract import Connection, Cost, Link
from airglance.study.contender import Contender, Outcome
from airglance.study.data.dataset import Item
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


class Asking:
    """Asks one scheme, as it was fitted for each fold. A clean message is searched only once."""

    def __init__(self, contenders: list[Contender], study: Study, progress: Progress) -> None:
        self._contenders, self._study, self._progress = contenders, study, progress
        self._clean: dict[tuple[Item, bytes], tuple[Outcome, dict[str, float]]] = {}

    def ask(
        self, link: Link | None, size: int | None, symbols: int | None
    ) -> tuple[Row, list[int]]:
        """Send `symbols`, or `size` bytes, or what fits. Return the row, and each best photo."""
        study, first = self._study, self._contenders[0]
        for contender in self._contenders:
            contender.prepare(judged=study.false_matches)

        def one(job: tuple[int, tuple[Contender, Item]]) -> _Asked:
            number, (contender, query) = job
            # Every scheme meets the same luck on a query.
            connection = link.connect(np.random.default_rng([study.seed, number])) if link else None
            if symbols:
                return self._in_symbols(contender, query, connection, symbols)
            return self._in_bytes(contender, query, connection, size)

        jobs = [(contender, query) for contender in self._contenders for query in contender.queries]
        task = "Asking" if size is None else f"Asking at {size} B"
        asked = list(counted(in_parallel(one, enumerate(jobs)), task, len(jobs), self._progress))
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

    def _in_bytes(
        self, contender: Contender, query: Item, connection: Connection | None, size: int | None
    ) -> _Asked:
        budget, k = connection.fits.bytes if size is None and connection else size, self._study.k
        message = contender.message(query, budget) if budget else b""
        reception, cost = Reception.of(message), Cost(bytes=len(message))
        if connection:
            try:
                delivery = connection.send(message)
                reception, cost = delivery.reception, delivery.cost
            except MessageError:
                reception = Reception(())
        if reception.intact_bytes < len(message) or reception.best_guess() != message:
            return _Asked(contender.outcome(query, reception, k), {}, cost, cost.bytes > 0, False)
        if (query, message) not in self._clean:
            outcome = contender.outcome(query, reception, k)
            self._clean[query, message] = outcome, contender.facts(message)
        return _Asked(*self._clean[query, message], cost, cost.bytes > 0, bool(message))

    def _in_symbols(
        self, contender: Contender, query: Item, connection: Connection | None, count: int
    ) -> _Asked:
        symbols = contender.symbols(query, count)
        heard, cost, sent = NoisySymbols(symbols, 0.0, 1), Cost(), bool(len(symbols))
        if connection and sent:
            delivery = connection.send_symbols(symbols)
            heard, cost = delivery.reception, delivery.cost
        facts = {"symbols": float(len(symbols))} if sent else {}
        return _Asked(contender.outcome(query, heard, self._study.k), facts, cost, sent, sent)
