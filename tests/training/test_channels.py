import numpy as np
import pytest
import torch
from scipy import stats

from airglance import open_link
from airglance.core.errors import MessageError
from airglance.core.symbols import at_unit_power
from airglance.training.channels import CHANNELS, Awgn, unit_power


@pytest.mark.parametrize("snr_db", [-6, 12])
@pytest.mark.parametrize("name", CHANNELS)
def test_they_are_the_channels_of_links(name, snr_db):
    torch.manual_seed(0)
    values = np.random.default_rng(0).normal(0, 5, 16).astype(np.float32)
    sent = at_unit_power(values)
    connection = open_link(name, snr_db=snr_db).connect(np.random.default_rng(0))
    theirs = np.array([connection.send_symbols(sent).reception.symbols for _ in range(2000)])
    ours = CHANNELS[name](snr_db)(torch.tensor(values).repeat(2000, 1)).numpy().view(np.complex64)

    def statistics(heard):
        gains = heard @ sent.conj() / 8
        rest = heard - gains[:, None] * sent
        return gains.real, gains.imag, abs(gains), rest[:, 0].imag, (abs(rest) ** 2).sum(axis=1)

    for one, other in zip(statistics(ours), statistics(theirs), strict=True):
        assert stats.ks_2samp(one, other).pvalue > 0.002


@pytest.mark.parametrize("name", CHANNELS)
def test_gradients_pass_and_both_forms_agree(name):
    def across(symbols):
        torch.manual_seed(0)
        return CHANNELS[name](3)(symbols)

    values = torch.randn(3, 6, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(across, values)
    as_complex = across(torch.view_as_complex(values.view(3, 3, 2)))
    assert torch.allclose(torch.view_as_real(as_complex).flatten(1), across(values))
    assert torch.allclose(unit_power(values).square().sum(dim=1), torch.tensor(3.0).double())


def test_half_a_symbol_is_refused():
    with pytest.raises(MessageError, match="pair of reals"):
        Awgn(0)(torch.ones(2, 5))
