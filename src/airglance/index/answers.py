"""What a search gives back."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Match:
    """A label, by its best photo."""

    label: str
    path: str
    """Where the photo was read from. `Index.picture` has it even if the file is gone."""
    score: float
    photo: int
    """The photo's id, which never changes and is never used again."""


@dataclass(frozen=True)
class Answer:
    """The server's answer to one message."""

    label: str | None
    """The item, or None for "not in this gallery"."""
    confidence: float
    """The probability that `matches[0]` is right."""
    matches: tuple[Match, ...]
    """The nearest labels, best first, whether or not one is named."""
    kit: str
    """The id of the kit that the message was read under."""
