"""The channels of `airglance.links`, as differentiable torch modules.

Symbols are rows of complex numbers, or of reals in which each pair is one symbol. They come back in
the form that they were given in.
"""

import torch
from torch import Tensor, nn

from airglance.core.errors import MessageError


def unit_power(symbols: Tensor) -> Tensor:
    """Scale each row to a mean power of one a complex symbol."""
    values = _complex(symbols)
    power = (values.real**2 + values.imag**2).mean(dim=-1, keepdim=True)
    return symbols * torch.rsqrt(power + 1e-12)


class Awgn(nn.Module):
    """Scales each row to unit power, and adds noise. Its luck comes from torch's generator."""

    def __init__(self, snr_db: float) -> None:
        super().__init__()
        self.snr_db = snr_db

    def gains(self, sent: Tensor) -> Tensor:
        """Draw the gain of each row."""
        return torch.ones_like(sent[..., :1])

    def forward(self, symbols: Tensor) -> Tensor:
        """Return what arrives."""
        sent = _complex(unit_power(symbols))
        heard = self.gains(sent) * sent + 10 ** (-self.snr_db / 20) * torch.randn_like(sent)
        return heard if symbols.is_complex() else torch.view_as_real(heard).flatten(-2)


class Fading(Awgn):
    """Slow Rayleigh fading: one gain for each row, which neither end knows."""

    def gains(self, sent: Tensor) -> Tensor:
        """Draw the gain of each row."""
        return torch.randn_like(sent[..., :1])


CHANNELS = {"awgn": Awgn, "fading": Fading}


def _complex(symbols: Tensor) -> Tensor:
    if symbols.is_complex():
        return symbols
    if symbols.shape[-1] % 2:
        raise MessageError(f"a symbol is a pair of reals, and a row has {symbols.shape[-1]}")
    return torch.complex(symbols[..., 0::2], symbols[..., 1::2])
