"""A measured link, replayed from a log of its throughput and loss."""

from functools import cached_property
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from airglance.links.radios.pipe import Pipe
from airglance.links.radios.radio import PacketRadio
from airglance.links.radios.trace import Trace, read_trace


class Log(PacketRadio):
    """The log starts again when it ends. A packet waits out any stretch of no throughput."""

    name = "log"
    file: Path
    start_s: float = Field(0, ge=0)
    """How far into the log a connection starts."""
    payload_bytes: int = Field(1200, ge=2, le=65_535)

    @model_validator(mode="after")
    def _is_readable(self) -> Self:
        _ = self._trace
        return self

    @cached_property
    def _trace(self) -> Trace:
        return read_trace(self.file.expanduser())

    @property
    def payload_limit(self) -> int:
        """The most bytes of a packet."""
        return self.payload_bytes

    def airtime_s(self, payload_bytes: int, at_s: float = 0) -> float:
        """Return how long the logged link took to move this much, from `at_s` on."""
        return self._trace.time_for(8 * payload_bytes, self.start_s + at_s)

    def messages_a_day(self, message_bytes: int) -> int:
        """Return how many messages of this length go at the log's mean throughput."""
        limits = self.model_dump(exclude={"file", "start_s"})
        return Pipe(**limits, bit_per_s=self._trace.mean_bit_per_s).messages_a_day(message_bytes)

    @property
    def mean_loss(self) -> float:
        """The share of packets that are lost in the long run."""
        return 1 - (1 - self.loss) * (1 - self._trace.mean_loss)

    def loss_at(self, at_s: float) -> float:
        """Return the chance of losing a packet to the log's loss, or to `loss` on top of it."""
        return 1 - (1 - self.loss) * (1 - self._trace.loss_at(self.start_s + at_s))
