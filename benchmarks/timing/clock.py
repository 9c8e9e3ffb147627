"""Timing a piece of work, and the row of results that it goes into."""

import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

_ENOUGH_S, _FEWEST_RUNS, _SLOW_S = 0.3, 5, 1.5


@dataclass(frozen=True)
class Time:
    """The medians of `runs` runs, and what the last one gave."""

    wall_s: float
    cpu_s: float
    runs: int
    result: Any = None

    def scaled(self, factor: float) -> "Time":
        """Return the time of so many times the work."""
        return replace(self, wall_s=self.wall_s * factor, cpu_s=self.cpu_s * factor)


@dataclass(frozen=True)
class Row:
    """One piece of work, through each interface that offers it."""

    work: str
    library: Time | None = None
    shell: Time | None = None
    server: Time | None = None
    peer: Time | None = None
    peer_name: str = ""
    note: str = ""


Cases: TypeAlias = dict[str, Callable[[], Iterator[Row]]]
"""What a job can run, by the registry's names."""


def each(
    work: Callable[[Any], Any], inputs: Iterable[Any], cpu: Callable[[], float] = time.process_time
) -> Time:
    """Time one run on each of the `inputs`."""
    walls, cpus = [], []
    for given in inputs:
        used, start = cpu(), time.perf_counter()
        result = work(given)
        walls.append(time.perf_counter() - start)
        cpus.append(cpu() - used)
    return Time(statistics.median(walls), statistics.median(cpus), len(walls), result)


def once(work: Callable[[], Any], cpu: Callable[[], float] = time.process_time) -> Time:
    """Time one run, with whatever it loads."""
    return each(lambda _: work(), [None], cpu)


def warm(work: Callable[[], Any], cpu: Callable[[], float] = time.process_time) -> Time:
    """Time the runs after a first: as many as a moment holds, and fewer if they are slow."""
    work()

    def turns() -> Iterator[None]:
        start, runs = time.perf_counter(), 0
        while time.perf_counter() - start < (_SLOW_S if runs < _FEWEST_RUNS else _ENOUGH_S):
            runs += 1
            yield

    return each(lambda _: work(), turns(), cpu)


def agree(*answers: object) -> None:
    """Refuse to compare the times of interfaces that gave different answers."""
    if any(answer != answers[0] for answer in answers):
        raise RuntimeError(f"the interfaces disagree: {answers}")
