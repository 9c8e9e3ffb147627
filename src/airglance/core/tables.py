"""CSV files as spreadsheets and people save them."""

import csv
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from airglance.core.errors import FormatError
from airglance.core.files import existing_file

MAX_TEXT_BYTES = 200_000_000

_TITLE_LINES = 30


class Table(NamedTuple):
    """A header, and each row below it with its line number. Cells come trimmed."""

    header: list[str]
    delimiter: str
    rows: Iterator[tuple[int, list[str]]]


@contextmanager
def text_of(path: Path, kind: str) -> Iterator[str]:
    """Give a UTF-8 file's text. A `FormatError` in the block is passed on with the file's name."""
    if existing_file(path, kind).stat().st_size > MAX_TEXT_BYTES:
        raise FormatError(f"{path} is over the limit of {MAX_TEXT_BYTES // 10**6} MB for a {kind}")
    try:
        yield path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise FormatError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except (FormatError, csv.Error) as error:
        raise FormatError(f"{path}: {error}") from None


def find_table(text: str, is_header: Callable[[list[str]], bool], columns: str) -> Table:
    """Find the header below any title, and with it the delimiter. `columns` says what it needs."""
    lines = [f"{line}\n" for line in text.split("\n")]
    for number, line in enumerate(lines[:_TITLE_LINES], 1):
        for delimiter in ",;\t|":
            header = [cell.strip() for cell in next(_reader([line], delimiter))]
            if is_header(header):
                return Table(header, delimiter, _rows(lines[number:], number, header, delimiter))
    raise FormatError(f"no header row names the columns {columns}")


def inert(value: object) -> object:
    """Return a cell to write. A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip()[:1] in "=+-@" else value


def _reader(lines: list[str], delimiter: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _rows(
    lines: list[str], above: int, header: list[str], delimiter: str
) -> Iterator[tuple[int, list[str]]]:
    for number, raw in enumerate(_reader(lines, delimiter), above + 1):
        cells = [cell.strip() for cell in raw]
        if not any(cells) or cells == header or (cells[0].startswith("#") and not any(cells[1:])):
            continue
        if any(cells[len(header) :]):
            raise FormatError(
                f"line {number} has more cells than the header: quote a cell that has {delimiter!r}"
            )
        yield number, cells + [""] * (len(header) - len(cells))
