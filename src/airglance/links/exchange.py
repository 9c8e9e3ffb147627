"""The packets of an exchange: slices of a query going up, and replies coming down.

docs/formats.md describes them. A camera can import this.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

from airglance.core import numbers
from airglance.core.errors import MessageError, SettingsError
from airglance.links.frames import COUNTERS

NUMBERS = 512
"""A camera counts its queries modulo this."""
MAX_PARCEL_BYTES = 1 << 14
"""The longest message or picture of an exchange."""
PICTURE_STEP_BYTES = 128
MAX_PICTURE_BYTES = MAX_PARCEL_BYTES - PICTURE_STEP_BYTES
MAX_NAME_BYTES = 100

_KIND = 1
_LISTENS, _ENDS, _PICTURE, _PLACED, _AGED = 16, 8, 4, 2, 1
# Ages past this are counted in coarser steps, so that four bytes reach back centuries.
_EXACT_AGE_S, _COARSE_STEP_S = 1 << 27, 64
KIT_PORTS = range(100, 200)
_CUT_MARK = "…"


def port_of(kit: str) -> int:
    """Return the LoRaWAN port that tells the server which kit a camera holds."""
    return KIT_PORTS[int(kit, 16) % len(KIT_PORTS)]


def check_name(name: str) -> str:
    """Refuse what cannot name a device."""
    if not (name.strip() and name.isprintable() and len(name.encode()) <= MAX_NAME_BYTES):
        raise SettingsError(
            f"a device's name is 1 to {MAX_NAME_BYTES} bytes of printable text, not {name[:40]!r}"
        )
    return name


@dataclass(frozen=True)
class Slice:
    """Some bytes of a query's message, or of its picture."""

    number: int
    offset: int
    data: bytes
    listens: bool = True
    ends: bool = False
    """Whether the camera has no bytes past these."""
    picture: bool = False
    age_s: int = 0
    """How long ago the photo was taken; 0 if just now, or not said."""

    def packed(self) -> bytes:
        """Return the frame."""
        high, low = divmod(self.number, COUNTERS)
        flags = _LISTENS * self.listens + _ENDS * self.ends + _PICTURE * self.picture
        flags += _PLACED * bool(self.offset) + _AGED * bool(self.age_s)
        beyond = max(self.age_s - _EXACT_AGE_S, 0)
        age = self.age_s - beyond + min(beyond // _COARSE_STEP_S, _EXACT_AGE_S - 1)
        fields = b"".join(numbers.write(value) for value in (self.offset, age) if value)
        return bytes([_KIND * COUNTERS + low, high << 5 | flags]) + fields + self.data

    @staticmethod
    def starts(frame: bytes) -> bool:
        """Say whether a frame is a slice, and not a whole message or a part."""
        return bool(frame) and frame[0] // COUNTERS == _KIND

    @classmethod
    def read(cls, frame: bytes) -> Self:
        """Read what `packed` gave."""
        if len(frame) < 2 or not cls.starts(frame):
            raise MessageError("not an Airglance frame: its header is cut or unknown")
        flags, data = frame[1], frame[2:]
        offset, data = numbers.read(data) if flags & _PLACED else (0, data)
        age_s, data = numbers.read(data) if flags & _AGED else (0, data)
        age_s += max(age_s - _EXACT_AGE_S, 0) * (_COARSE_STEP_S - 1)
        number = (flags >> 5) * COUNTERS + frame[0] % COUNTERS
        listens, ends, picture = (bool(flags & bit) for bit in (_LISTENS, _ENDS, _PICTURE))
        return cls(number, offset, data, listens, ends, picture, age_s)


class Verb(IntEnum):
    """What a reply says."""

    MORE = 0
    NAMED = 1
    NAMED_IN_PART = 2
    NO_MATCH = 3
    MORE_PICTURE = 4
    HAS_PICTURE = 5
    NOTHING = 6
    """It is about no query, and may only ask for a picture."""


_ANSWERS = (Verb.NAMED, Verb.NAMED_IN_PART, Verb.NO_MATCH)


@dataclass(frozen=True)
class Reply:
    """The server's word on one query."""

    verb: Verb
    number: int
    label: str | None = None
    """A label that did not fit ends in an ellipsis."""
    confidence: float = 0.0
    gap: range = range(0)
    """With a request for more: bytes that were lost. If there are none, the camera goes on."""
    wanted: tuple[int, int] | None = None
    """The number of a query whose picture is asked for, and the most bytes to spend on it."""

    @property
    def answers(self) -> bool:
        """Whether it ends the exchange with an answer."""
        return self.verb in _ANSWERS

    def packed(self, most_bytes: int) -> bytes:
        """Return the packet. Only a label is cut to fit; all else takes 8 bytes at most."""
        body = b""
        if self.wanted:
            body += (self.wanted[1] // PICTURE_STEP_BYTES * NUMBERS + self.wanted[0]).to_bytes(2)
        if self.gap:
            body += numbers.write(self.gap.start) + numbers.write(min(len(self.gap), NUMBERS))
        if self.answers:
            body += bytes([round(255 * self.confidence)])
        whole = (self.label or "").encode()
        label = whole[: max(most_bytes - 2 - len(body), 0)].decode(errors="ignore").encode()
        verb = self.verb if label == whole else Verb.NAMED_IN_PART
        head = (2 * verb + bool(self.wanted)) * NUMBERS + self.number
        return head.to_bytes(2) + body + label

    @classmethod
    def read(cls, packet: bytes) -> Self:
        """Read what `packed` gave."""
        try:
            code, number = divmod(packet[0] << 8 | packet[1], NUMBERS)
            verb, body, wanted = Verb(code // 2), packet[2:], None
            if code % 2:
                steps, asked = divmod(body[0] << 8 | body[1], NUMBERS)
                wanted, body = (asked, steps * PICTURE_STEP_BYTES), body[2:]
            if verb not in _ANSWERS:
                start, body = numbers.read(body) if body else (0, b"\0")
                return cls(
                    verb, number, gap=range(start, start + numbers.read(body)[0]), wanted=wanted
                )
            label = body[1:].decode() + _CUT_MARK * (verb is Verb.NAMED_IN_PART)
            label_or_none = None if verb is Verb.NO_MATCH else label
            return cls(verb, number, label_or_none, body[0] / 255, wanted=wanted)
        except (IndexError, ValueError):
            raise MessageError("not an Airglance reply") from None
