"""Packets that come by HTTP. Those that wait together share one write to the disk."""

import asyncio
from collections import deque
from contextlib import suppress

from airglance.core.errors import AirglanceError
from airglance.server.answers import Ahead
from airglance.server.networks.contract import Network, Uplink
from airglance.server.parts import Parts
from airglance.server.searcher import ANSWER
from airglance.server.station import Arrival
from airglance.server.stopping import TOP
from airglance.server.web.common import Lane
from airglance.server.web.searchers import Searchers

MOST_FRAMES = 500
# The journal is locked for as long as a batch takes.
_BATCH = 32


class Arrivals:
    """Use it on the event loop."""

    def __init__(self, parts: Parts, searchers: Searchers) -> None:
        self._parts, self._searchers, self._lane = parts, searchers, Lane("frames", MOST_FRAMES)
        self._waiting: deque[Arrival] = deque()

    async def receive(self, network: Network, uplink: Uplink) -> bytes | None:
        """Store an uplink, and return the reply if the network is `direct`."""
        arrival = self._parts.station.admit(network, uplink)
        with self._lane.place():
            if arrival.piece and (message := arrival.piece.whole_message):
                # Here it can be searched on any core, while others are written.
                newest = self._parts.answers.newest_photo
                with suppress(AirglanceError), self._parts.metrics.search_s.time():
                    found = await self._searchers.search(message, uplink.kit, TOP)
                    arrival.ahead = Ahead(ANSWER.validate_json(found), uplink.kit, newest)
            self._waiting.append(arrival)
            self._lane.thread.submit(self._store)
            return await asyncio.wrap_future(arrival.reply)

    def _store(self) -> None:
        if count := min(len(self._waiting), _BATCH):
            self._parts.station.store([self._waiting.popleft() for _ in range(count)])
