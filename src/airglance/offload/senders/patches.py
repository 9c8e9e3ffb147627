"""The default sender: AV1 patches, as many and as fine as the airtime carries."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from pydantic import Field

from airglance.core.errors import SettingsError
from airglance.core.messages import MAX_MESSAGE_BYTES
from airglance.core.photos import Pixels
from airglance.links.contract import Link
from airglance.links.nr.uplink import Uplink
from airglance.links.radios.radio import PacketRadio
from airglance.offload.contract import Allowance, Camera, Received, Sender, Stopwatch
from airglance.offload.senders import cells
from airglance.offload.senders.blocks import blocks_of, or_any
from airglance.offload.senders.cutting import Detail
from airglance.offload.senders.fitting import scaled_for
from airglance.offload.senders.pacing import Pacer

_HARQ = 8
# From this loss of blocks on, a backdrop gets this share of the bytes, or at least so many.
_BACKDROP_LOSS, _BACKDROP_SHARE, _BACKDROP_BYTES = 0.01, 0.05, 200
# The least and the most of the mean airtime that a photo gets for its detail.
_SHARES = 0.4, 2.5
# With no allowance: on nr a quarter of what raw pixels take, within bounds; elsewhere, packets.
_PIXELS_A_SLOT, _SLOTS, _PACKETS = 224 * 224 / 10, (4, 250), 20


class Patches(Sender):
    """Each patch lies in blocks of its own, so a lost block costs one patch."""

    name = "patches"
    speed: int = Field(6, ge=0, le=10)
    """Of the AV1 encoder."""

    def over(self, link: Link) -> Camera:
        """On `nr`, allow more transmissions of a block, unless the user set `harq`."""
        if isinstance(link, Uplink) and "harq" not in link.model_fields_set:
            link = link.changed(harq=_HARQ)
        return _PatchCamera(link, self.speed)


class _Room(NamedTuple):
    link: Link
    """With its MCS chosen."""
    block: int
    length: int
    loss: float


class _PatchCamera:
    def __init__(self, link: Link, speed: int) -> None:
        self.link, self._speed = link, speed
        self._pacer = Pacer(link) if isinstance(link, Uplink) else None
        self._needs, self._photos = np.zeros(1), 0

    def send(self, photo: Pixels, allowance: Allowance, rng: Generator) -> Received:
        with (encoding := Stopwatch()).running():
            detail = Detail(photo)
        slots = allowance.slots or self._usual(photo, allowance)
        allowance = replace(allowance, slots=slots)
        if allowance.later_photos:
            allowance = replace(allowance, slots=slots * self._share(detail, allowance))
        wanted = max(int(detail.needs[0]), 2 * cells.LEAST_BYTES)
        link, _, length, _ = room = self._room(allowance, wanted)
        mcs = link.mcs if isinstance(link, Uplink) else None
        if length < cells.LEAST_BYTES:
            raise SettingsError(
                f"a picture needs {cells.LEAST_BYTES} bytes, and only {length} go over "
                f"{link.name} in the time allowed: allow more slots, or a later deadline"
            )
        sizes, backdrop = _sizes(room)
        useful = length - cells.OVERHEAD_BYTES // 2 * len(sizes)
        with encoding.running():
            picture, detail = scaled_for(photo, detail, useful)
            message = cells.write(picture, detail, sizes, self._speed, backdrop=backdrop)
        delivery = blocks_of(link).carry(message, allowance, rng)
        with (decoding := Stopwatch()).running():
            arrived = cells.read(delivery.reception)
        cost = delivery.cost
        received = Received(arrived[0], cost, arrived[1]) if arrived else Received.nothing(cost)
        return replace(received, mcs=mcs, encode_s=encoding.seconds, decode_s=decoding.seconds)

    def _room(self, allowance: Allowance, most_bytes: int) -> _Room:
        link = self.link
        loss = link.mean_loss if isinstance(link, PacketRadio) else 0
        if self._pacer:
            limits = allowance.slots, allowance.most_slots, allowance.deadline_s
            link, blocks, loss = self._pacer.pace(*map(or_any, limits))
            allowance = replace(allowance, slots=blocks)
        block, length = blocks_of(link).room(allowance, most_bytes)
        if isinstance(link, Uplink) and link.channel != "awgn":
            # Fades too rare for the pacer's trials cost blocks that have no time for a repeat.
            spare = link.slots_in(or_any(allowance.deadline_s)) - length / block
            loss = max(loss, _BACKDROP_LOSS) if spare < link.harq_gap_slots else loss
        return _Room(link, block, length, loss)

    def _share(self, detail: Detail, allowance: Allowance) -> float:
        """Return how many times the mean airtime would make this photo as sharp as the others.

        Later photos are taken to be like those so far.
        """
        self._needs, self._photos = self._needs + detail.needs, self._photos + 1
        usual, length = self._needs / self._photos, self._room(allowance, MAX_MESSAGE_BYTES).length
        ratio = np.interp(length, usual[::-1], (detail.needs / usual)[::-1]).clip(*_SHARES)
        return float(ratio * (1 + allowance.later_photos) / (ratio + allowance.later_photos))

    def _usual(self, photo: Pixels, allowance: Allowance) -> float:
        if allowance.deadline_s:
            return or_any(None)
        if not self._pacer:
            return _PACKETS
        return min(max(photo.size / 3 / _PIXELS_A_SLOT, _SLOTS[0]), _SLOTS[1])


def _sizes(room: _Room) -> tuple[list[int], bool]:
    """Share the blocks among cells, and say whether the first is a backdrop."""
    _, block, length, loss = room
    count = max(round(length / block) // cells.grouping(block, loss)[0], 1)
    starts = [block * (-(-length // block) * n // count) for n in range(count)]
    first, *rest = sizes = [end - start for start, end in pairwise([*starts, length])]
    own = max(int(_BACKDROP_SHARE * length), _BACKDROP_BYTES)
    if loss < _BACKDROP_LOSS or not rest:
        return sizes, False
    return ([own, first - own, *rest], True) if first >= 2 * own else (sizes, len(rest) > 2)
