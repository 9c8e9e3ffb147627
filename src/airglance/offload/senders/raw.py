"""The offloading paper's sender: bare pixels, sent once, with failed blocks kept.

The bytes are the red plane row by row, then the green and the blue.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from airglance.core.files import Array
from airglance.core.messages import Reception
from airglance.core.photos import Pixels
from airglance.features.frames import resized
from airglance.links.contract import Cost, Link
from airglance.links.nr.uplink import Uplink
from airglance.offload.contract import PASSED, UNITS_A_NAT, Allowance, Camera, Received, Sender
from airglance.offload.senders.blocks import blocks_of

_TABLE_II = {"csi": "perfect", "harq": 1}
_TABLE_II_CODING = {"modulation": "64qam", "rate": 600 / 1024}
# A link's soft values take 32 bytes for each one sent, so a large photo goes as several messages.
_BLOCKS_AT_ONCE = 1024


class Raw(Sender):
    """A photo that does not fit its allowance is shrunk until it does."""

    name = "raw"
    restorer = "soft"

    def over(self, link: Link) -> Camera:
        """On `nr`, take the paper's table II for what the user left open."""
        if isinstance(link, Uplink):
            chosen = link.model_fields_set
            coding = {} if chosen & {"mcs", "rate"} else _TABLE_II_CODING
            link = link.changed(**{k: v for k, v in _TABLE_II.items() if k not in chosen} | coding)
        return _RawCamera(link)


class _RawCamera:
    def __init__(self, link: Link) -> None:
        self.link, self._blocks = link, blocks_of(link)

    def send(self, photo: Pixels, allowance: Allowance, rng: Generator) -> Received:
        size, length = self._blocks.room(allowance, photo.size)
        if length < 3:
            return Received.nothing(Cost())
        planes = np.ascontiguousarray(_within(photo, length // 3).transpose(2, 0, 1))
        sent, soft, cost = planes.ravel(), np.zeros((planes.size, 8), np.int8), Cost()
        for start in range(0, len(sent), step := size * _BLOCKS_AT_ONCE):
            message = sent[start : start + step].tobytes()
            delivery = self._blocks.carry(message, _after(allowance, cost), rng)
            _write(delivery.reception, soft[start:])
            cost += delivery.cost
        soft = soft.reshape(*planes.shape, 8)
        lost = float(np.mean(np.abs(soft[..., 0]) < PASSED))
        mcs = self.link.mcs if isinstance(self.link, Uplink) else None
        return Received(decided(soft), cost, lost, soft, mcs)


def decided(soft: Array) -> Pixels:
    """Return the picture of each bit's likelier value. A bit that nothing is known of is 0."""
    planes = [np.packbits(plane < 0).reshape(plane.shape[:2]) for plane in soft]
    return np.stack(planes, axis=2)


def _within(photo: Pixels, most_pixels: int) -> Pixels:
    height, width = photo.shape[:2]
    if height * width <= most_pixels:
        return photo
    columns = int(np.clip((most_pixels * width / height) ** 0.5, 1, most_pixels))
    return resized(photo, columns, min(most_pixels // columns, height))


def _after(allowance: Allowance, cost: Cost) -> Allowance:
    most, deadline_s = allowance.most_slots, allowance.deadline_s
    return replace(
        allowance,
        most_slots=most and most - cost.packets,
        deadline_s=deadline_s and deadline_s - cost.busy_s,
    )


def _write(reception: Reception, soft: Array) -> None:
    for segment in reception.segments:
        place = soft[segment.offset : segment.end].reshape(-1)
        if segment.intact:
            ones = np.unpackbits(np.frombuffer(segment.data, np.uint8))
            place[:] = np.where(ones, np.int8(-PASSED), np.int8(PASSED))
        elif segment.soft is not None:
            # Rounded away from zero, so that each keeps its sign.
            size = np.minimum(np.ceil(np.abs(segment.soft) * UNITS_A_NAT), PASSED - 1)
            place[:] = np.copysign(size, segment.soft)
