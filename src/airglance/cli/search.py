"""`airglance search`."""

import re
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import airglance
from airglance.cli import options
from airglance.cli.messages import from_text, in_symbols, size_fields, why_empty
from airglance.cli.output import cost_line, for_each_photo, say
from airglance.core.errors import MessageError, SettingsError
from airglance.core.messages import DEFAULT_BYTES, Reception

if TYPE_CHECKING:
    from airglance.core.files import Array
    from airglance.schemes.contract import Heard


def run(
    path: options.IndexFile,
    photos: Annotated[list[Path] | None, typer.Argument(help="Photos to ask about.")] = None,
    message: Annotated[str | None, typer.Option(metavar="HEX", help="A camera's message.")] = None,
    max_bytes: Annotated[
        int | None,
        typer.Option(
            "--bytes",
            min=1,
            help=f"Bytes to use, frame headers included: all of --message, or {DEFAULT_BYTES}, "
            "or fewer if one packet of the link holds fewer.",
        ),
    ] = None,
    symbols: options.Symbols = None,
    link: Annotated[
        str | None, typer.Option(metavar="SPEC", help="Send over a link, such as lorawan:dr=0.")
    ] = None,
    seed: options.Seed = 0,
    box: options.BoxText = None,
    kit: options.KitId = None,
    top: Annotated[int, typer.Option(min=1, help="How many labels to list.")] = 5,
    false_match_rate: options.FalseMatchRate = None,
    as_json: options.Json = False,
) -> None:
    """Say which item is in each photo, or in a message."""
    if bool(photos) == (message is not None):
        raise SettingsError("give photos or --message HEX: one of the two")
    for photo in photos or []:
        if photo.is_dir() or (not photo.exists() and re.fullmatch("([0-9a-fA-F]{2})+", str(photo))):
            raise SettingsError(
                f"{photo} is no photo: give a folder's as FOLDER/*, hex as --message"
            )
    from airglance.schemes.contract import is_empty

    way, edges = _Way(link, seed), options.parse_box(box)

    def ask(data: "bytes | Array", kit: str | None, photo: Path | None = None) -> None:
        reception, fields, notes = way.carry(data)
        size, in_words = size_fields(data)
        if max_bytes and len(data) == way.size(max_bytes) < max_bytes:
            notes.append(f"  --bytes {max_bytes} counts frame headers, which leave {in_words}.")
        search = partial(index.search, kit=kit, top=top, false_match_rate=false_match_rate)
        try:
            answer = search(reception)
        except MessageError:
            if not isinstance(reception, Reception) or reception.intact_bytes == len(data):
                raise
            reception, answer = Reception(()), search(b"")
            notes.append("  This scheme needs the whole message.")
        verdict = "no match" if answer.label is None else answer.label
        if is_empty(reception):
            verdict = "lost on the way"
            if not len(data):
                why = why_empty(photo, edges, min(size)) if photo else "the message is empty"
                verdict = f"no match: {why}"
            answer = replace(answer, matches=())
        say(
            as_json,
            {"photo": photo and str(photo), **size, **asdict(answer), **fields},
            f"{photo or 'message'}: {verdict} (confidence {answer.confidence:.2f}, {in_words})",
            *notes,
            *(f"  {match.score:6.3f}  {match.label}  {match.path}" for match in answer.matches),
        )

    with airglance.Index.open(path) as index:
        if message is not None:
            data = from_text(message)
            if symbols if isinstance(data, bytes) else max_bytes:
                raise SettingsError("--bytes cuts a message of bytes, and --symbols one of symbols")
            ask(data[: symbols or (max_bytes and way.size(max_bytes))], kit)
            return
        camera = airglance.Camera(index.kit(kit))
        analog = in_symbols(camera, max_bytes, symbols, bare=bool(way.symbols))

        def shoot(photo: Path) -> "bytes | Array":
            if analog:
                count = symbols or way.symbols or camera.symbols
                if count < camera.symbols and not camera.sends_bytes:
                    raise SettingsError(f"the kit sends {camera.symbols} symbols, and not {count}")
                return camera.encode_symbols(photo, count, edges)
            return camera.encode(photo, way.size(max_bytes), edges)

        for_each_photo(photos or [], lambda photo: ask(shoot(photo), camera.kit_id, photo))


class _Way:
    """The way to the index: direct, or over one connection of a link."""

    def __init__(self, spec: str | None, seed: int) -> None:
        self._link = self._connection = None
        if spec is not None:
            from numpy.random import default_rng

            self._link = airglance.open_link(spec)
            self._connection = self._link.connect(default_rng(seed))
        self.symbols: int | None = getattr(self._link, "symbols", None)
        """The length of a bare channel's block."""

    def size(self, max_bytes: int | None) -> int:
        """Return how long the next message may be."""
        if self._link is None or self._connection is None:
            return max_bytes or DEFAULT_BYTES
        size = options.room(self._link, max_bytes or DEFAULT_BYTES)
        return size if max_bytes else min(size, max(self._connection.fits.bytes, 1))

    def carry(self, data: "bytes | Array") -> tuple["Heard", dict[str, Any], list[str]]:
        """Return what arrives, and what to say of the way: as fields, and as lines."""
        if not isinstance(data, bytes):
            return self._carry_symbols(data)
        if self._link is None or self._connection is None:
            return Reception.of(data), {}, []
        delivery = self._connection.send(data)
        arrived, cost = delivery.reception.intact_bytes, delivery.cost
        fields = {"link": self._link.spec, "arrived_bytes": arrived, "cost": asdict(cost)}
        note = f"  {self._link.name}: {arrived} of {len(data)} B arrived; {cost_line(cost)}"
        if not arrived and len(data) > self._link.fits.bytes and cost.packets == 1:
            note += f"; {self._link.fits.bytes} B would fit"
        return delivery.reception, fields, [note]

    def _carry_symbols(self, symbols: "Array") -> tuple["Heard", dict[str, Any], list[str]]:
        from airglance.core.symbols import NoisySymbols, at_unit_power

        if self._link is None or self._connection is None or not len(symbols):
            return NoisySymbols.of(symbols), {}, []
        delivery = self._connection.send_symbols(at_unit_power(symbols))
        fields = {"link": self._link.spec, "cost": asdict(delivery.cost)}
        return delivery.reception, fields, [f"  {self._link.name}: {cost_line(delivery.cost)}"]
