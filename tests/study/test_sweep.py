import tracemalloc
from dataclasses import replace

import pytest
from scipy.stats import binomtest

from airglance import open_link
from airglance.study.sweep import measure


def test_results_depend_on_the_seed_alone():
    link = open_link("nr:prb=4,mcs=12,snr_db=4,harq=2")
    one, three, other = (
        replace(measure(link, 210, seed=seed, threads=threads), mbit_per_s=0)
        for seed, threads in ((5, 1), (5, 3), (6, 1))
    )
    assert one == three != other


def test_memory_is_flat_in_the_number_of_slots():
    link, peaks = open_link("nr:prb=4,mcs=12,csi=perfect"), []
    measure(link, 1)
    for blocks in (200, 2000):
        tracemalloc.start()
        measure(link, blocks, threads=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


def test_intervals_are_wilsons_and_cover_the_truth():
    link = open_link("pipe:loss=0.2,bit_per_s=1000000")
    points = [measure(link, 100, block_bytes=99, seed=seed) for seed in range(100)]
    interval = binomtest(round(100 * points[0].bler), 100).proportion_ci(method="wilson")
    assert (points[0].bler_low, points[0].bler_high) == pytest.approx(interval, abs=1e-4)
    assert sum(p.throughput_low < 0.8 * 0.99 < p.throughput_high for p in points) >= 90


def test_no_errors_still_leave_an_upper_bound():
    point = measure(open_link("nr:prb=2,mcs=0,channel=awgn"), 100)
    assert point.ber == point.bler == 0 < point.ber_high < point.bler_high < 0.04
