"""Long work: spreading it over the cores, and reporting how far it is."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import TypeAlias, TypeVar

Progress: TypeAlias = Callable[[str, int, int], None]
"""Called with what is being done, how many steps are done, and how many there are."""

T = TypeVar("T")
R = TypeVar("R")


def silent(task: str, done: int, total: int) -> None:
    """Report nothing."""


def cores() -> int:
    """Count the cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def in_parallel(
    work: Callable[[T], R], items: Iterable[T], threads: int | None = None
) -> Iterator[R]:
    """Yield `work(item)` in order, by default on a thread a core, with few items in memory.

    `items` is read on the calling thread, so it may come from a database cursor.
    """
    from threadpoolctl import threadpool_limits  # A camera runs without it.

    threads = threads or cores()
    pending: deque[Future[R]] = deque()
    with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
        try:
            for item in items:
                pending.append(pool.submit(work, item))
                if len(pending) > 2 * threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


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
