"""Starting and stopping a server."""

import socket
import ssl
import threading
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Self

import uvicorn

from airglance.core.errors import FormatError, NetworkError, SettingsError
from airglance.core.files import PathLike, existing_file
from airglance.server.access import bound, is_loopback, token_path
from airglance.server.limits import FRAMES_A_SECOND
from airglance.server.networks.registry import open_networks
from airglance.server.outlets import open_outlet
from airglance.server.parts import Parts
from airglance.server.web.app import make_app
from airglance.server.web.offloading import open_tasks

DEFAULT_PORT = 8750
MOST_CONNECTIONS = 1000


class Server:
    """Serves an index from the moment that it is made until `close`.

    `networks`, `notify` and `tasks` are spelt as on the command line. Port 0 is any free one.
    `certificate` is a PEM file with a TLS certificate and its key.
    """

    def __init__(
        self,
        index: PathLike,
        *,
        host: str = "127.0.0.1",
        port: int = DEFAULT_PORT,
        networks: Iterable[str] = (),
        notify: Iterable[str] = (),
        tasks: Iterable[str] = (),
        require_token: bool = False,
        certificate: PathLike | None = None,
        frames_a_second: float = FRAMES_A_SECOND,
    ) -> None:
        ways_in, ways_out = open_networks(networks), [*map(open_outlet, dict.fromkeys(notify))]
        models = open_tasks(tasks)
        if not frames_a_second > 0:
            raise SettingsError(f"frames_a_second is above 0, not {frames_a_second}")
        self.token_path = token_path(index)
        with ExitStack() as stack:
            line = stack.enter_context(bound(host, port, socket.SOCK_STREAM))
            address, self.port = line.getsockname()[:2]
            self.needs_token = require_token or not is_loopback(address)
            self.parts = Parts(
                *(stack, index, address, ways_in, ways_out),
                open_to_all=not self.needs_token,
                frames_a_second=frames_a_second,
            )
            config = uvicorn.Config(
                make_app(self.parts, models),
                ws="none",
                lifespan="on",
                log_config=None,
                log_level="error",
                access_log=False,
                proxy_headers=False,
                server_header=False,
                limit_concurrency=MOST_CONNECTIONS,
                timeout_graceful_shutdown=10,
                ssl_certfile=existing_file(certificate, "certificate") if certificate else None,
            )
            try:
                config.load()
            except ssl.SSLError:
                raise FormatError(
                    f"{certificate} is no PEM file of a certificate and its key"
                ) from None
            self._http = uvicorn.Server(config)
            self._thread = threading.Thread(target=self._http.run, args=([line],), daemon=True)
            self._thread.start()
            stack.callback(self._stop_http)
            while not self._http.started:
                if not self.wait(0.01):
                    raise NetworkError("the HTTP server did not start")
            self._stack = stack.pop_all()
        name = f"[{host}]" if ":" in host else host
        self.url = f"http{'s' * bool(certificate)}://{name}:{self.port}"

    def wait(self, seconds: float | None = None) -> bool:
        """Block while it serves, and say whether it still does."""
        self._thread.join(seconds)
        return self._thread.is_alive()

    def close(self) -> None:
        """Finish the requests in hand, and stop."""
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _stop_http(self) -> None:
        self._http.should_exit = True
        self._thread.join()
