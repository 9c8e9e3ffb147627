"""When an exchange has said enough.

Each look at a growing message gives a stranger another chance to be named, so every look is held
to a share of the false-match rate. docs/exchange.md has what the shares and bars were tuned on.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from airglance.core.errors import MessageError
from airglance.core.messages import Reception
from airglance.index.answers import Answer
from airglance.server.live import LiveIndex

EARLY_SHARE, LAST_SHARE = 0.5, 0.6
TOP = 5
"""The labels that a sighting keeps."""
_SURE = 0.7
# After so many bytes, a query is hopeless if its confidence is under this while its first label
# leads by that. A close second is what keypoints can still overturn.
_BYTES = (48, 80, 112, 176)
_CONFIDENCES = (0.12, 0.18, 0.3, 0.4)
_LEADS = (0.03, 0.03, 0.025, 0.01)


class Look(NamedTuple):
    """The answer to what has arrived, and whether more bytes would be wasted."""

    answer: Answer
    settled: bool


def look(
    live: LiveIndex, reception: Reception, kit: str | None, *, only: bool, last: bool, stops: bool
) -> Look:
    """Search an exchange's `last` look or an earlier one. Its `only` look has the whole rate.

    Nothing is given up on unless the camera `stops` when it is told to.
    """
    share = 1.0 if only else LAST_SHARE if last else EARLY_SHARE
    try:
        answer = live.search(reception, kit, TOP, share)
    except MessageError:
        if last:
            raise
        # The scheme needs the whole message.
        return Look(Answer(None, 0.0, (), kit or ""), False)
    if last or (answer.label is not None and answer.confidence >= _SURE):
        return Look(answer, True)
    return Look(replace(answer, label=None), stops and _is_hopeless(reception, answer))


def _is_hopeless(reception: Reception, answer: Answer) -> bool:
    # Bytes after a gap tell less, so only those before it count.
    size = sum(len(segment.data) for segment in reception.segments if not segment.offset)
    first, second, *_ = *(match.score for match in answer.matches), 0.0, 0.0
    unlikely = answer.confidence < np.interp(size, _BYTES, _CONFIDENCES, left=0)
    return bool(unlikely and first - second > np.interp(size, _BYTES, _LEADS))
