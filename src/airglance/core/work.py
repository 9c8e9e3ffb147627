"""Long work: spreading it over the cores or a cluster, and reporting how far it is."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from itertools import islice
from typing import Any, TypeAlias, TypeVar

Progress: TypeAlias = Callable[[str, int, int], None]
"""Called with what is being done, how many steps are done, and how many there are."""

T = TypeVar("T")
R = TypeVar("R")

elsewhere = ContextVar[Callable[..., Iterator[Any]] | None]("elsewhere", default=None)
"""What `spread` hands its work to, within a `cluster` block."""


class Shared:
    """What many calls of `spread` use, and none changes. Each worker of a cluster gets it once.

    Its cached properties stay behind, and a worker makes its own.
    """

    def __getstate__(self) -> dict[str, Any]:
        kept = (n for n in vars(self) if not isinstance(getattr(type(self), n, 0), cached_property))
        return {name: vars(self)[name] for name in kept}


def silent(task: str, done: int, total: int) -> None:
    """Report nothing."""


def cores() -> int:
    """Count the cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def in_parallel(
    work: Callable[[T], R],
    items: Iterable[T],
    threads: int | None = None,
    share: Callable[[T], float] = lambda item: 0,
) -> Iterator[R]:
    """Yield `work(item)` in order, by default on a thread a core, with few items in memory.

    `items` is read on the calling thread, so it may come from a database cursor. Large items run
    side by side only as far as each one's `share` of the memory adds up to 1.
    """
    from threadpoolctl import threadpool_limits  # A camera runs without it.

    threads = threads or cores()
    pending: deque[tuple[Future[R], float]] = deque()
    with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
        try:
            for item in items:
                size = share(item)
                while size and pending and size + sum(taken for _, taken in pending) > 1:
                    yield pending.popleft()[0].result()
                pending.append((pool.submit(work, item), size))
                if len(pending) > 2 * threads:
                    yield pending.popleft()[0].result()
            while pending:
                yield pending.popleft()[0].result()
        finally:
            pool.shutdown(cancel_futures=True)


def spread(
    work: Callable[[T], R],
    items: Iterable[T],
    threads: int | None = None,
    share: Callable[[T], float] = lambda item: 0,
) -> Iterator[R]:
    """As `in_parallel`; but within a `cluster` block, on its workers.

    So `work`, the items and the results must pickle, and name no file or store of this machine.
    """
    if remote := elsewhere.get():
        return remote(work, items)
    return in_parallel(work, items, threads, share)


@contextmanager
def set_to(variable: ContextVar[T], value: T) -> Iterator[None]:
    """Give a variable this value within the block, on this thread."""
    before = variable.set(value)
    try:
        yield
    finally:
        variable.reset(before)


@contextmanager
def in_background(work: Callable[[threading.Event], None]) -> Iterator[None]:
    """Run `work` on a thread. When the block ends, its event is set, and it is waited for."""
    closing = threading.Event()
    thread = threading.Thread(target=work, args=(closing,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        closing.set()
        thread.join()


def counted(items: Iterable[T], task: str, total: int, progress: Progress) -> Iterator[T]:
    """Yield `items`, and report each once the caller is done with it."""
    if total:
        progress(task, 0, total)
    for done, item in enumerate(items, 1):
        yield item
        progress(task, done, total)


def batches(items: Iterable[T], size: int = 16) -> Iterator[list[T]]:
    """Group `items`, so that slow work is done outside the short transactions that save it."""
    source = iter(items)
    while batch := list(islice(source, size)):
        yield batch
