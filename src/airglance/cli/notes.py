"""The library's warnings, as a command shows them."""

import logging
import warnings

from airglance.cli.output import complain


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        complain(record.getMessage())


def show_notes() -> None:
    """Print each warning on a line of its own, above any progress bar."""
    logging.getLogger("airglance").handlers = [_Notes()]
    # Pillow warns of odd metadata and large photos; what matters of either is reported by name.
    warnings.filterwarnings("ignore", module="PIL")
