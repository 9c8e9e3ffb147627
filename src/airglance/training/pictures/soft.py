"""`soft`: a restorer that weighs what the neighbours suggest against what each bit's odds say.

A small network guesses a mean and a spread for every value. Bayes' rule joins that guess with the
odds of the value's highest bits, and the result is what the next guess is made from.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from airglance.offload.contract import PASSED, UNITS_A_NAT

# In each round: the levels of the network, and how many of the highest bits are weighed exactly.
_ROUNDS = ((3, 3), (2, 4), (1, 5))
_FACTS = 4
# Log weights stay between these. Lower ones would give the subnormal numbers that CPUs are slow on.
_FLOOR, _HEADROOM = -70.0, 40.0
_WORTH = 2.0 ** torch.arange(7, -1, -1) / 255


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = (nn.Conv2d(width, width, 3, padding=1) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.second(functional.relu(self.first(x), inplace=True))


class _Coarser(nn.Module):
    """Adds what `levels` ever smaller maps see."""

    def __init__(self, width: int, step: int, levels: int) -> None:
        super().__init__()
        wider = width + step
        deeper = [_Coarser(wider, step, levels - 1)] if levels > 1 else []
        self.way = nn.Sequential(
            nn.Conv2d(width, wider, 2, 2),
            *deeper,
            _Residual(wider),
            nn.Conv2d(wider, width, 1),
            nn.Upsample(scale_factor=2),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.way(x)


class _Round(nn.Module):
    def __init__(self, width: int, levels: int, bits: int) -> None:
        super().__init__()
        self.bits = bits
        self.look = nn.Conv2d(3 * _FACTS, width, 2, 2)
        coarser = [_Coarser(width, width, levels - 1)] if levels > 1 else []
        self.think = nn.Sequential(*coarser, _Residual(width))
        self.guess = nn.Conv2d(width, 4 * 6, 1)
        nn.init.zeros_(self.guess.weight)
        nn.init.zeros_(self.guess.bias)
        numbers = torch.arange(1 << bits)
        ones = (numbers >> torch.arange(bits - 1, -1, -1)[:, None] & 1).float()
        values = _WORTH[:bits] @ ones - 0.5
        terms = [*(0.5 - ones), values, -(values**2) / 2, values**0]
        self.register_buffer("terms", torch.stack(terms, dim=1))
        self.register_buffer("powers", torch.stack([values**0, values, values**2]))
        self.least_variance, self._highest = float(_WORTH[bits - 1] / 8) ** 2, float(values[-1])

    def weigh(self, odds: Tensor, mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
        """Return the mean and variance of the highest bits' worth, under a Gaussian prior."""
        mean, precision = mean.clamp(-0.5, self._highest), 1 / variance
        pull = mean * precision
        # With this, the likeliest value's weight neither overflows nor vanishes.
        level = _HEADROOM - (odds.abs().sum(dim=0) + mean * pull) / 2
        evidence = torch.cat([odds, pull[None], precision[None], level[None]])
        weights = (self.terms @ evidence).clamp(min=_FLOOR).exp()
        total, first, second = (self.powers @ weights).unbind()
        first = first / total
        return first, second / total - first * first


class Soft(nn.Module):
    """Soft values (pictures x 3 x height x width x 8, as `Received` holds them) to pictures."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.rounds = nn.ModuleList(_Round(width, *each) for each in _ROUNDS)
        lows = [_WORTH * (torch.arange(8) >= bits) for bits in (0, *(b for _, b in _ROUNDS))]
        self.register_buffer("lows", torch.stack(lows))

    def forward(self, soft: Tensor) -> list[Tensor]:
        """Return the picture after each round, from 0 to 1."""
        shape, odds = soft.shape[:-1], soft.reshape(-1, 8).t().contiguous() / UNITS_A_NAT
        failed = (odds[0].abs() < PASSED / UNITS_A_NAT).float()
        ones = torch.sigmoid(-odds)
        # Of the whole value, and then of the bits that each round does not weigh.
        means = (self.lows @ ones).unbind()
        variances = (self.lows**2 @ (ones - ones * ones)).unbind()
        heard, spread = means[0] - 0.5, (variances[0] + 1e-6).sqrt()
        facts = [4 * heard, 4 * spread, 4 * heard * (1 - 3.4 * spread), failed]
        prior, log_spread, pictures, state = heard, -2.3, [], 0
        for step, low, low_variance in zip(self.rounds, means[1:], variances[1:], strict=True):
            seen = torch.cat([fact.view(shape) for fact in facts], dim=1)
            state = step.think(
                state + step.look(seen.contiguous(memory_format=torch.channels_last))
            )
            guess = functional.pixel_shuffle(step.guess(state), 2)
            shift, widening = (half.flatten() for half in guess.split(3, dim=1))
            prior, log_spread = prior + shift / 4, (log_spread + widening).clamp(-7.0, 1.0)
            variance = (2 * log_spread).exp() + low_variance + step.least_variance
            high, doubt = step.weigh(odds[: step.bits], prior - low, variance)
            value = high + low
            value = value - (value - prior) * low_variance / variance
            value = heard + failed * (value - heard)
            spread = failed * (doubt.relu() + low_variance + 1e-5).sqrt()
            facts = [4 * value, 8 * spread, 8 * (value - prior), (log_spread + 3) / 2]
            pictures.append(value.view(shape) + 0.5)
        return pictures
