"""Against Sionna, where the `peers` extra is installed."""

import numpy as np
import pytest
from scipy.stats import ks_2samp

from airglance import open_link
from airglance.links.nr.mcs import block_bits, mcs_table

phy = pytest.importorskip("sionna.phy", reason="needs the peers extra")


@pytest.mark.parametrize("letter", "ABCDE")
def test_cdl_fades_across_antennas_and_time_as_sionnas_does(letter):
    from sionna.phy.channel.tr38901 import CDL, AntennaArray

    phy.config.seed = 0
    device, station = (AntennaArray(1, count, "single", "V", "omni", 4e9) for count in (1, 2))
    speed = 300 * 299_792_458 / 4e9
    ends = {"ut_array": device, "bs_array": station, "min_speed": speed, "max_speed": speed}
    paths, _ = CDL(letter, 30e-9, 4e9, direction="uplink", **ends)(1500, 2, 1000)
    theirs = paths.numpy()[:, 0, :, 0, 0].sum(axis=2)
    model = open_link(f"nr:channel=cdl-{letter},doppler_hz=300").fading
    rng = np.random.default_rng(0)
    ours = np.array([model.draw(rng).taps(0, 1e-3, 2)[:, 0].sum(axis=2) for _ in range(4000)])
    for measure in (
        lambda gains: (abs(gains[..., 0]) ** 2).sum(axis=1),
        lambda gains: abs(gains[:, 0, 0] - gains[:, 1, 0]),
        lambda gains: abs(gains[:, 0, 0] - gains[:, 0, 1]),
    ):
        assert ks_2samp(measure(ours), measure(theirs)).pvalue > 0.001


def test_block_sizes_are_sionnas():
    from sionna.phy.nr.utils import calculate_tb_size

    rng = np.random.default_rng(0)
    for _ in range(300):
        table = mcs_table(rng.integers(1, 4))
        mcs, prb, layers = (
            table[rng.integers(28)],
            int(rng.integers(1, 276)),
            int(rng.integers(1, 5)),
        )
        theirs = calculate_tb_size(
            mcs.order,
            mcs.rate,
            num_prbs=prb,
            num_ofdm_symbols=14,
            num_dmrs_per_prb=24,
            num_layers=layers,
        )[0]
        assert block_bits(mcs, prb, 144, layers) == theirs
