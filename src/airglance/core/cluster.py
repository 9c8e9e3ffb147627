"""Spreading work over a Dask cluster. docs/cluster.md says what goes where.

Dask places the tasks, and runs a dead worker's again. What tasks share is no future of Dask's,
which would draw them to the few workers that hold it, and would have its copies dropped between
tasks. It is sent to each worker, and a worker that turns out to lack it gets it then.
"""

import logging
import pickle
import uuid
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from airglance.core import work
from airglance.core.errors import AirglanceError, ExtraError, NetworkError, SettingsError
from airglance.core.identity import identity

try:
    import dask.config
    import distributed
except ImportError:
    raise ExtraError(
        "a cluster needs the cluster extra: pip install 'PATH_OF_THE_CLONE[cluster]'"
    ) from None

from airglance.core import shelf
from airglance.core.parcels import Call, Packer, Parcel, dumps

log = logging.getLogger("airglance")

T = TypeVar("T")
R = TypeVar("R")

_CONNECT_S, _FIRST_WORKER_S, _NEXT_WORKER_S, _POLL_S = 4, 4, 120, 0.5
# A task takes as many items as come to this much time or data.
_TASK_S, _TASK_BYTES = 0.4, 4 << 20
_MOST_BYTES_OUT = 512 << 20
_LARGE_TASK = "distributed.admin.large-graph-warning-threshold"
_EXAMPLE = "tcp://10.0.0.5:8786"


@contextmanager
def cluster(address: str) -> Iterator[None]:
    """Within the block, run long work on the workers of the Dask scheduler at `address`."""
    if not address:  # Dask would start a cluster of its own.
        raise SettingsError(f"a cluster's address is such as {_EXAMPLE}")
    try:
        client = distributed.Client(address, timeout=_CONNECT_S, set_as_default=False)
    except OSError:
        raise NetworkError(f"no Dask scheduler answers at {address}") from None
    except (ValueError, TypeError, RuntimeError) as error:
        raise SettingsError(
            f"cannot use {address!r} as a cluster, such as {_EXAMPLE}: {error}"
        ) from None
    with client:
        workers = _Workers(client, address)
        workers.wait_for_one(_FIRST_WORKER_S)
        workers.supply({})
        try:
            with work.set_to(work.elsewhere, workers.spread):
                yield
        finally:
            workers.clear()


@dataclass
class _Task:
    call: bytes
    future: Any


class _Workers:
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._packer, self._threads = Packer(), 1

    def spread(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Yield `function(item)` in order, with a few tasks out for each thread."""
        source, pending, count = map(dumps, items), deque[_Task](), 1
        if not (batch := _taken(source, count)):
            return
        parcel = self._packer.packed(function)
        self.supply(parcel.whole())
        try:
            while batch or pending:
                while batch and not self._is_full(pending):
                    call = Call(shelf.run, self._client.id, list(parcel.whole()), batch)
                    pending.append(self._submitted(pickle.dumps(call)))
                    batch = _taken(source, count)
                data = self._first(pending, parcel)
                results, seconds = pickle.loads(data)
                share = max(seconds / _TASK_S, len(data) / _TASK_BYTES, 1 / 8)
                count = max(int(len(results) / share), 1)
                yield from results
        finally:
            for task in pending:
                task.future.release()

    def supply(self, parcels: dict[str, Parcel]) -> None:
        """Refuse a worker that runs other code, and send each the parcels that it lacks."""
        groups = defaultdict(list)
        for worker, reply in self._on_each(shelf.keep, self._packer.tokens()).items():
            if "No module named 'airglance'" in str(reply):
                raise ExtraError(f"the worker {worker} has no Airglance: install {identity()}")
            if isinstance(reply, OSError):
                continue  # It has just died.
            theirs, held = (f"another ({reply})", ()) if isinstance(reply, Exception) else reply
            if theirs != identity():
                raise ExtraError(
                    f"this is {identity()}, and the worker {worker} has {theirs}: "
                    "install the same on both, and restart the worker"
                )
            groups[frozenset(parcels.keys() - held)].append(worker)
        for lacking, workers in groups.items():
            sent = {token: parcels[token].data for token in lacking}
            for worker, reply in self._on_each(shelf.put, sent, workers).items() if sent else ():
                if isinstance(reply, Exception) and not isinstance(reply, OSError):
                    raise NetworkError(f"the worker {worker} cannot hold the job: {reply}")
        self._count_threads()

    def wait_for_one(self, seconds: float) -> None:
        """Return once there is a worker."""
        try:
            with self._explained():
                self._client.wait_for_workers(1, seconds)
        except TimeoutError:
            raise NetworkError(
                f"the cluster has no workers: start some with `dask worker {self._address}`"
            ) from None

    def clear(self) -> None:
        """Free the workers' memory, if they can still be reached."""
        with suppress(AirglanceError, OSError):
            self._on_each(shelf.keep, set())

    def _is_full(self, pending: deque[_Task]) -> bool:
        out = sum(len(task.call) for task in pending)
        return len(pending) > 3 * self._threads or out > _MOST_BYTES_OUT

    def _submitted(self, call: bytes) -> _Task:
        # Dask warns of a large task, which a large photo makes.
        with self._explained(), dask.config.set({_LARGE_TASK: _MOST_BYTES_OUT * 8}):
            # With nothing of ours in sight, the scheduler needs no Airglance.
            key = f"airglance-{uuid.uuid4().hex}"
            return _Task(call, self._client.submit(pickle.loads, call, key=key))

    def _first(self, pending: deque[_Task], parcel: Parcel) -> bytes:
        """Wait for the first task. Meanwhile, hand in again those that met a new worker."""
        while True:
            self._again([task for task in pending if task.future.type is type(None)], parcel)
            if self._ends_soon(future := pending[0].future):
                try:
                    with self._explained():
                        data: bytes | None = future.result()
                except ImportError:
                    self.supply({})  # Names a worker that joined with no Airglance.
                    raise
                if data is not None:
                    pending.popleft()
                    return data
                # Its first result died with a worker, and Dask still gives that one's type.
                self._again([pending[0]], parcel)
            elif not self._count_threads():
                log.warning("the cluster has no workers left; waiting %d s", _NEXT_WORKER_S)
                self.wait_for_one(_NEXT_WORKER_S)

    def _again(self, refused: list[_Task], parcel: Parcel) -> None:
        if refused:
            self.supply(parcel.whole())
        for task in refused:
            task.future = self._submitted(task.call).future

    def _ends_soon(self, future: Any) -> bool:
        with suppress(TimeoutError), self._explained():
            future.exception(_POLL_S)
        return bool(future.done())

    def _count_threads(self) -> int:
        with self._explained():
            self._threads = sum(self._client.nthreads().values())
        return self._threads

    def _on_each(
        self, function: Callable[..., object], argument: object, workers: list[str] | None = None
    ) -> dict[str, Any]:
        with self._explained():
            run, name = self._client.run, self._client.id
            return dict(run(function, name, argument, workers=workers, on_error="return"))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        lost = NetworkError(
            f"the scheduler at {self._address} has gone: run this again to carry on"
        )
        if self._client.status != "running":
            raise lost
        try:
            yield
        except distributed.KilledWorker as error:
            raise NetworkError(
                f"{error.allowed_failures + 1} workers died on one task, the last of them "
                f"{error.last_worker.address}: see its log, and give each thread more memory"
            ) from None
        except (CancelledError, distributed.comm.CommClosedError):
            raise lost from None


def _taken(source: Iterator[bytes], count: int) -> list[bytes]:
    batch, size = [], 0
    for item in source:
        batch.append(item)
        if len(batch) == count or (size := size + len(item)) >= _TASK_BYTES:
            break
    return batch
