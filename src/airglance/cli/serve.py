"""`airglance serve`."""

import signal
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

import airglance
from airglance.cli.options import IndexFile, Json
from airglance.cli.output import say


def run(
    path: IndexFile,
    port: Annotated[int, typer.Option(min=0, max=65_535, help="0 is any free one.")] = 8750,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Any but loopback needs a token.")
    ] = "127.0.0.1",
    network: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SPEC",
            help="A way in: things, chirpstack, rockblock, meshtastic, mqtt, udp.",
        ),
    ] = None,
    notify: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SPEC",
            help="Where sightings go: webhook:url=URL,labels=A|B or mqtt:broker=URL.",
        ),
    ] = None,
    task: Annotated[
        list[str] | None,
        typer.Option(metavar="SPEC", help="Your own model to offload to: detect:model=FILE."),
    ] = None,
    require_token: Annotated[
        bool, typer.Option("--require-token", help="Even on loopback, as behind a proxy.")
    ] = False,
    certificate: Annotated[
        Path | None, typer.Option(help="Serve HTTPS: a PEM file with a certificate and its key.")
    ] = None,
    frames_a_second: Annotated[float, typer.Option(help="The most from one device.")] = 50,
    as_json: Json = False,
) -> None:
    """Answer cameras and networks, and serve a page to watch them."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        airglance.Server(
            path,
            host=host,
            port=port,
            networks=network or (),
            notify=notify or (),
            tasks=task or (),
            require_token=require_token,
            certificate=certificate,
            frames_a_second=frames_a_second,
        ) as server,
    ):
        lines = [f"Serving {path} at {server.url}"]
        if server.needs_token:
            lines.append(f"Your token is in {server.token_path}. `airglance token` makes cameras'.")
        fields = {"url": server.url, "needs_token": server.needs_token}
        say(as_json, fields | {"token_path": str(server.token_path)}, *lines)
        server.wait()
