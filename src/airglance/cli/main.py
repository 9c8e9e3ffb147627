"""The `airglance` command. It loads only the command that is asked for, to start quickly."""

import atexit
import gc
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from airglance.cli.output import complain
from airglance.core.errors import AirglanceError

COMMANDS = (
    *("demo", "index", "add", "remove", "info", "kit", "encode", "search"),
    *("serve", "send", "token", "backup"),
    *("link", "compare", "offload", "train", "embed", "calibrate", "refit", "retire"),
)


def _run_of(name: str) -> Callable[..., None]:
    run: Callable[..., None] = import_module(f"airglance.cli.{name}").run
    return run


class _Commands(TyperGroup):
    """It holds each command's name alone, until that command is chosen."""

    def get_help_option(self, ctx: Any) -> Any:
        option: Any = super().get_help_option(ctx)
        option.default = False  # To check its usual None, Typer would load pydantic.
        return option

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for name, command in self.commands.items():
            command.help = _run_of(name).__doc__
        super().format_commands(ctx, formatter)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, _, rest = super().resolve_command(ctx, args)
        alone = typer.Typer(add_completion=False, rich_markup_mode=None)
        alone.command(name, cls=_Command)(_run_of(str(name)))
        return name, typer.main.get_command(alone), rest


class _Command(TyperCommand):
    def invoke(self, ctx: Any) -> Any:
        from airglance.cli.notes import show_notes

        show_notes()
        return super().invoke(ctx)


app = _Commands(
    help="A camera on a thin radio link asks a server what it sees, in a few bytes.",
    commands=[TyperCommand(name) for name in COMMANDS],
    rich_markup_mode=None,
)


def main() -> None:
    """Run a command. Bad input gives one line and a status other than 0."""
    # Searching the libraries' objects for cycles would take a tenth of a short command's time.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
    try:
        status = app(sys.argv[1:] or ["--help"], prog_name="airglance", standalone_mode=False)
    except typer.TyperException as error:
        complain(error.format_message())
        status = 2
    except (AirglanceError, OSError) as error:
        complain(str(error))
        status = 1
    sys.exit(status)
