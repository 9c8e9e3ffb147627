"""The `airglance` command."""

import logging
import sys
import warnings

import typer

from airglance.cli import (
    add,
    backup,
    calibrate,
    compare,
    demo,
    embed,
    encode,
    index,
    info,
    kit,
    link,
    offload,
    refit,
    remove,
    retire,
    search,
    send,
    serve,
    token,
    train,
)
from airglance.cli.output import Notes, complain
from airglance.core.errors import AirglanceError

app = typer.Typer(
    help="A camera on a thin radio link asks a server what it sees, in a few bytes.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
_COMMANDS = (
    demo,
    index,
    add,
    remove,
    info,
    kit,
    encode,
    search,
    serve,
    send,
    token,
    backup,
    link,
    compare,
    offload,
    train,
    embed,
    calibrate,
    refit,
    retire,
)
for module in _COMMANDS:
    app.command(module.__name__.rpartition(".")[2])(module.run)


def main() -> None:
    """Run a command. Bad input gives one line and a status other than 0."""
    logging.getLogger("airglance").handlers = [Notes()]
    # Pillow warns of odd metadata and large photos; what matters of either is reported by name.
    warnings.filterwarnings("ignore", module="PIL")
    try:
        status = app(sys.argv[1:] or ["--help"], prog_name="airglance", standalone_mode=False)
    except typer.TyperException as error:
        complain(error.format_message())
        status = 2
    except (AirglanceError, OSError) as error:
        complain(str(error))
        status = 1
    sys.exit(status)
