"""What became of each photo, as it is kept until the run ends, and summed up in columns."""

import json
from base64 import b64decode, b64encode
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, NamedTuple

from airglance.study.asking import Row
from airglance.study.offloading import likeness
from airglance.study.offloading.scores import Tally

_MEANS = ("mse", "ssim", "ms_ssim", "lost", "slots", "bytes", "symbols", "airtime_s", "elapsed_s")


class Outcome(NamedTuple):
    """One photo, sent one way and restored by one restorer."""

    row: Row
    tally: Tally
    files: dict[str, bytes]
    """By the ends of their names."""
    strip: list[bytes]
    """Small JPEGs of it as sent, received and restored, if the report shows it."""


def packed(outcomes: list[Outcome]) -> bytes:
    """Write outcomes as JSON."""

    def plain(value: Any) -> Any:
        return b64encode(value).decode() if isinstance(value, bytes) else value.tolist()

    return json.dumps(outcomes, default=plain).encode()


def unpacked(data: bytes) -> list[Outcome]:
    """Read what `packed` wrote."""
    return [
        Outcome(
            row,
            Tally.of(*tally),
            {ending: b64decode(file) for ending, file in files.items()},
            list(map(b64decode, strip)),
        )
        for row, tally, files, strip in json.loads(data)
    ]


@dataclass(eq=False)
class Column:
    """One restorer's results on one lane."""

    names: Row
    sweeps: tuple[str, ...]
    rows: list[Row] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)

    def summary(self) -> Row:
        """Return the means over the photos, with PSNR from their pooled error."""
        means = {name: self._mean(name) for name in (*_MEANS, "restore_ms")}
        pooled = {"photos": len(self.rows), "psnr_db": likeness.psnr_db(means["mse"] or 0)}
        worst = {"longest_s": max(row["elapsed_s"] for row in self.rows)}
        return self.names | pooled | self.tally.scores() | means | worst

    def _mean(self, name: str) -> Any:
        values = [row[name] for row in self.rows if row[name] is not None]
        return fmean(values) if values else None
