import numpy as np
import pytest
from support import sample

from airglance import open_link
from airglance.offload.contract import PASSED, UNITS_A_NAT, Allowance
from airglance.offload.senders.raw import Raw

PHOTO = sample("astronaut.png")[:224, 100:324]


def sent(link, photo=PHOTO, seed=0, **allowance):
    camera = Raw().over(open_link(link))
    return camera.send(photo, Allowance(**allowance), np.random.default_rng(seed))


def test_the_papers_picture_takes_42_slots_and_arrives_whole_at_a_high_snr():
    received = sent("nr:snr_db=40")
    assert (received.cost.packets, received.lost) == (42, 0)
    assert np.array_equal(received.pixels, PHOTO)
    assert (np.abs(received.soft) == PASSED).all()


def test_table_ii_fills_in_only_what_the_user_left_open():
    usual, own = (Raw().over(open_link(spec)).link for spec in ("nr", "nr:mcs=3,harq=2,csi=dmrs"))
    assert (usual.modulation, usual.rate, usual.harq) == ("64qam", 600 / 1024, 1)
    assert (own.mcs, own.rate, own.harq, own.csi) == (3, None, 2, "dmrs")


def test_failed_blocks_are_kept_and_their_soft_values_tell_how_wrong_they_are():
    received = sent("nr:snr_db=7,doppler_hz=300")
    assert received.cost.packets == 42 and 0.3 < received.lost <= 1
    planes = np.ascontiguousarray((received.pixels ^ PHOTO).transpose(2, 0, 1))
    wrong, sizes = np.unpackbits(planes), np.abs(received.soft).ravel()
    assert not wrong[sizes == PASSED].any()
    for nats in (1, 2):
        assert wrong[sizes == nats * UNITS_A_NAT].mean() == pytest.approx(
            1 / (1 + np.exp(nats)), 0.3
        )


@pytest.mark.parametrize(
    "link",
    ["nr:snr_db=40", "pipe", "lorawan", "awgn:symbols=2000,code=normal,snr_db=30,error_rate=0.001"],
)
def test_a_photo_is_shrunk_to_its_allowance(link):
    received = sent(link, slots=10)
    assert received.cost.packets in (9, 10) and received.lost == 0
    assert abs(received.pixels.mean() - PHOTO.mean()) < 2


def test_lost_packets_leave_bits_of_which_nothing_is_known():
    received = sent("pipe:loss=0.3")
    unknown = (received.soft == 0).all(axis=3).transpose(1, 2, 0)
    assert 0.15 < received.lost == unknown.mean() < 0.45
    assert np.array_equal(received.pixels[~unknown], PHOTO[~unknown])
