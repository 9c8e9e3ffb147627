"""`airglance token`."""

from contextlib import closing
from typing import Annotated

import typer

import airglance
from airglance.cli.options import IndexFile, Json
from airglance.cli.output import say


def run(
    path: IndexFile,
    name: Annotated[str | None, typer.Argument(help="A device. Without one, list them.")] = None,
    network: Annotated[
        bool, typer.Option("--network", help="For a network's webhook, and not for a camera.")
    ] = False,
    revoke: Annotated[bool, typer.Option("--revoke", help="End the name's token.")] = False,
    as_json: Json = False,
) -> None:
    """Make a token that can ask, but cannot read or change the gallery. It is shown once."""
    from airglance.server.access import Tokens
    from airglance.server.journal import Journal

    airglance.Index.open(path).close()
    with closing(Journal.beside(path)) as journal:
        tokens = Tokens(journal)
        if revoke:
            tokens.revoke(name or "")
            say(as_json, {"name": name, "revoked": True}, f"{name}: revoked")
        elif name is None:
            for holder in tokens.holders():
                say(as_json, holder._asdict(), f"{holder.role:<9}{holder.name}")
        else:
            token = tokens.issue(name, "network" if network else "camera")
            say(as_json, {"name": name, "token": token}, token)
