"""All that `glance` measures in a gallery photo, before any kit is known."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from airglance.core.files import Array
from airglance.core.photos import Pixels, to_jpeg
from airglance.features import keypoints, views
from airglance.features.backbone import Backbone
from airglance.features.frames import middle
from airglance.features.pooling import pool, unit
from airglance.features.subject import see
from airglance.schemes.glance.encoder import CLOSE_LOOKS, KEYPOINT_SIGMA

_GALLERY_SIGMA = 0.45
_KEYPOINT_SIDE_PX = 280
_KEYPOINTS = 480
_KEYPOINT_REACH = 2.0
_SMALL_SIDE_PX = 224


def describe(
    backbone: Backbone, picture: Pixels, clutter: Sequence[Pixels], view_count: int, rng: Generator
) -> dict[str, Array]:
    """Measure a photo. Its descriptors are of the whole, of the middle, and then of each view.

    A backbone that knows identities has learnt what does not matter, and looks at the whole alone.
    """
    found = keypoints.detect(
        picture, _KEYPOINT_SIDE_PX, _KEYPOINTS, _GALLERY_SIGMA, _KEYPOINT_REACH
    )
    rest = {
        # The baselines share this description. This and `plain` are theirs.
        "small": np.frombuffer(to_jpeg(picture, _SMALL_SIDE_PX, 90), np.uint8),
        "poses": found.poses,
        "camera_order": np.argsort(-found.merits(KEYPOINT_SIGMA)).astype(np.uint16),
        "sift": found.descriptors,
    }
    if backbone.knows_identities:
        return describe_vector(backbone.embed(picture)) | rest
    whole = see(backbone, picture)
    others = [middle(picture, CLOSE_LOOKS[0][0])]
    if view_count:
        item = views.without_margin(picture)
        side_px = max(backbone.height_px, backbone.width_px)
        others += [views.render(item, clutter, n, side_px, rng) for n in range(view_count)]
    sights = [whole, *(see(backbone, other) for other in others)]
    tokens = whole.look.grids[-1][::2, ::2]
    return rest | {
        "descriptors": np.stack([sight.descriptor for sight in sights]),
        "plain": np.stack([sight.look.plain for sight in sights]),
        "blocks": np.array([(len(block), weight) for block, weight in pool(whole.look, picture)]),
        "tokens": tokens.reshape(-1, tokens.shape[-1]).astype(np.float16),
    }


def describe_vector(vector: Array) -> dict[str, Array]:
    """Describe a photo of which only a feature vector is given."""
    row = unit(vector.astype(np.float32))[None]
    return {
        "descriptors": row,
        "plain": row,
        "blocks": np.array([(len(vector), 1.0)]),
        "poses": np.zeros((0, 4), np.float32),
        "camera_order": np.zeros(0, np.uint16),
        "sift": np.zeros((0, 128), np.uint8),
    }
