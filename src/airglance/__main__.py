"""`airglance` and `python -m airglance`."""

import sys


def main() -> None:
    """Run a command. A camera is installed without the other libraries, so name what is missing."""
    try:
        from airglance.cli import main as commands

        commands.main()
    except ModuleNotFoundError as error:
        wanted = "typer" if error.name == "typer" else "PATH_OF_THE_CLONE, without --no-deps"
        sys.exit(f"airglance: this command needs the module {error.name}: pip install {wanted}")


if __name__ == "__main__":
    main()
