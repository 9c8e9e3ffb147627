"""Telling a message that was put on a radio as `encode` gave it, with no frame around it.

Any bytes can be a frame, so only a search can tell. A frame that is read as a message is out of
step with the kit's scrambling: it is noise, which `glance` hardly ever names.
"""

from airglance.core.photos import is_jpeg
from airglance.index.answers import Answer
from airglance.server.journal import Journal
from airglance.server.live import LiveIndex
from airglance.server.parcels import BARE, Piece

_LATEST = 16


def is_bare(
    live: LiveIndex,
    journal: Journal,
    device: str,
    packet: bytes,
    piece: Piece | None,
    kit: str | None,
) -> bool:
    """Judge a packet that is no frame, or whose `piece` joins no message that is under way."""
    named_as = journal.value(
        "SELECT number FROM (SELECT id, number, label FROM sightings WHERE device = ? "
        "ORDER BY id DESC LIMIT ?) WHERE label NOT NULL ORDER BY id DESC",
        *(device, _LATEST),
    )
    if named_as not in (None, BARE) or (piece and is_jpeg(piece.slice.data)):
        return False
    kits = [
        one
        for one in live.index.kit_ids()
        if kit in (None, one) and live.index.kit(one).scheme == "glance"
    ]

    if not kits:
        return False

    def surest(message: bytes) -> Answer:
        answers = (live.search(message, one, 1, 1 / len(kits)) for one in kits)
        return max(answers, key=lambda answer: answer.confidence)

    as_bare = surest(packet)
    if as_bare.label or named_as is None:
        return bool(as_bare.label)
    # This device has been sending bare messages, so a frame has to make its case.
    if not piece or piece.slice.offset or piece.slice.picture:
        return True
    return _best_score(as_bare) >= _best_score(surest(piece.slice.data))


def _best_score(answer: Answer) -> float:
    return answer.matches[0].score if answer.matches else -1.0
