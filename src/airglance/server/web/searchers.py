"""Searching a large gallery in a process to each core: most of a search holds Python's lock."""

import asyncio
import sys
from asyncio.subprocess import PIPE, Process
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from airglance.core.work import cores
from airglance.server import searcher
from airglance.server.live import LiveIndex
from airglance.server.web.common import Lane

LARGE_PHOTOS = 2000
MOST_WAITING = 500
_MOST_PROCESSES = 4
_LONGEST_LINE = 1 << 22


class Searchers:
    """Whatever no process answers is searched in this one, and so raises its own error."""

    def __init__(self, live: LiveIndex) -> None:
        self._live, self._lane = live, Lane("searches", MOST_WAITING)
        self._waiting: dict[Process, deque[asyncio.Future[bytes]]] = {}

    @asynccontextmanager
    async def running(self, app: object) -> AsyncIterator[None]:
        """Keep the processes for as long as the block lasts, if the gallery is worth them."""
        large = self._live.index.info().photos >= LARGE_PHOTOS and cores() > 1
        command = sys.executable, "-P", "-m", searcher.__name__, self._live.path
        async with asyncio.TaskGroup() as readers:
            for _ in range(min(cores(), _MOST_PROCESSES) * large):
                # In a session of its own, it is spared the Ctrl-C that is meant for the server.
                process = await asyncio.create_subprocess_exec(
                    *command, stdin=PIPE, stdout=PIPE, limit=_LONGEST_LINE, start_new_session=True
                )
                self._waiting[process] = deque()
                readers.create_task(self._read(process))
            await asyncio.gather(*(self._ask(one, b"", None, 1) for one in self._waiting))
            try:
                yield
            finally:
                for process in self._waiting:
                    process.kill()

    async def search(self, message: bytes, kit: str | None, top: int) -> bytes:
        """Return the answer as JSON."""
        free = min(self._waiting, key=lambda one: len(self._waiting[one]), default=None)
        has_room = free and len(self._waiting[free]) < MOST_WAITING
        if free and has_room and (answer := await self._ask(free, message, kit, top)):
            return answer
        return searcher.ANSWER.dump_json(await self._lane.run(self._live.search, message, kit, top))

    def _ask(
        self, process: Process, message: bytes, kit: str | None, top: int
    ) -> "asyncio.Future[bytes]":
        assert process.stdin
        self._waiting[process].append(answer := asyncio.get_running_loop().create_future())
        if not process.stdin.is_closing():
            process.stdin.write(searcher.question(message, kit, top))
        return answer

    async def _read(self, process: Process) -> None:
        assert process.stdout
        waiting = self._waiting[process]
        while (line := await process.stdout.readline()).endswith(b"\n"):
            if not (answer := waiting.popleft()).done():
                answer.set_result(line.strip())
        for answer in self._waiting.pop(process):
            if not answer.done():
                answer.set_result(b"")
        await process.wait()
