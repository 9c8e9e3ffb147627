"""The shell and the server, as a user meets them: other processes, whose CPU time is counted."""

import atexit
import http.client
import json
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import psutil

from timing.clock import Time, each, warm

_AIRGLANCE = (sys.executable, "-m", "airglance")


def process(*words: object, runs: int = 1) -> Time:
    """Time a program. The result is what it printed."""

    def run(_: int) -> str:
        done = subprocess.run(list(map(str, words)), capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr.strip())
        return done.stdout

    return each(run, range(runs), lambda: sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))


def shell(*words: object, runs: int = 1) -> Time:
    """Time a command. The result is the last object that it printed, unless it was for help."""
    if "--help" in words:
        return process(*_AIRGLANCE, *words, runs=runs)
    taken = process(*_AIRGLANCE, *words, "--json", runs=runs)
    return replace(taken, result=json.loads(taken.result.splitlines()[-1]))


class Client:
    """One connection to a server of ours."""

    def __init__(self, pid: int, connection: http.client.HTTPConnection) -> None:
        self._server, self._connection, self._answered_s = psutil.Process(pid), connection, 0.0

    def ask(self, path: str, body: bytes | None = None) -> Any:
        """Post a body, or get, and return the answer."""
        if time.monotonic() - self._answered_s > 1:
            self._connection.close()  # The server drops one that has been idle.
        headers = {"Content-Type": "application/octet-stream"}
        self._connection.request("GET" if body is None else "POST", path, body, headers)
        with self._connection.getresponse() as response:
            if response.status != 200:
                raise RuntimeError(response.read().decode())
            self._answered_s = time.monotonic()
            return json.load(response)

    def repeat(self, path: str, body: bytes | None = None) -> Time:
        """Time one request."""
        return warm(lambda: self.ask(path, body), self.cpu)

    def cpu(self) -> float:
        """Return the CPU time of the server and its searchers so far."""
        # These are Linux's ids of the processes' clocks. What psutil reads moves in steps of 10 ms.
        family = [self._server, *self._server.children(recursive=True)]
        return sum(time.clock_gettime(~member.pid << 3 | 2) for member in family)


@contextmanager
def served(index: Path) -> Iterator[Client]:
    """Serve an index on a free port of the loopback."""
    words = [*_AIRGLANCE, "serve", index, "--port", "0", "--json", "--frames-a-second", "1e9"]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as server:
        try:
            place = json.loads(server.stdout.readline())["url"].removeprefix("http://")
            with closing(http.client.HTTPConnection(place)) as connection:
                yield Client(server.pid, connection)
        finally:
            server.terminate()


@cache
def kept_serving(index: Path) -> Client:
    """Serve an index until the run ends, for the cases that share it."""
    stack = ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(served(index))
