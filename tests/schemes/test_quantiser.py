import numpy as np
import pytest

from airglance.schemes.glance import quantiser


def test_water_filling_matches_the_closed_form():
    # Variances 16, 4 and 1/4 under a water level of 1 take 2 + 1 + 0 bits.
    assert quantiser._water_fill(np.array([4, 16, 0.25]), 3) == pytest.approx([1, 1, 0.25])


def test_error_falls_with_every_byte_and_lies_between_shannons_bound_and_sign_bits():
    rng, size = np.random.default_rng(0), 80
    coder = quantiser.Quantiser(quantiser.design(np.full(size, 1 / size), rng))
    vectors = rng.standard_normal((30, size))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    codes = [coder.encode(vector) for vector in vectors]
    errors = []
    for count in range(49):
        decoded = np.array([coder.decode(dict(enumerate(code[:count]))) for code in codes])
        errors.append(((decoded / 2**14 - vectors) ** 2).sum(axis=1).mean())
    assert (np.diff(errors) < 0).all()
    assert 2**-2 < errors[10] < 1 - 2 / np.pi
