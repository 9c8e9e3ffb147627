"""Messages as they arrive, and the scrambling that ties a message to its kit."""

import hashlib
from dataclasses import dataclass
from typing import Self

from airglance.core.errors import MessageError

DEFAULT_BYTES = 50
MAX_MESSAGE_BYTES = 1 << 16


@dataclass(frozen=True)
class Segment:
    """Bytes that arrived, and where in the message they start."""

    offset: int
    data: bytes

    @property
    def end(self) -> int:
        """The offset just past the last byte."""
        return self.offset + len(self.data)


@dataclass(frozen=True)
class Reception:
    """What arrived of one message: segments in any order, with gaps and repeats."""

    segments: tuple[Segment, ...]

    def __post_init__(self) -> None:
        if any(s.offset < 0 or s.end > MAX_MESSAGE_BYTES for s in self.segments):
            raise MessageError(f"a message lies between bytes 0 and {MAX_MESSAGE_BYTES}")

    @classmethod
    def of(cls, message: "bytes | bytearray | memoryview | Self") -> Self:
        """Take plain bytes as a message that arrived from its start."""
        if isinstance(message, cls):
            return message
        if not isinstance(message, bytes | bytearray | memoryview):
            raise MessageError(
                f"a message is bytes, not {type(message).__name__}: "
                "encode a photo with Camera.encode, or read hex with bytes.fromhex"
            )
        return cls((Segment(0, bytes(message)),))

    def by_offset(self) -> dict[int, int]:
        """Return each byte that arrived, by its place in the message."""
        arrived: dict[int, int] = {}
        for segment in self.segments:
            for offset, byte in enumerate(segment.data, segment.offset):
                if arrived.setdefault(offset, byte) != byte:
                    raise MessageError(f"two segments disagree on byte {offset}")
        return arrived

    def unscrambled(self, key: bytes) -> "Reception":
        """Undo `scramble` on every segment."""
        return Reception(
            tuple(Segment(s.offset, scramble(s.data, key, s.offset)) for s in self.segments)
        )


def scramble(data: bytes, key: bytes, offset: int = 0) -> bytes:
    """XOR with the SHAKE-128 stream of `key`, from `offset` on. This is not encryption."""
    stream = hashlib.shake_128(key).digest(offset + len(data))[offset:]
    return (int.from_bytes(data) ^ int.from_bytes(stream)).to_bytes(len(data))
