"""Messages of bytes, what arrives of them, and the scrambling that ties a message to its kit."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple, Self

from airglance.core.errors import MessageError

if TYPE_CHECKING:
    from airglance.core.files import Array

DEFAULT_BYTES = 50
MAX_MESSAGE_BYTES = 1 << 26
MAX_QUERY_BYTES = 1 << 16
"""A message that asks about a photo. Only pictures are longer."""


class Budget(NamedTuple):
    """How long a message may be, in either form. 0 means that none fits."""

    bytes: int
    symbols: int = 0


@dataclass(frozen=True)
class Segment:
    """Bytes that arrived, and where in the message they start."""

    offset: int
    data: bytes
    intact: bool = True
    """False where a CRC failed: the bytes are then the receiver's best guess."""
    soft: "Array | None" = field(default=None, compare=False, repr=False)
    """Each bit's log odds of being 0, highest bit of a byte first, where the link has them."""

    @property
    def end(self) -> int:
        """The offset just past the last byte."""
        return self.offset + len(self.data)


@dataclass(frozen=True)
class Reception:
    """What arrived of one message: segments in any order, with gaps and repeats."""

    segments: tuple[Segment, ...]
    length: int | None = None
    """The whole message's length, where the receiver knows it."""
    unfinished: bool = False
    """Whether more is known to follow the last segment, though not how much."""

    def __post_init__(self) -> None:
        if any(s.offset < 0 or s.end > MAX_MESSAGE_BYTES for s in self.segments):
            raise MessageError(f"a message lies between bytes 0 and {MAX_MESSAGE_BYTES}")

    @classmethod
    def of(cls, message: "bytes | bytearray | memoryview | Self") -> Self:
        """Take plain bytes as a message that arrived from its start."""
        return message if isinstance(message, cls) else cls((Segment(0, as_bytes(message)),))

    @property
    def intact_bytes(self) -> int:
        """How many of the message's bytes arrived intact."""
        count = reached = 0
        for start, end in sorted((s.offset, s.end) for s in self.segments if s.intact):
            count += max(end - max(start, reached), 0)
            reached = max(reached, end)
        return count

    @property
    def complete(self) -> bool:
        """Whether the whole message is known to have arrived intact."""
        return self.intact_bytes == self.length

    def best_guess(self) -> bytes:
        """Return the message with damaged segments as they came, and zeros in its gaps."""
        guess = bytearray(self.length or max((s.end for s in self.segments), default=0))
        for segment in sorted(self.segments, key=lambda segment: segment.intact):
            guess[segment.offset : segment.end] = segment.data
        return bytes(guess)

    def whole(self) -> bytes:
        """Return the message, for a scheme that is not progressive. Refuse one with a gap."""
        guess = self.best_guess()
        if self.intact_bytes < len(guess) or (self.length is None and self.unfinished):
            raise MessageError("part of the message is missing, and its scheme needs all of it")
        return guess

    def by_offset(self) -> dict[int, int]:
        """Return each byte that arrived intact, by its place in the message."""
        arrived: dict[int, int] = {}
        for segment in self.segments:
            for offset, byte in enumerate(segment.data if segment.intact else b"", segment.offset):
                if arrived.setdefault(offset, byte) != byte:
                    raise MessageError(f"two segments disagree on byte {offset}")
        return arrived

    def unscrambled(self, key: bytes) -> "Reception":
        """Undo `scramble` on the intact segments of a query, and drop the others."""
        if any(segment.end > MAX_QUERY_BYTES for segment in self.segments):
            raise MessageError(f"a message to search is {MAX_QUERY_BYTES} bytes at most")
        intact = (s for s in self.segments if s.intact)
        plain = tuple(Segment(s.offset, scramble(s.data, key, s.offset)) for s in intact)
        return replace(self, segments=plain)


def as_bytes(message: object) -> bytes:
    """Refuse what is no message of bytes."""
    if not isinstance(message, bytes | bytearray | memoryview):
        raise MessageError(
            f"a message is bytes, not {type(message).__name__}: "
            "encode a photo with Camera.encode, or read hex with bytes.fromhex; "
            "symbols are searched as a complex NumPy array, or as a delivery's reception"
        )
    if len(message) > MAX_MESSAGE_BYTES:
        raise MessageError(f"a message is {MAX_MESSAGE_BYTES} bytes at most, not {len(message)}")
    return bytes(message)


def scramble(data: bytes, key: bytes, offset: int = 0) -> bytes:
    """XOR with the SHAKE-128 stream of `key`, from `offset` on. This is not encryption."""
    stream = hashlib.shake_128(key).digest(offset + len(data))[offset:]
    return (int.from_bytes(data) ^ int.from_bytes(stream)).to_bytes(len(data))
