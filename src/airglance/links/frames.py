"""The frame format, version 1, which fits a message to packets. docs/formats.md describes it.

A camera can import this: it needs none of the server's libraries.
"""

import hashlib
import secrets
import time
from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from airglance.core import numbers
from airglance.core.errors import MessageError
from airglance.core.messages import MAX_MESSAGE_BYTES, Reception, Segment, as_bytes

COUNTERS = 64
_WHOLE, _PART, _LAST = 0, 2, 3
_DIGEST_BYTES = 2
_FIXED_BYTES = 1 + _DIGEST_BYTES
# A sender's latest messages are remembered: too few for its counter to come round among them.
REMEMBERED = 16


def frame_sizes(length: int, packet_bytes: int) -> list[int]:
    """Return the size of each frame of a message of `length` bytes."""
    if not 0 <= length <= MAX_MESSAGE_BYTES:
        raise MessageError(f"a message is 0 to {MAX_MESSAGE_BYTES} bytes, not {length}")
    if length < packet_bytes:
        return [length + 1] if length else []
    step, count = layout(length, packet_bytes)
    sizes = [_FIXED_BYTES + numbers.size_of(index) + step for index in range(count)]
    sizes[-1] += numbers.size_of(step) + length - count * step
    return sizes


def room(max_bytes: int, packet_bytes: int) -> int:
    """Return the longest message whose frames come to `max_bytes` at most."""

    def framed(length: int) -> int:
        try:
            return sum(frame_sizes(length, packet_bytes))
        except MessageError:
            return max_bytes + 1

    return bisect_right(range(min(max_bytes, MAX_MESSAGE_BYTES) + 1), max_bytes, key=framed) - 1


class Splitter:
    """The sender's side. Its counter starts at random, so it needs no memory across a reboot."""

    def __init__(self, packet_bytes: int, counter: int | None = None) -> None:
        self.packet_bytes = packet_bytes
        self.counter = secrets.randbelow(COUNTERS) if counter is None else counter

    def split(self, message: bytes) -> list[bytes]:
        """Return the message's frames, none over `packet_bytes`. An empty message has none."""
        message, counter = as_bytes(message), self.counter % COUNTERS
        self.counter = (counter + 1) % COUNTERS
        if len(message) < self.packet_bytes:
            return [bytes([_WHOLE * COUNTERS + counter]) + message] if message else []
        step, count = layout(len(message), self.packet_bytes)
        part, last = (bytes([k * COUNTERS + counter]) + _digest(message) for k in (_PART, _LAST))
        heads = [part + numbers.write(index) for index in range(count - 1)]
        heads.append(last + numbers.write(count - 1) + numbers.write(step))
        return [head + message[i * step : (i + 1) * step] for i, head in enumerate(heads)]


class Frame(NamedTuple):
    """A whole message, or a part of one."""

    tag: bytes
    """The counter, and for a part the digest."""
    number: int
    step: int
    last: bool
    data: bytes

    def is_of(self, message: bytes) -> bool:
        """Say whether a whole message has the digest that the frame carries, if it carries one."""
        return _digest(message).startswith(self.tag[1:])


@dataclass(eq=False)
class Assembly:
    """One message, as far as it has arrived. Later frames add to the same object."""

    _tag: bytes
    _step: int
    _heard_s: float
    _parts: dict[int, bytes] = field(default_factory=dict)
    _count: int | None = None
    _highest: int = 0

    @property
    def complete(self) -> bool:
        """Whether every part is here. The digest has then been checked."""
        return len(self._parts) == self._count

    @property
    def missing(self) -> list[int]:
        """The numbers, from 0, of the parts known to be missing.

        Until the last part comes, the one after the highest so far stands for all the rest.
        """
        return [i for i in range(self._count or self._highest + 2) if i not in self._parts]

    @property
    def reception(self) -> Reception:
        """What is here, ready to be searched."""
        segments = tuple(Segment(i * self._step, data) for i, data in sorted(self._parts.items()))
        return Reception(segments, segments[-1].end if self._count else None, not self._count)

    def _admits(self, frame: Frame) -> bool:
        """Say whether all that is known of this message agrees with the frame."""
        if (frame.tag, frame.step) != (self._tag, self._step):
            return False
        if frame.number in self._parts:
            last = frame.number + 1 == self._count
            return (frame.data, frame.last) == (self._parts[frame.number], last)
        if self._count is None:
            fits = not frame.last or frame.number > self._highest
        else:
            fits = not frame.last and frame.number < self._count
        if fits and len(self._parts) + 1 == (frame.number + 1 if frame.last else self._count):
            parts = self._parts | {frame.number: frame.data}
            return frame.is_of(b"".join(parts[i] for i in range(len(parts))))
        return fits

    def _take(self, frame: Frame) -> None:
        self._parts[frame.number] = frame.data
        self._highest = max(self._highest, frame.number)
        if frame.last:
            self._count = frame.number + 1


class Joiner:
    """The receiver's side, for any number of senders. It forgets a message after `patience_s`."""

    def __init__(self, patience_s: float = 3600) -> None:
        self._patience_s = patience_s
        self._senders: OrderedDict[Hashable, list[Assembly]] = OrderedDict()

    def receive(
        self, frame: bytes, sender: Hashable = None, at_s: float | None = None
    ) -> Assembly | None:
        """Return the message that the frame adds to; None for a repeat or an empty packet.

        `sender` names the device, with its session where the network has one. `at_s` is the time
        on any clock that never runs backwards.
        """
        if not as_bytes(frame):
            return None
        read, now_s = read_frame(bytes(frame)), time.monotonic() if at_s is None else at_s
        recent = self._recent(sender, now_s - self._patience_s)
        assembly = next((known for known in reversed(recent) if known._admits(read)), None)
        if assembly is None:
            assembly = Assembly(read.tag, read.step, now_s)
            recent.append(assembly)
        self._senders[sender] = recent[-REMEMBERED:]
        if read.number in assembly._parts:
            return None
        assembly._heard_s = now_s
        assembly._take(read)
        return assembly

    def _recent(self, sender: Hashable, since_s: float) -> list[Assembly]:
        """Take out the sender's live messages, and drop the senders that have fallen silent."""
        recent = [known for known in self._senders.pop(sender, []) if known._heard_s >= since_s]
        while self._senders:
            if any(known._heard_s >= since_s for known in next(iter(self._senders.values()))):
                break
            self._senders.popitem(last=False)
        return recent


def layout(length: int, packet_bytes: int) -> tuple[int, int]:
    """Return the bytes of message in each part, and the number of parts. The last may be empty."""
    for step in range(packet_bytes - _FIXED_BYTES - 1, 0, -1):
        count = -(-length // step)
        spare = packet_bytes - _FIXED_BYTES - step
        count += numbers.size_of(count - 1) + numbers.size_of(step) + length - count * step > spare
        closing = numbers.size_of(count - 1) + numbers.size_of(step)
        if numbers.size_of(count - 1) <= spare and closing <= spare + step:
            return step, count
    raise MessageError(
        f"{length} bytes cannot be split into packets of {packet_bytes}: "
        f"send {max(packet_bytes - 1, 0)} at most"
    )


def _digest(message: bytes) -> bytes:
    return hashlib.sha256(message).digest()[:_DIGEST_BYTES]


def read_frame(frame: bytes) -> Frame:
    """Read a packet that is not empty."""
    kind, counter = divmod(frame[0], COUNTERS)
    if kind == _WHOLE:
        return Frame(frame[:1], 0, len(frame), True, frame[1:])
    if kind not in (_PART, _LAST):
        raise MessageError("not an Airglance frame, or one that needs a newer Airglance")
    number, data = numbers.read(frame[_FIXED_BYTES:])
    step, data = numbers.read(data) if kind == _LAST else (len(data), data)
    if not step or len(data) > step or (kind == _LAST and not number):
        raise MessageError("not an Airglance frame: its sizes disagree")
    if number * step + len(data) > MAX_MESSAGE_BYTES:
        raise MessageError(f"a frame lies past the limit of {MAX_MESSAGE_BYTES} bytes")
    return Frame(bytes([counter]) + frame[1:_FIXED_BYTES], number, step, kind == _LAST, data)
