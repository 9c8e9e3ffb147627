"""The parts of a running server, and its chores between requests."""

import json
import logging
import secrets
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import partial

from threadpoolctl import threadpool_limits

from airglance.core.errors import AirglanceError
from airglance.core.files import PathLike
from airglance.core.work import in_background
from airglance.server.access import Tokens, owner_token
from airglance.server.answers import Answers
from airglance.server.journal import Journal, sole_use
from airglance.server.limits import Rates
from airglance.server.live import LiveIndex
from airglance.server.metrics import Metrics
from airglance.server.networks.contract import Downlink, Network, Uplink
from airglance.server.outlets import Outlet
from airglance.server.post import Post
from airglance.server.station import Station
from airglance.server.trials import Trials

_ROUND_S = 1.0
_ROUNDS_TO_A_SWEEP = 60

log = logging.getLogger("airglance")


class Parts:
    """All but HTTP. What it opens is closed with the `stack`."""

    def __init__(
        self,
        stack: ExitStack,
        index: PathLike,
        address: str,
        networks: dict[str, Network],
        outlets: Sequence[Outlet],
        *,
        open_to_all: bool,
        frames_a_second: float,
    ) -> None:
        self.address, self.open_to_all, self.networks = address, open_to_all, networks
        self.live = live = stack.enter_context(closing(LiveIndex(index)))
        stack.enter_context(sole_use(index, "give this one a copy (`airglance backup --replica`)"))
        self.journal = journal = stack.enter_context(closing(Journal.beside(index)))
        # A search is too small a product to share out, and idle BLAS threads would spin.
        stack.enter_context(threadpool_limits(1))
        with journal.transaction():
            self.id: str = journal.setting("id", secrets.token_hex(6))
            journal.set("id", self.id)
        self.tokens, self.rates = Tokens(journal, owner_token(index)), Rates(frames_a_second)
        self.metrics, self.trials = Metrics(), Trials(live)
        self.metrics.waiting.set_function(lambda: journal.value("SELECT count(*) FROM letters"))
        self.metrics.photos.set_function(lambda: live.index.info().photos)
        self._post = Post(journal, self.metrics)
        self.answers = Answers(live, journal, self._post, outlets, self.metrics)
        self.station = Station(live, journal, self.answers, self._post, self.rates, self.metrics)
        live.warm_up()
        self.connections: list[tuple[str, threading.Event]] = []
        sends = {outlet.name: stack.enter_context(outlet.opened(self)) for outlet in outlets}
        for name, network in networks.items():
            if downlink := stack.enter_context(network.opened(self)):
                sends[name] = partial(_send_down, downlink)
        stack.enter_context(closing(self._post))
        for name, send in sends.items():
            self._post.serve(name, send)
        stack.enter_context(in_background(self._chores))

    def receive(self, network: Network, uplink: Uplink) -> bytes | None:
        """Store an uplink, and return the reply if the network is `direct`."""
        return self.station.receive(network, uplink)

    def camera_key(self, device: str) -> bytes | None:
        """Return the key of a camera's token."""
        return self.tokens.camera_key(device)

    def _chores(self, closing: threading.Event) -> None:
        rounds, seen, searched = 0, None, None
        while not closing.wait(_ROUND_S):
            now = time.time()
            try:
                if rounds % _ROUNDS_TO_A_SWEEP == 0:
                    self._post.expire(now)
                    self.journal.forget_old(now)
                rounds += 1
                while self.answers.lapse(now) and not closing.is_set():
                    pass
                # An `add` in any process shows here. It is let settle for a round first.
                before, seen = seen, self.live.index.newest_photo()
                if seen == before != searched and self._search_again(seen, closing):
                    searched = seen
            except AirglanceError as error:
                log.warning("%s", error)

    def _search_again(self, newest: int, closing: threading.Event) -> bool:
        for sighting in self.answers.stale(newest):
            start = time.monotonic()
            self.answers.search_again(sighting, newest)
            # Cameras get half the time at least.
            if closing.wait(time.monotonic() - start) or self.live.index.newest_photo() != newest:
                return False
        return True


def _send_down(downlink: Downlink, letter: bytes) -> None:
    address, payload = json.loads(letter)
    downlink(address, bytes.fromhex(payload))
