"""Coding and modulation against a slow, literal reading of TS 38.212 and TS 38.211."""

from math import ceil, floor

import numpy as np
import pytest
from scipy.special import logsumexp

from airglance.links.nr import crc, gold, ldpc
from airglance.links.nr.decoder import CERTAIN, UNITS_A_NAT, decode
from airglance.links.nr.mcs import Mcs
from airglance.links.nr.modulation import demodulate, modulate
from airglance.links.nr.transport import BlockReceiver, Transport


def bits_of(data):
    return np.unpackbits(np.frombuffer(data, np.uint8))


def literally(data, mcs, symbols, layers, version):
    """Sections 6.2.1 to 6.2.6, bit by bit. The codewords' own checks are tested below."""
    a, rate, q = 8 * len(data), mcs.rate, mcs.order
    b = crc.attach("24A" if a > 3824 else "16", data)
    graph = 2 if a <= 292 or (a <= 3824 and rate <= 0.67) or rate <= 0.25 else 1
    k_cb = 8448 if graph == 1 else 3840
    c = 1 if 8 * len(b) <= k_cb else ceil(8 * len(b) / (k_cb - 24))
    g, coded = symbols * q, []
    for r in range(c):
        piece = b[r * len(b) // c : (r + 1) * len(b) // c]
        block = bits_of(crc.attach("24B", piece) if c > 1 else piece)
        code = ldpc.code_for(graph, len(block), 8 * len(b))
        z = code.lifting
        k, n = (22 * z, 66 * z) if graph == 1 else (10 * z, 50 * z)
        word = ldpc.encode(code, block[None], n + 2 * z)[0].tolist()
        d = [None if len(block) <= i < k else word[i] for i in range(2 * z, n + 2 * z)]
        rounded = floor if r <= c - (g // (layers * q)) % c - 1 else ceil
        length = layers * q * rounded(g / (layers * q * c))
        share = ([0, 17, 33, 56] if graph == 1 else [0, 13, 25, 43])[version]
        k0, e, j = floor(share * n / ((66 if graph == 1 else 50) * z)) * z, [], 0
        while len(e) < length:
            if d[(k0 + j) % n] is not None:
                e.append(d[(k0 + j) % n])
            j += 1
        coded += [e[i * length // q + j] for j in range(length // q) for i in range(q)]
    return np.array(coded) ^ gold.sequence(77, g)


@pytest.mark.parametrize("version", range(4))
@pytest.mark.parametrize(
    ("size", "mcs", "symbols", "layers"),
    [
        (3, Mcs(2, 0.03), 500, 1),  # Wraps the circular buffer more than once.
        (40, Mcs(1, 0.5), 700, 1),
        (61, Mcs(4, 0.8), 156, 2),  # Version 1 starts among the fillers.
        (533, Mcs(2, 0.2), 10_001, 1),
        (3649, Mcs(6, 0.6), 8110, 2),
        (2097, Mcs(8, 0.9), 2332, 4),
    ],
)
def test_every_redundancy_version_is_as_the_standard_reads(size, mcs, symbols, layers, version):
    data = np.random.default_rng(size).bytes(size)
    planes = Transport(size, mcs, symbols, layers, 77).encode(data, version)
    assert np.array_equal(planes.T.ravel(), literally(data, mcs, symbols, layers, version))


@pytest.mark.parametrize("graph", [1, 2])
def test_every_lifting_size_makes_codewords_and_corrects_errors(graph):
    rng = np.random.default_rng(graph)
    assert len(ldpc.liftings()) == 51
    for size in ldpc.liftings():
        code = ldpc.lifted(graph, size)
        bits = rng.integers(2, size=(1, code.info_columns * size), dtype=np.uint8)
        word = ldpc.encode(code, bits, code.width * size)[0]
        turned = [
            np.roll(word.reshape(-1, size)[column], -shift)
            for column, shift in zip(code.columns, code.shifts, strict=True)
        ]
        assert not np.bitwise_xor.reduceat(turned, code.starts[:-1]).any()
        heard = 1 - 2.0 * word + rng.normal(0, 0.7, len(word))
        soft = np.round(UNITS_A_NAT * 2 * heard / 0.7**2).astype(np.int16)
        soft[: 2 * size] = 0
        assert ((soft < 0) != word)[2 * size :].any()
        assert np.array_equal(decode(code, soft, 20) < 0, bits[0])


def test_the_surest_inputs_do_not_overflow_the_decoder():
    code = ldpc.lifted(1, 48)
    soft = np.full(code.width * 48, CERTAIN, np.int16)
    soft[-1] = -CERTAIN
    assert decode(code, soft, 100).min() > 0


def test_silence_does_not_pass_for_a_block_of_zeros():
    receiver = BlockReceiver(Transport(40, Mcs(2, 0.5), 400))
    receiver.hear(np.zeros((2, 400), np.int16))
    assert not receiver.done


def test_two_versions_that_fail_alone_decode_together():
    rng, transport = np.random.default_rng(0), Transport(3649, Mcs(2, 0.75), 19_500)
    data, together = rng.bytes(3649), BlockReceiver(transport)
    for version in (0, 2):
        heard = 1 - 2.0 * transport.encode(data, version) + rng.normal(0, 0.9, (2, 19_500))
        soft, alone = (UNITS_A_NAT * 2 * heard / 0.81).astype(np.int16), BlockReceiver(transport)
        alone.hear(soft, version)
        together.hear(soft, version)
        assert not any(segment.intact for segment in alone.segments(0, 3649))
    assert together.done
    assert b"".join(segment.data for segment in together.segments(0, 3649)) == data


def constellation(order):
    """The formulas of TS 38.211, 5.1.3 to 5.1.6."""
    bits = np.array([[n >> i & 1 for n in range(2**order)] for i in range(order)], np.uint8)
    s = 1 - 2.0 * bits

    def axis(o):
        return {
            2: lambda: s[o] / 2**0.5,
            4: lambda: s[o] * (2 - s[o + 2]) / 10**0.5,
            6: lambda: s[o] * (4 - s[o + 2] * (2 - s[o + 4])) / 42**0.5,
            8: lambda: s[o] * (8 - s[o + 2] * (4 - s[o + 4] * (2 - s[o + 6]))) / 170**0.5,
        }[order]()

    return bits, axis(0) + 1j * axis(1)


@pytest.mark.parametrize("order", [2, 4, 6, 8])
def test_qam_and_its_soft_values_match_a_sum_over_the_constellation(order):
    bits, points = constellation(order)
    assert np.allclose(modulate(bits), points, atol=1e-6)
    rng = np.random.default_rng(order)
    heard = (rng.normal(size=500) + 1j * rng.normal(size=500)).astype(np.complex64)
    variances = rng.uniform(0.05, 2, 500).astype(np.float32)
    costs = abs(heard - points[:, None]) ** 2 / variances
    odds = [logsumexp(-costs[bit == 0], 0) - logsumexp(-costs[bit == 1], 0) for bit in bits]
    expected = np.clip(odds, -CERTAIN / UNITS_A_NAT, CERTAIN / UNITS_A_NAT)
    assert np.allclose(demodulate(heard, variances, order) / UNITS_A_NAT, expected, atol=0.1)


def test_pi_2_bpsk_turns_every_other_symbol():
    bits = np.array([[0, 0, 1, 1]], np.uint8)
    symbols = modulate(bits)
    assert np.allclose(symbols * 2**0.5, [1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j])
    soft = demodulate(symbols, np.full(4, 0.5, np.float32), 1)
    assert (soft / UNITS_A_NAT).tolist() == [[8, 8, -8, -8]]
