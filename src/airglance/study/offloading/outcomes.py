"""What became of each photo, as it is kept until the run ends, and summed up in columns."""

import json
from base64 import b64decode, b64encode
from collections import Counter
from dataclasses import dataclass, field
from statistics import fmean, median
from typing import Any, NamedTuple

import numpy as np

from airglance.study.asking import Row
from airglance.study.offloading import intervals, likeness
from airglance.study.offloading.scores import Tally

_MEANS = ("mse", "ssim", "ms_ssim", "lost", "slots", "bytes", "symbols", "airtime_s", "elapsed_s")
_TIMES = ("encode_ms", "decode_ms", "restore_ms")
_CODING = ("mcs", "modulation", "code_rate")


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
    tallies: list[Tally] = field(default_factory=list)

    def summary(self) -> Row:
        """Return the means over the photos, with PSNR from their pooled error."""
        rows = self.rows
        means = {name: _mean(rows, name) for name in (*_MEANS, *_TIMES)}
        repeats = rows[-1]["repeat"] + 1
        pooled = {"photos": sum(not row["repeat"] for row in rows), "repeats": repeats}
        pooled["psnr_db"] = likeness.psnr_db(means["mse"])
        figures = pooled | _joined(self.tallies).scores() | means
        psnrs = [row["psnr_db"] for row in rows]
        spread = {"median_psnr_db": median(psnrs), "worst_psnr_db": min(psnrs)}
        spread["longest_s"] = max(row["elapsed_s"] for row in rows)
        return self.names | figures | spread | self._coding() | self._intervals(figures)

    def _coding(self) -> Row:
        """Return the commonest, and the range of the indices."""
        used = Counter(tuple(row[name] for name in _CODING) for row in self.rows)
        indices = [mcs for mcs, *_ in used if mcs is not None]
        ends = {"least_mcs": min(indices, default=None), "most_mcs": max(indices, default=None)}
        return dict(zip(_CODING, used.most_common(1)[0][0], strict=True)) | ends

    def _intervals(self, figures: Row) -> Row:
        places = np.arange(len(self.rows))
        groups = np.array_split(places, min(len(places), intervals.GROUPS))
        left_out = [self._scores(np.delete(places, group).tolist()) for group in groups]
        bounds: Row = {}
        for scored in left_out[0]:
            name = "psnr_db" if scored == "mse" else scored
            low = high = None
            if (margin := intervals.margin([scores[scored] for scores in left_out])) is not None:
                most: float = 1
                if scored == "mse":
                    margin, most = intervals.in_db(margin, figures["mse"]), likeness.psnr_db(0)
                value = figures[name]
                low, high = (
                    max(value - margin, min(value, 0)),
                    min(value + margin, max(value, most)),
                )
            bounds |= {f"{name}_low": low, f"{name}_high": high}
        return bounds

    def _scores(self, places: list[int]) -> Row:
        rows = [self.rows[place] for place in places]
        means = {name: _mean(rows, name) for name in ("mse", "ssim", "ms_ssim")}
        return means | _joined([self.tallies[place] for place in places]).scores()


def _joined(tallies: list[Tally]) -> Tally:
    whole = Tally()
    for tally in tallies:
        whole.join(tally)
    return whole


def _mean(rows: list[Row], name: str) -> Any:
    values = [row[name] for row in rows if row[name] is not None]
    return fmean(values) if values else None
