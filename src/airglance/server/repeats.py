"""Knowing a packet that has come before: a network's second delivery, or a replay by anyone."""

import math

from airglance.links.exchange import NUMBERS
from airglance.links.frames import COUNTERS
from airglance.server.journal import Journal
from airglance.server.networks.contract import Network, Uplink
from airglance.server.parcels import Piece

# A camera's next query may be this far ahead of the last one heard, if those between were lost.
_MOST_AHEAD = 4
# Two photos may well give the same shorter message, and a `Splitter` may start its count anew.
_TELLING_BYTES = 8


def is_repeat(
    journal: Journal,
    network: Network,
    uplink: Uplink,
    piece: Piece | None,
    *,
    joins: bool,
    now: float,
) -> bool:
    """Remember a packet, and say whether to drop it. It `joins` a parcel that is still kept."""
    identity = network.name, uplink.device, uplink.session, uplink.counter, uplink.frame
    if uplink.counter is not None:
        return not journal.is_new(identity, now)
    # What joins a parcel makes no sighting, and its camera may have missed the reply.
    if not (network.replayable and piece) or journal.is_new(identity, math.inf) or joins:
        return False
    part, wanted = piece.slice, journal.wanted(uplink.device)
    if part.picture and wanted and wanted[0] == part.number:
        return False
    if piece.plain and len(uplink.frame) <= _TELLING_BYTES and piece.whole_message:
        return False
    # The camera's count may have come round, with the same photo.
    ahead = part.number - (journal.last_number(uplink.device) or 0)
    return not 1 <= ahead % (COUNTERS if piece.plain else NUMBERS) <= _MOST_AHEAD
