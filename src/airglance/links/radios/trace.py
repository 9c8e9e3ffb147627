"""A CSV log of throughput and loss against time: reading it, and looking moments up in it."""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

from airglance.core.errors import FormatError
from airglance.core.tables import find_table, text_of

# Each column's names, once punctuation is taken out, with what a value is multiplied by.
_PREFIXES = {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9}
_RATE_UNITS = ("bitpers", "bits", "bps")
_COLUMNS = {
    "time": {"times": 1.0, "time": 1.0, "timestamp": 1.0, "timems": 1e-3},
    "throughput": {
        name + prefix + unit: scale
        for name in ("", "throughput")
        for prefix, scale in _PREFIXES.items()
        for unit in _RATE_UNITS
    },
    "loss": {
        name + unit: scale
        for name in ("loss", "packetloss", "lossrate")
        for unit, scale in (("", 1.0), ("percent", 0.01), ("pct", 0.01))
    },
}
_EXPECTED = "time_s, one of bit_per_s, kbit_per_s and mbit_per_s, and optionally loss (0 to 1)"


class Row(NamedTuple):
    """The link from one moment until the next row's."""

    time_s: float
    bit_per_s: float
    loss: float


class Trace:
    """Rows in order of time, which repeat. The last lasts as long as the one before it."""

    def __init__(self, rows: list[Row]) -> None:
        self._rows = rows
        spans = [after.time_s - row.time_s for row, after in pairwise(rows)]
        spans.append(spans[-1] if spans else 1.0)
        self._times = list(accumulate(spans, initial=0.0))
        moved = (row.bit_per_s * span for row, span in zip(rows, spans, strict=True))
        self._bits = list(accumulate(moved, initial=0.0))
        self.mean_bit_per_s = self._bits[-1] / self._times[-1]
        lost = (r.loss * r.bit_per_s * span for r, span in zip(rows, spans, strict=True))
        self.mean_loss = sum(lost) / self._bits[-1]

    def loss_at(self, at_s: float) -> float:
        """Return the loss `at_s` after the first row."""
        return self._rows[bisect_right(self._times, at_s % self._times[-1]) - 1].loss

    def time_for(self, bits: int, at_s: float) -> float:
        """Return the seconds that it takes to move `bits`, starting `at_s` after the first row."""
        start_s = at_s % self._times[-1]
        row = bisect_right(self._times, start_s) - 1
        goal = self._bits[row] + (start_s - self._times[row]) * self._rows[row].bit_per_s + bits
        laps, rest = divmod(goal, self._bits[-1])
        if not rest:
            laps, rest = laps - 1, self._bits[-1]
        row = bisect_left(self._bits, rest) - 1
        end_s = self._times[row] + (rest - self._bits[row]) / self._rows[row].bit_per_s
        return max(laps * self._times[-1] + end_s - start_s, 0)


def read_trace(path: Path) -> Trace:
    """Read a log. Its rows may come in any order, below a title, and beside other columns."""
    with text_of(path, "log") as text:
        rows = sorted(set(_rows(text)))
    if not any(row.bit_per_s for row in rows):
        raise FormatError(f"{path} has no row with a throughput above 0")
    for row, after in pairwise(rows):
        if row.time_s == after.time_s:
            raise FormatError(f"{path} has two different rows for the time {row.time_s:.15g} s")
    return Trace(rows)


def _rows(text: str) -> Iterator[Row]:
    table = find_table(text, lambda cells: {"time", "throughput"} <= {*_columns(cells)}, _EXPECTED)
    columns = _columns(table.header)
    for title in table.header if "loss" not in columns else ():
        if re.search("loss|lost|drop", title, re.I) and not re.search("db", title, re.I):
            raise FormatError(f"if {title!r} is the share lost, name it loss; else leave it out")
    for line, cells in table.rows:
        try:
            values = {
                what: _value(what, cells[place], scale, table.delimiter)
                for what, (place, scale) in columns.items()
            }
        except ValueError as error:
            raise FormatError(f"line {line}: {error}") from None
        yield Row(values["time"], values["throughput"], values.get("loss", 0))


def _columns(header: list[str]) -> dict[str, tuple[int, float]]:
    found: dict[str, tuple[int, float]] = {}
    for place, title in enumerate(header):
        name = re.sub(r"[^a-z]", "", title.replace("%", "percent").lower())
        what = next((what for what, names in _COLUMNS.items() if name in names), None)
        if what in found:
            raise FormatError(f"{header[found[what][0]]!r} and {title!r} both give the {what}")
        if what == "throughput" and re.search(r"(?<=[kKMG])Bps", title):
            raise FormatError(f"is {title!r} bits or bytes? Give {_EXPECTED}")
        if what is not None:
            found[what] = place, _COLUMNS[what][name]
    return found


def _value(what: str, text: str, scale: float, delimiter: str) -> float:
    if what == "time" and re.match(r"\d{4}-\d\d-\d\d", text):
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if what == "loss" and text.endswith("%"):
        text, scale = text[:-1].strip(), 0.01
    # Where semicolons part the cells, a point may be a thousands mark too.
    if re.fullmatch(r"[1-9]\d{0,2}[%s]\d{3}" % (",." if delimiter == ";" else ","), text):
        raise ValueError(f"is the mark in {text!r} for decimals or thousands? Write it another way")
    # A mark that is followed by three digits and then by the other mark groups thousands.
    plain = re.sub(r",(?=\d{3}(,\d{3})*\.)|\.(?=\d{3}(\.\d{3})*,)|\s(?=\d{3})", "", text)
    try:
        value = float(plain.replace(",", ".")) * scale
    except ValueError:
        raise ValueError(f"the {what} {text!r} is not a plain number") from None
    if not math.isfinite(value) or (value < 0 and what != "time"):
        raise ValueError(f"the {what} cannot be {text}")
    if what == "loss" and value > 1:
        raise ValueError(f"a loss is from 0 to 1, not {text}: name a percentage loss_percent")
    return value
