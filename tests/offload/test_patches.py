from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage.metrics import peak_signal_noise_ratio as psnr
from support import GOLDEN, sample

from airglance import AirglanceError, Reception, Segment, open_link
from airglance.features.frames import resized
from airglance.offload.contract import Allowance
from airglance.offload.senders import cells
from airglance.offload.senders.cutting import Detail
from airglance.offload.senders.fitting import fitted
from airglance.offload.senders.patches import Patches

PHOTO = resized(sample("astronaut.png"), 150, 123)
SIZE, COUNT = 500, 6


@cache
def message():
    return cells.write(PHOTO, Detail(PHOTO), [SIZE] * COUNT, 8)


@cache
def camera(link):
    return Patches(speed=8).over(open_link(link))


def sent(link, photo=PHOTO, seed=0, **allowance):
    return camera(link).send(photo, Allowance(**allowance), np.random.default_rng(seed))


@pytest.mark.parametrize("lost", range(COUNT))
def test_a_lost_block_costs_one_patch(lost):
    whole, holes = cells.read(Reception.of(message()))
    blocks = (Segment(n * SIZE, message()[n * SIZE :][:SIZE], n != lost) for n in range(COUNT))
    picture, share = cells.read(Reception(tuple(blocks)))
    rows, columns = np.nonzero((picture != whole).any(axis=2))
    area = (np.ptp(rows) + 1) * (np.ptp(columns) + 1) / (150 * 123)
    assert holes == 0 and psnr(PHOTO, whole) > 27
    assert area == pytest.approx(share) and share < 2 / COUNT


def test_a_hole_is_filled_from_around_it():
    ramp = (np.indices((96, 96, 3))[1] + 80).astype(np.uint8)
    data = cells.write(ramp, Detail(ramp), [200] * 9, 8)
    picture, share = cells.read(Reception((Segment(0, data[:800]), Segment(1000, data[1000:]))))
    assert share > 0.05 and np.abs(picture.astype(int) - ramp).max() < 25


def test_a_backdrop_shows_where_patches_are_lost():
    data = cells.write(PHOTO, Detail(PHOTO), [300] + [SIZE] * 4, 8, backdrop=True)
    (rough, all_lost), (half, half_lost), (whole, none_lost) = (
        cells.read(Reception.of(data[:end])) for end in (300, 1300, None)
    )
    assert (all_lost, none_lost) == (1, 0) and 0.3 < half_lost < 0.7
    assert 15 < psnr(PHOTO, rough) < psnr(PHOTO, half) < psnr(PHOTO, whole)


def test_a_lone_photo_with_no_slot_to_spare_is_seldom_damaged():
    runs = [sent(NARROW, seed=seed, slots=12, most_slots=12) for seed in range(20)]
    assert max(received.cost.packets for received in runs) <= 12
    assert np.mean([received.lost for received in runs]) < 0.05


def test_stored_cells_still_decode():
    picture, holes = cells.read(Reception.of((GOLDEN / "cells.bin").read_bytes()))
    assert holes == 0 and psnr(PHOTO, picture) > 27


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(0, SIZE * COUNT - 1), st.binary(min_size=1, max_size=40))
def test_changed_bytes_never_give_a_wrong_patch(place, junk):
    changed = message()[:place] + junk + message()[place + len(junk) :]
    blocks = tuple(Segment(n * SIZE, changed[n * SIZE :][:SIZE]) for n in range(COUNT))
    whole, (picture, share) = cells.read(Reception.of(message()))[0], cells.read(Reception(blocks))
    assert (picture != whole).any(axis=2).mean() <= share + 1e-9 < 0.6


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(1, 90), st.integers(1, 90), st.integers(1, 40))
def test_patches_cover_the_picture_once(height, width, count):
    covered = np.zeros((height, width), int)
    places = Detail(PHOTO[:height, :width]).cut(count, 100 * count)
    for place in places:
        covered[place.pixels] += 1
    assert (covered == 1).all() and len(places) <= count


def test_the_coder_fills_its_bytes():
    for size in (1000, 2000, 9000):
        assert 0.9 * size < len(fitted(PHOTO, size, 8)) <= size
    assert fitted(PHOTO, 10, 8) is None


def test_with_few_bytes_a_smaller_picture_is_sent():
    received = sent("sigfox")
    assert received.cost.packets == 20 and received.lost == 0 and len(received.pixels) < 40
    assert psnr(PHOTO, resized(received.pixels, 150, 123)) > 14


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (300, 3), (9, 17)])
def test_any_shape_arrives(shape):
    photo = resized(PHOTO, *shape[::-1])
    received = sent("pipe", photo)
    assert received.lost == 0 and received.pixels.shape == photo.shape
    assert np.abs(received.pixels.astype(int) - photo).mean() < 12


def test_a_blank_photo_takes_less_airtime_than_it_may():
    assert sent("pipe", np.full((200, 200, 3), 90, np.uint8), slots=20).cost.packets <= 2


NARROW = "nr:prb=12,snr_db=1,doppler_hz=300"


def test_a_deadline_is_kept_with_a_safer_mcs():
    hurried = [sent(NARROW, seed=seed, slots=8, deadline_s=0.008) for seed in range(30)]
    assert max(received.elapsed_s for received in hurried) <= 0.008
    assert np.mean([received.lost for received in hurried]) < 0.1
    assert hurried[0].mcs < sent(NARROW, slots=8, most_slots=40).mcs
    with pytest.raises(AirglanceError, match="a slot takes 1 ms"):
        sent(NARROW, deadline_s=0.0005)


def test_a_far_deadline_takes_only_what_the_photo_needs():
    received = sent(NARROW, PHOTO[:40, :40], deadline_s=86_400)
    assert received.lost == 0 and received.cost.packets < 50


def test_the_users_mcs_and_harq_are_kept():
    received = sent("nr:prb=12,snr_db=-10,mcs=20,harq=1", slots=5)
    assert (received.mcs, received.cost.packets, received.lost) == (20, 5, 1)
    assert received.pixels.tolist() == [[[128] * 3]]


def test_over_lorawan_a_deadline_counts_the_duty_cycle_and_a_lost_packet_costs_a_patch():
    link = "lorawan:dr=5,loss=0.1"
    turn_s = open_link(link).plan(241).busy_s
    runs = [sent(link, seed=seed, deadline_s=9.5 * turn_s) for seed in range(5)]
    assert {received.cost.packets for received in runs} == {10}
    assert max(received.elapsed_s for received in runs) <= 9.5 * turn_s
    assert 0 < np.mean([received.lost for received in runs]) < 0.25


def test_a_logged_link_carries_what_it_did_by_the_deadline(tmp_path):
    (tmp_path / "log.csv").write_text("time_s,kbit_per_s\n0,40\n1,0\n5,40\n9,40\n")
    received = sent(f"log:file={tmp_path / 'log.csv'}", deadline_s=3)
    assert received.cost.bytes == 4800 and received.elapsed_s < 1
    assert psnr(PHOTO, received.pixels) > 30


def test_too_few_bytes_for_any_picture_are_refused():
    with pytest.raises(AirglanceError, match="allow more slots"):
        sent("sigfox", slots=2)
