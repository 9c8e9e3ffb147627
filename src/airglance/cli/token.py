"""`airglance token`."""

import sys
from contextlib import closing
from typing import Annotated

import typer

import airglance
from airglance.cli.options import IndexFile, Json
from airglance.cli.output import count, say
from airglance.core.errors import SettingsError


def run(
    path: IndexFile,
    names: Annotated[
        list[str] | None, typer.Argument(help="Devices. Without any, list them.")
    ] = None,
    network: Annotated[
        bool, typer.Option("--network", help="For a network's webhook, and not for a camera.")
    ] = False,
    revoke: Annotated[bool, typer.Option("--revoke", help="End the names' tokens.")] = False,
    export: Annotated[
        bool, typer.Option("--export", help="Print every token's hash, for another server.")
    ] = False,
    take_over: Annotated[
        bool, typer.Option("--import", help="Have just the tokens of an --export that is piped in.")
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Let --import end the tokens that it lacks.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Make a token that can ask, but cannot read or change the gallery. It is shown once."""
    from airglance.server.access import Tokens
    from airglance.server.journal import Journal

    if export + take_over + bool(names or revoke) > 1:
        raise SettingsError("give names, --export or --import: one of the three")
    airglance.Index.open(path).close()
    with closing(Journal.beside(path)) as journal:
        tokens = Tokens(journal)
        if export:
            print(tokens.exported())
        elif take_over:
            total = tokens.take_over(sys.stdin.buffer.read(), overwrite=overwrite)
            say(as_json, {"tokens": total}, f"{path} has {count(total, 'token')}")
        elif revoke:
            with journal.transaction():
                for name in names or [""]:
                    tokens.revoke(name)
            for name in names or []:
                say(as_json, {"name": name, "revoked": True}, f"{name}: revoked")
        elif names:
            with journal.transaction():
                made = {x: tokens.issue(x, "network" if network else "camera") for x in names}
            for name, token in made.items():
                say(as_json, {"name": name, "token": token}, token + f" {name}" * (len(made) > 1))
        else:
            for holder in tokens.holders():
                say(as_json, holder._asdict(), f"{holder.role:<9}{holder.name}")
