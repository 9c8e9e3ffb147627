"""A frame over UDP, with what a network would say of it: whose it is, and of which kit.

docs/formats.md describes it. A camera can import this.
"""

import hashlib
import hmac
from typing import NamedTuple, Self

from airglance.core.errors import MessageError

SEAL_BYTES = 8
_SEALED = 128
_KIT_BYTES = 4


def key_of(token: str) -> bytes:
    """Return what the server keeps of a token. It also seals datagrams."""
    return hashlib.sha256(token.encode(errors="replace")).digest()


def seal(data: bytes, key: bytes | None) -> bytes:
    """Return the proof that `data` comes from a holder of the key; nothing if there is none."""
    return hmac.digest(key, data, "sha256")[:SEAL_BYTES] if key else b""


def opened(packet: bytes, key: bytes | None, after: bytes = b"") -> bytes | None:
    """Return a packet without its seal, or None if that is wrong. A reply's covers its request."""
    data = packet[:-SEAL_BYTES] if key else packet
    return data if hmac.compare_digest(packet[len(data) :], seal(after + data, key)) else None


class Datagram(NamedTuple):
    """What a camera sends."""

    device: str
    kit: str | None
    frame: bytes
    sealed: bool = False

    def packed(self, key: bytes | None) -> bytes:
        """Return the datagram, sealed if there is a key."""
        name, kit = self.device.encode(), bytes.fromhex(self.kit or "00" * _KIT_BYTES)
        data = bytes([_SEALED * bool(key) + len(name)]) + name + kit + self.frame
        return data + seal(data, key)

    @classmethod
    def read(cls, packet: bytes) -> Self:
        """Read what `packed` gave, without checking its seal."""
        sealed, length = divmod(packet[0] if packet else 0, _SEALED)
        start, end = 1 + length + _KIT_BYTES, len(packet) - SEAL_BYTES * sealed
        if not length or end < start:
            raise MessageError("not an Airglance datagram")
        name, kit = packet[1 : 1 + length].decode(errors="replace"), packet[1 + length : start]
        return cls(name, kit.hex() if any(kit) else None, packet[start:end], bool(sealed))
