"""What the accuracy benchmarks share: photo sets, asking, and the figures."""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from airglance import Index


@dataclass(frozen=True)
class Query:
    group: str
    label: str
    message: bytes


@dataclass(frozen=True)
class Outcome:
    group: str
    size: int
    stranger: bool
    first: bool
    named: bool
    confidence: float


def label_of(folder: Path) -> str:
    """Name a label's folder, SET/PART/LABEL, uniquely across sets."""
    return folder.parents[1].name + folder.name


def gather(folders: Iterable[Path], into: Path) -> Path:
    """Copy labels' folders into one gallery."""
    for folder in folders:
        shutil.copytree(folder, into / label_of(folder), copy_function=shutil.copyfile)
    return into


def ask(index: Index, queries: Sequence[Query], sizes: Sequence[int]) -> list[Outcome]:
    """Search each prefix of each message."""
    labels, outcomes = index.labels(), []
    for query in queries:
        for size in sizes:
            answer = index.search(query.message[:size])
            first, named = answer.matches[0].label == query.label, answer.label is not None
            stranger = query.label not in labels
            outcomes.append(Outcome(query.group, size, stranger, first, named, answer.confidence))
    return outcomes


def figures(outcomes: Sequence[Outcome]) -> list[float]:
    """Return the table's columns. Each group counts alike, and half of all are strangers."""
    _, cell, counts = np.unique(
        [f"{o.group} {o.stranger}" for o in outcomes], return_inverse=True, return_counts=True
    )
    weights = 1 / counts[cell]
    stranger, first, named, confidence = (
        np.array([getattr(o, name) for o in outcomes])
        for name in ("stranger", "first", "named", "confidence")
    )

    def share(of: np.ndarray, among: np.ndarray) -> float:
        return np.average(of[among], weights=weights[among]) if among.any() else np.nan

    gaps = np.bincount((confidence * 10).astype(int).clip(0, 9), weights * (confidence - first))
    return [
        share(first, ~stranger),
        share(first & named, ~stranger),
        share(~first & named, ~stranger),
        share(named, stranger),
        np.abs(gaps).sum() / weights.sum() if stranger.any() else np.nan,
    ]


def report(title: str, outcomes: Sequence[Outcome]) -> None:
    """Print a row for each size."""
    print(f"\n{title}\n size  top-1  named rightly  named wrongly  strangers named  calibration")
    for size in sorted({o.size for o in outcomes}):
        row = figures([o for o in outcomes if o.size == size])
        cells = (
            f"{value:{width}.3f}" for value, width in zip(row, (7, 15, 15, 17, 13), strict=True)
        )
        print(f"{size:5}{''.join(cells)}", flush=True)
