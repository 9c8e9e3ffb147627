"""`airglance send`."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import airglance
from airglance.cli.options import BoxText, Json, parse_box
from airglance.cli.output import complain, count, for_each_photo, say
from airglance.core.errors import BusyError, NetworkError, SettingsError

if TYPE_CHECKING:
    from airglance.camera.sender import Outcome, Sender
    from airglance.camera.sources import Shot


def run(
    kit: Annotated[Path, typer.Argument(help="The kit file.")],
    photos: Annotated[
        list[Path] | None, typer.Argument(help="Photos to send, after any that are queued.")
    ] = None,
    to: Annotated[
        str, typer.Option(metavar="URL", help="http://, https://, mqtt://, mqtts:// or udp://.")
    ] = "http://127.0.0.1:8750",
    watch: Annotated[
        Path | None, typer.Option(help="Send each photo that is or comes here.")
    ] = None,
    webcam: Annotated[
        str | None, typer.Option(metavar="N", help="Send what comes into view; also a stream.")
    ] = None,
    every_s: Annotated[float, typer.Option(min=0.01, help="Between looks at either.")] = 1.0,
    background: Annotated[
        Path | None, typer.Option(help="A fixed camera's empty scene. Only what changed is sent.")
    ] = None,
    box: BoxText = None,
    max_bytes: Annotated[
        int, typer.Option("--bytes", min=1, help="The longest message, if the server stays unsure.")
    ] = 240,
    link: Annotated[
        str | None,
        typer.Option(metavar="SPEC", help="Keep to a radio's limits: lorawan:airtime_s_a_day=30."),
    ] = None,
    listen: Annotated[bool, typer.Option(help="Without it, all bytes go, and no reply.")] = True,
    device: Annotated[str | None, typer.Option(help="This camera's name; its host's.")] = None,
    token: Annotated[
        str | None, typer.Option(envvar="AIRGLANCE_TOKEN", help="Or set AIRGLANCE_TOKEN.")
    ] = None,
    outbox: Annotated[
        Path | None, typer.Option(help="The queue's file; KIT.outbox by default.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Ask a server about photos, sending no more than it needs."""
    if sum(map(bool, (photos, watch, webcam))) > 1:
        raise SettingsError("give photos, --watch or --webcam: one of the three")
    if box and (background or not photos):
        raise SettingsError("--box is for photos that are given, with no --background")
    for photo in photos or []:
        if photo.is_dir():
            raise SettingsError(f"{photo} is no photo: give {photo}/*, or --watch {photo}")
    from airglance.camera import sources
    from airglance.camera.sender import Outcome

    def report(outcomes: Iterable[Outcome]) -> None:
        for outcome in outcomes:
            say(as_json, asdict(outcome), _line(outcome))

    def queue(photo: Path) -> None:
        if not sender.queue(photo, parse_box(box)):
            report([Outcome(str(photo), "empty")])

    with airglance.Sender(
        airglance.Camera.load(kit),
        to,
        outbox or f"{kit}.outbox",
        device=device,
        token=token and token.strip(),
        link=link,
        max_bytes=max_bytes,
        listen=listen,
        scene=airglance.Scene(background) if background or webcam else None,
        on_wait=_say_wait,
    ) as sender:
        shots: Iterator[Shot | None]
        if watch:
            shots = sources.watched(watch, every_s)
        elif webcam:
            shots = sources.filmed(int(webcam) if webcam.isdecimal() else webcam, every_s)
        else:
            # Every photo is on the disk before the first is sent.
            try:
                for_each_photo(photos or [], queue)
            except typer.Exit:
                report(_flushed(sender, poll=False))
                raise
            report(_flushed(sender, poll=not photos))
            return
        with suppress(KeyboardInterrupt):
            report(sender.run(shots))
            report(_flushed(sender, poll=False))


def _flushed(sender: "Sender", *, poll: bool) -> Iterator["Outcome"]:
    try:
        if poll:
            sender.poll()
        yield from sender.flush()
    except (NetworkError, BusyError) as error:
        raise NetworkError(f"{error}; {sender.waiting} queued for the next `send`") from error
    if sender.waiting:
        until = time.strftime("%Y-%m-%d %H:%M", time.localtime(sender.held_until + 60))
        complain(
            f"the link allows no more until {until}; {sender.waiting} queued for a later `send`"
        )


def _say_wait(outcome: "Outcome", seconds: float) -> None:
    sent = f"sent {outcome.bytes} B, " * bool(outcome.bytes)
    complain(f"{outcome.photo or 'a picture'}: {sent}waiting {seconds:.0f} s for the link's limits")


def _line(outcome: "Outcome") -> str:
    if outcome.status == "empty":
        return f"{outcome.photo}: nothing to see, so nothing was sent"
    cost = f"{outcome.bytes} B in {count(outcome.packets, 'packet')}"
    cost += f", {1000 * outcome.airtime_s:,.0f} ms on air" * bool(outcome.airtime_s)
    if outcome.status == "sent":
        return f"{outcome.photo}: sent, with no answer heard ({cost})"
    cost += f", {count(outcome.downlinks, 'downlink')}"
    verdict = outcome.label or "no match"
    return f"{outcome.photo}: {verdict} (confidence {outcome.confidence:.2f}, {cost})"
