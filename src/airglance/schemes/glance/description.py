"""All that `glance` measures in a gallery photo, before any kit is known."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from airglance.core.files import Array
from airglance.core.photos import Pixels
from airglance.features import keypoints, views
from airglance.features.backbone import Backbone
from airglance.features.frames import middle
from airglance.features.pooling import pool
from airglance.features.subject import see
from airglance.schemes.glance.encoder import CLOSE_LOOKS, KEYPOINT_SIGMA

_GALLERY_SIGMA = 0.45
_KEYPOINT_SIDE_PX = 280
_KEYPOINTS = 480
_KEYPOINT_REACH = 2.0


def describe(
    backbone: Backbone, picture: Pixels, clutter: Sequence[Pixels], view_count: int, rng: Generator
) -> dict[str, Array]:
    """Measure a photo. Its descriptors are of the whole, of the middle, and then of each view."""
    whole = see(backbone, picture)
    others = [middle(picture, CLOSE_LOOKS[0][0])]
    if view_count:
        item = views.without_margin(picture)
        others += [views.render(item, clutter, n, backbone.side_px, rng) for n in range(view_count)]
    descriptors = [whole.descriptor, *(see(backbone, other).descriptor for other in others)]
    found = keypoints.detect(
        picture, _KEYPOINT_SIDE_PX, _KEYPOINTS, _GALLERY_SIGMA, _KEYPOINT_REACH
    )
    tokens = whole.look.grids[-1][::2, ::2]
    return {
        "descriptors": np.stack(descriptors),
        "blocks": np.array([(len(block), weight) for block, weight in pool(whole.look, picture)]),
        "tokens": tokens.reshape(-1, tokens.shape[-1]).astype(np.float16),
        "poses": found.poses,
        "camera_order": np.argsort(-found.merits(KEYPOINT_SIGMA)).astype(np.uint16),
        "sift": found.descriptors,
    }
