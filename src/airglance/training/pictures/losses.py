"""Each restorer's loss, of all the pictures that it gives and the clean one."""

import torch
from torch import Tensor
from torch.nn import functional

# The paper prints 10^3, and means this.
_EPSILON = 1e-3
_SSIM_WEIGHT, _SPECTRUM_WEIGHT, _EARLY_WEIGHT = 1e-3, 0.1, 0.15
_SSIM_WINDOW, _SSIM_FLOORS = 7, (0.01**2, 0.03**2)


def squared(pictures: list[Tensor], clean: Tensor) -> Tensor:
    """Equation 3."""
    return functional.mse_loss(pictures[-1], clean)


def charbonnier(pictures: list[Tensor], clean: Tensor) -> Tensor:
    """Equation 2, taken value by value as MPRNet does."""
    return torch.stack([((x - clean) ** 2 + _EPSILON**2).sqrt().mean() for x in pictures]).sum()


def with_ssim(pictures: list[Tensor], clean: Tensor) -> Tensor:
    """Equation 8."""
    return charbonnier(pictures, clean) + _SSIM_WEIGHT * (1 - ssim(pictures[-1], clean))


def with_spectrum(pictures: list[Tensor], clean: Tensor) -> Tensor:
    """Equation 4."""
    errors = [x - functional.avg_pool2d(clean, clean.shape[2] // x.shape[2]) for x in pictures]
    spectra = [torch.view_as_real(torch.fft.fft2(error)) for error in errors]
    return torch.stack(
        [
            e.abs().mean() + _SPECTRUM_WEIGHT * s.abs().mean()
            for e, s in zip(errors, spectra, strict=True)
        ]
    ).sum()


def root_squared(pictures: list[Tensor], clean: Tensor) -> Tensor:
    """Each picture's RMS error, so that low SNRs do not drown the high ones. Ours."""
    *early, last = (
        (((x - clean) ** 2).mean(dim=(1, 2, 3)) + _EPSILON**2).sqrt().mean() for x in pictures
    )
    return last + _EARLY_WEIGHT * sum(early)


def ssim(one: Tensor, other: Tensor) -> Tensor:
    """Equation 11, over square windows."""
    x, y, xx, yy, xy = (
        functional.avg_pool2d(values, _SSIM_WINDOW, 1)
        for values in (one, other, one * one, other * other, one * other)
    )
    light = (2 * x * y + _SSIM_FLOORS[0]) / (x * x + y * y + _SSIM_FLOORS[0])
    structure = (2 * (xy - x * y) + _SSIM_FLOORS[1]) / (xx - x * x + yy - y * y + _SSIM_FLOORS[1])
    return (light * structure).mean()
