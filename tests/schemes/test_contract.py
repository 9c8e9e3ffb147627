"""A scheme from outside the package runs through the same index, kit and camera."""

import numpy as np
import pytest
from support import poster, posters

from airglance import Camera, Index
from airglance.core.errors import MessageError, SettingsError
from airglance.schemes import registry
from airglance.schemes.contract import Ranking, Record


class MeanColour:
    """The scheme, its encoder and its matcher in one."""

    progressive, sizes, options, backbone = False, (3,), "", b""

    def __init__(self, *_):
        pass

    def encode(self, picture, max_bytes, *, framed):
        return bytes(picture.mean(axis=(0, 1)).astype(np.uint8))

    def describe(self, picture, others, rng):
        return {"colour": picture.mean(axis=(0, 1))}

    def fit(self, descriptions, labels, count, rng):
        return {}

    def matcher(self, model):
        return self

    def enrol(self, description):
        return Record(description["colour"], {})

    def probe(self, description, max_bytes):
        return bytes(description["colour"].astype(np.uint8))

    def searcher(self, gallery):
        return Nearest(gallery.vectors)


class Nearest:
    def __init__(self, colours):
        self.colours = colours

    def rank(self, reception, count, hidden=None):
        colour = list(reception.by_offset().values())
        if len(colour) != 3:
            raise MessageError("cut")
        distances = np.linalg.norm(self.colours - colour, axis=1)
        rows = [row for row in np.argsort(distances) if row != hidden][:count]
        return Ranking(np.array(rows), -distances[rows], 5 - distances[rows[0]], 3)


def test_an_outside_scheme_needs_only_to_be_registered(tmp_path):
    registry.register("mean-colour", MeanColour, MeanColour)
    index = Index.build(posters(tmp_path / "photos", range(5)), tmp_path / "i", "mean-colour")
    index.add(poster(9), "late")
    index.export_kit(tmp_path / "kit")
    message = Camera.load(tmp_path / "kit").encode(poster(9))
    assert index.search(message).label == "late"
    with pytest.raises(MessageError):
        index.search(message[:2])


def test_a_name_cannot_be_taken_twice():
    with pytest.raises(SettingsError, match="taken"):
        registry.register("glance", MeanColour, MeanColour)
