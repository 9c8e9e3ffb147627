"""The bytes of a `glance` message, version 1. docs/formats.md describes them.

Any change to what these bytes mean is a new version: cameras in the field keep sending the old.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import count, takewhile
from math import comb, log
from operator import itemgetter

import numpy as np

from airglance.core.coding import ArithmeticDecoder, ArithmeticEncoder, Table
from airglance.core.files import Array

VERSION = 1
STAGES = 48
GROUP_BYTES = 32
GROUP_KEYPOINTS = 11
GROUPS = 14
LONGEST_BYTES = STAGES + GROUPS * GROUP_BYTES
_FORK = 32
_FORK_MARK = 255

WORDS = 2048
REACH = 0.4
"""Keypoints lie on a grid that spans this far each way from the centre, in mean sides."""
_GRID = 26
_ANGLES = 10
_SIZES = 3
_SMALLEST_LOG_SIZE = log(0.008)
_LOG_SIZE_STEP = 2 / 3
_SUBJECTS = range(3)
_LOOKS = range(WORDS * _ANGLES * _SIZES + 1)


@dataclass(frozen=True)
class Symbols:
    """The integers that a reception determines about one subject."""

    stages: dict[int, int] = field(default_factory=dict)
    """The codeword of each quantiser stage that arrived."""
    keypoints: list[tuple[int, int]] = field(default_factory=list)
    """Each keypoint's cell, and its word, angle and size as one number."""

    @property
    def size(self) -> float:
        """How many bytes' worth was read."""
        return len(self.stages) + len(self.keypoints) * GROUP_BYTES / GROUP_KEYPOINTS


def write_stages(subjects: Sequence[bytes]) -> bytes:
    """Lay out the quantiser's bytes for one subject, or for a likelier one and another."""
    first, *second = subjects
    if second:
        return (first[:_FORK] + bytes([_FORK_MARK]) + second[0])[:STAGES]
    # One codeword of one late stage gives way to the mark.
    return first[:_FORK] + bytes([min(first[_FORK], _FORK_MARK - 1)]) + first[_FORK + 1 :]


def write_keypoints(subjects: Sequence[tuple[Array, Array]]) -> bytes:
    """Code each subject's poses and words, given best first, in the whole groups they fill."""
    # The second subject gets a group after every two of the first's.
    groups = [
        (turns, _write_group(subject, group))
        for subject, (poses, words) in enumerate(subjects)
        for turns, group in zip(
            count(subject + 1, subject + 1), _grouped(poses, words), strict=False
        )
    ]
    return b"".join(data for _, data in sorted(groups, key=itemgetter(0))[:GROUPS])


def read(arrived: Mapping[int, int]) -> tuple[Symbols, Symbols]:
    """Decode whichever bytes arrived, given by their offsets, into the two subjects."""
    subjects, forked = (Symbols(), Symbols()), arrived.get(_FORK) == _FORK_MARK
    for offset in filter(arrived.__contains__, range(STAGES)):
        if not forked or offset < _FORK:
            subjects[0].stages[offset] = arrived[offset]
        elif offset > _FORK:
            subjects[1].stages[offset - _FORK - 1] = arrived[offset]
    for start in filter(arrived.__contains__, range(STAGES, LONGEST_BYTES, GROUP_BYTES)):
        unbroken = takewhile(arrived.__contains__, range(start, start + GROUP_BYTES))
        decoder = ArithmeticDecoder(bytes(arrived[offset] for offset in unbroken))
        if (subject := decoder.get(_SUBJECTS)) is not None:
            subjects[subject].keypoints.extend(_read_keypoints(decoder))
    return subjects


def poses_and_words(keypoints: list[tuple[int, int]]) -> tuple[Array, Array]:
    """Turn decoded keypoints back into poses, at the middle of their bins, and words."""
    cells, looks = np.array(keypoints).T
    rest, size = np.divmod(looks, _SIZES)
    words, angle = np.divmod(rest, _ANGLES)
    y, x = ((place + 0.5) / _GRID * 2 * REACH - REACH for place in np.divmod(cells, _GRID))
    log_size = _SMALLEST_LOG_SIZE + (size + 0.5) * _LOG_SIZE_STEP
    return np.stack([x, y, log_size, angle * 2 * np.pi / _ANGLES], axis=1), words


@cache
def _lowest_cell(left: int) -> Table:
    """Count the sets of `left` cells by their lowest. Sending a set saves its order's bits."""
    cells = _GRID * _GRID
    return [comb(cells, left) - comb(cells - cell, left) for cell in range(cells + 1)]


def _grouped(poses: Array, words: Array) -> Iterator[dict[int, int]]:
    """Round the keypoints, and deal them into full groups that each hold a cell once at most."""
    column, row = np.floor((poses[:, :2].T + REACH) / (2 * REACH) * _GRID).astype(int)
    size = np.clip((poses[:, 2] - _SMALLEST_LOG_SIZE) // _LOG_SIZE_STEP, 0, _SIZES - 1).astype(int)
    angle = np.round(poses[:, 3] / (2 * np.pi) * _ANGLES).astype(int) % _ANGLES
    usable = np.zeros(len(poses), bool)
    # SIFT lists a point once for each strong direction, and the repeats prove nothing new.
    usable[np.unique(poses[:, :2], axis=0, return_index=True)[1]] = True
    usable &= (np.minimum(column, row) >= 0) & (np.maximum(column, row) < _GRID)
    cells, looks = row * _GRID + column, (words * _ANGLES + angle) * _SIZES + size
    groups: list[dict[int, int]] = [{} for _ in range(GROUPS)]
    for cell, look in zip(cells[usable].tolist(), looks[usable].tolist(), strict=True):
        for group in groups:
            if len(group) < GROUP_KEYPOINTS and cell not in group:
                group[cell] = look
                break
    return takewhile(lambda group: len(group) == GROUP_KEYPOINTS, groups)


def _write_group(subject: int, group: dict[int, int]) -> bytes:
    encoder, first = ArithmeticEncoder(), 0
    encoder.put(subject, _SUBJECTS)
    for sent, cell in enumerate(sorted(group)):
        encoder.put(cell, _lowest_cell(GROUP_KEYPOINTS - sent), first)
        encoder.put(group[cell], _LOOKS)
        first = cell + 1
    # Every group holds the same 254.0 bits of information, so it ends in its last byte.
    return encoder.finish()


def _read_keypoints(decoder: ArithmeticDecoder) -> Iterator[tuple[int, int]]:
    first = 0
    for left in range(GROUP_KEYPOINTS, 0, -1):
        cell, look = decoder.get(_lowest_cell(left), first), decoder.get(_LOOKS)
        if cell is None or look is None:
            return
        yield cell, look
        first = cell + 1
