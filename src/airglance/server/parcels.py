"""Putting messages and pictures together from frames of any kind, in the journal."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from airglance.core import numbers
from airglance.core.database import Database
from airglance.core.errors import MessageError
from airglance.core.messages import Reception, Segment
from airglance.core.photos import is_jpeg
from airglance.links import frames
from airglance.links.duty import DAY_S
from airglance.links.exchange import MAX_PARCEL_BYTES, Slice

# A whole message is known by six bits and its bytes alone. Parts can be a day apart on a radio
# that has a daily budget.
_WHOLE_PATIENCE_S, _PATIENCE_S = 3600, 2 * DAY_S

BARE = -1
"""The number of a message that came with no frame."""


class Piece(NamedTuple):
    """A frame of any kind, as a slice."""

    slice: Slice
    tag: bytes
    """The same in all the frames of a message."""
    plain: frames.Frame | None
    """What it was, if it came from a `Splitter`."""

    @classmethod
    def read(cls, frame: bytes) -> "Piece":
        """Read a packet that is not empty."""
        if Slice.starts(frame):
            part, plain = Slice.read(frame), None
            tag = b"%c%d" % (b"mp"[part.picture], part.number)
        else:
            plain = frames.read_frame(frame)
            part = Slice(plain.tag[0], plain.number * plain.step, plain.data, ends=plain.last)
            tag = b"f" + plain.tag + numbers.write(plain.step)
        if part.offset + len(part.data) > MAX_PARCEL_BYTES:
            raise MessageError(
                f"a message or picture in frames is {MAX_PARCEL_BYTES} bytes at most"
            )
        if not (part.data or part.offset or (part.picture and part.ends)):
            raise MessageError("not an Airglance frame: it holds no message")
        if part.picture and not part.offset and len(part.data) > 2 and not is_jpeg(part.data):
            raise MessageError("a photo in frames is a JPEG")
        return cls(part, tag, plain)

    @classmethod
    def bare(cls, message: bytes, counter: int | None) -> "Piece":
        """Take a packet as a whole message, which only its network's counter tells from others."""
        return cls(Slice(BARE, 0, message, listens=False, ends=True), b"b%a" % counter, None)

    @property
    def whole_message(self) -> bytes | None:
        """The message, if this one frame holds all of it."""
        part = self.slice
        whole = part.ends and not (part.offset or part.picture or is_jpeg(part.data))
        return part.data if whole else None


@dataclass
class Parcel:
    """One message or picture, as far as it has arrived: a row of `parcels`."""

    device: str
    session: str
    tag: bytes
    heard_at: float
    sighting: int | None = None
    asked_for: bool = False
    """Whether it is the picture of an earlier query."""
    length: int | None = None
    data: bytes = b""
    held: bytes = b""
    """For each byte, 1 if it is here."""
    id: int | None = None

    @property
    def complete(self) -> bool:
        """Whether every byte is here."""
        return self.length is not None and 0 not in self.held

    def admits(self, piece: Piece, now: float) -> bool:
        """Say whether all that is known of this parcel agrees with the piece."""
        part = piece.slice
        place = slice(part.offset, end := part.offset + len(part.data))
        if self.length is not None and (end > self.length or (part.ends and end < self.length)):
            return False
        if part.ends and end < len(self.data):
            return False
        overlap = zip(self.held[place], self.data[place], part.data, strict=False)
        if any(held and known != byte for held, known, byte in overlap):
            return False
        if piece.plain:
            whole = not piece.plain.number and part.ends
            if now - self.heard_at > (_WHOLE_PATIENCE_S if whole else _PATIENCE_S):
                return False
            joined = Parcel(**vars(self))
            joined.take(part)
            return not joined.complete or piece.plain.is_of(joined.data)
        # A camera that missed the reply sends the same bytes again, however long it was cut off.
        return 1 in self.held[place] or now - self.heard_at <= _PATIENCE_S

    def take(self, part: Slice) -> bool:
        """Add a slice, and say whether it told anything new."""
        before, start, end = (self.held, self.length), part.offset, part.offset + len(part.data)
        self.data = self.data[:start].ljust(start, b"\0") + part.data + self.data[end:]
        self.held = self.held[:start].ljust(start, b"\0") + b"\1" * len(part.data) + self.held[end:]
        if part.ends:
            self.length = end
        return before != (self.held, self.length)


def parcel_for(journal: Database, device: str, session: str, piece: Piece, now: float) -> Parcel:
    """Return the parcel that a piece belongs to, among the device's latest, or else a new one."""
    sql = "SELECT * FROM parcels WHERE device = ? AND session = ? AND tag = ? ORDER BY id DESC"
    for parcel in journal.records(Parcel, sql, device, session, piece.tag):
        if parcel.admits(piece, now):
            return parcel
    return Parcel(device, session, piece.tag, now)


def keep(journal: Database, parcel: Parcel) -> None:
    """Save a parcel. A new one pushes out the device's oldest."""
    if parcel.id is None:
        # Pictures, whose tags start with "p", are counted apart: many queries may overtake one.
        journal.run(
            "DELETE FROM parcels WHERE id IN (SELECT id FROM parcels WHERE device = ?1 "
            "AND (tag >= x'70') = (?2 >= x'70') ORDER BY id DESC LIMIT -1 OFFSET ?3)",
            *(parcel.device, parcel.tag, frames.REMEMBERED - 1),
        )
    journal.save("parcels", parcel)


def gaps(held: bytes) -> list[range]:
    """Return the runs of bytes that are known to be missing."""
    return [range(*run.span()) for run in re.finditer(b"\0+", held)]


def reception_of(data: bytes, held: bytes, *, ended: bool) -> Reception:
    """Return what is here, ready to be searched."""
    runs = (run.span() for run in re.finditer(b"\1+", held))
    segments = tuple(Segment(start, data[start:end]) for start, end in runs)
    return Reception(segments, len(data) if ended else None, not ended)
