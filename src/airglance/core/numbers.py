"""Unsigned LEB128: a number in as many bytes as it needs, seven bits to each, lowest first."""

from airglance.core.errors import MessageError

_MOST_BYTES = 4


def size_of(value: int) -> int:
    """Return how many bytes a number takes."""
    return max((value.bit_length() + 6) // 7, 1)


def write(value: int) -> bytes:
    """Return a number's bytes."""
    *low, high = (value >> 7 * place & 127 for place in range(size_of(value)))
    return bytes([*(128 + digit for digit in low), high])


def read(data: bytes) -> tuple[int, bytes]:
    """Return the number that starts `data`, and what follows it."""
    for end, byte in enumerate(data[:_MOST_BYTES], 1):
        if byte < 128:
            return sum((b & 127) << 7 * place for place, b in enumerate(data[:end])), data[end:]
    raise MessageError("not an Airglance message: its header is cut or too long")
