"""Filter banks: the modulation functions of the paper's section 3.1, and UFG's splines."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

import torch
from torch import Tensor, nn

from qufg_lightning.errors import require


class FilterBank(nn.Module, ABC):
    """K + 1 functions on [0, pi] whose squares sum to one, the low-pass first (equation 3).

    Attributes:
        breakpoints: Frequencies at which a response is discontinuous or has an infinite derivative.
            `ExactFramelet` rounds eigenvalues to them if they differ only by rounding error.
    """

    breakpoints: ClassVar[tuple[float, ...]] = (0.0, math.pi / 2, math.pi)

    @abstractmethod
    def forward(self, frequency: Tensor) -> Tensor:
        """Evaluate the bank.

        Args:
            frequency: Frequencies `[...]` in [0, pi].

        Returns:
            The responses `[K + 1, ...]`.
        """


class AlphaBank(FilterBank, ABC):
    """A bank with one shape parameter, which is fixed or learned through an unconstrained parameter.

    Args:
        alpha: Initial value of the shape parameter.
        unconstrained: The value that `constrain_alpha` maps to `alpha`.
        learnable: Whether to train alpha.
    """

    def __init__(self, alpha: float, unconstrained: float, learnable: bool) -> None:
        super().__init__()
        self._initial_alpha = float(alpha)
        self.unconstrained = nn.Parameter(torch.tensor(unconstrained)) if learnable else None

    @abstractmethod
    def constrain_alpha(self, unconstrained: Tensor) -> Tensor:
        """Map the unconstrained parameter to the valid range.

        Args:
            unconstrained: Any real scalar.

        Returns:
            A valid alpha.
        """

    @property
    def alpha(self) -> Tensor | float:
        """The current shape parameter; a tensor if it is learnable."""
        return self._initial_alpha if self.unconstrained is None else self.constrain_alpha(self.unconstrained)

    def extra_repr(self) -> str:
        return f"alpha={self.alpha:g}, learnable={self.unconstrained is not None}"


class Entropy(AlphaBank):
    """The paper's entropy bank: `g_1^2 = 4 alpha t (1 - t)` with `t = frequency / pi`.

    The remainder `1 - g_1^2` is `g_0^2` up to pi / 2 and `g_2^2` above. Both are discontinuous there
    unless alpha is 1.

    Args:
        alpha: Maximum of the band-pass function's squared response, in (0, 1].
        learnable: Whether to train alpha.

    >>> Entropy(0.25)(torch.tensor([0.0, torch.pi / 2, torch.pi])).square()
    tensor([[1.0000, 0.7500, 0.0000],
            [0.0000, 0.2500, 0.0000],
            [0.0000, 0.0000, 1.0000]])
    """

    def __init__(self, alpha: float = 0.5, learnable: bool = False) -> None:
        require(0 < alpha <= 1, f"Entropy's alpha must be in (0, 1], got {alpha}")
        clamped = min(alpha, 0.999)  # the logit of 1 is infinite
        super().__init__(alpha, math.log(clamped / (1 - clamped)), learnable)

    def constrain_alpha(self, unconstrained: Tensor) -> Tensor:
        return unconstrained.sigmoid().clamp(min=1e-12)

    def forward(self, frequency: Tensor) -> Tensor:
        fraction, alpha = frequency / math.pi, self.alpha
        band_pass = _compute_safe_sqrt(alpha * (4 * fraction * (1 - fraction)))
        remainder = _compute_safe_sqrt((1 - alpha) + alpha * (1 - 2 * fraction) ** 2)
        is_low = fraction <= 0.5
        return torch.stack([remainder * is_low, band_pass, remainder * ~is_low])


class Sigmoid(AlphaBank):
    """The paper's sigmoid bank: `g_1^2 = sigmoid(alpha (frequency / pi - 1/2))` and `g_0^2 = 1 - g_1^2`.

    Args:
        alpha: Steepness of the transition, greater than 0.
        learnable: Whether to train alpha.
    """

    def __init__(self, alpha: float = 20.0, learnable: bool = False) -> None:
        require(0 < alpha < math.inf, f"Sigmoid's alpha must be is_positive and finite, got {alpha}")
        super().__init__(alpha, math.log(alpha), learnable)

    def constrain_alpha(self, unconstrained: Tensor) -> Tensor:
        return unconstrained.clamp(-30, 30).exp()

    def forward(self, frequency: Tensor) -> Tensor:
        logit = self.alpha * (frequency / math.pi - 0.5)
        return (nn.functional.logsigmoid(torch.stack([-logit, logit])) / 2).exp()


class Haar(FilterBank):
    """The bank `c, s`, with `c = cos(frequency / 2)` and `s = sin(frequency / 2)` (Dong 2017)."""

    def forward(self, frequency: Tensor) -> Tensor:
        return _compute_spline_responses(frequency, 1)


class Linear(FilterBank):
    """The bank `c^2, sqrt(2) s c, s^2` with c and s as in `Haar` (Dong 2017)."""

    def forward(self, frequency: Tensor) -> Tensor:
        return _compute_spline_responses(frequency, 2)


class Quadratic(FilterBank):
    """The bank `c^3, sqrt(3) s c^2, sqrt(3) s^2 c, s^3` with c and s as in `Haar` (Dong 2017)."""

    def forward(self, frequency: Tensor) -> Tensor:
        return _compute_spline_responses(frequency, 3)


def _compute_spline_responses(frequency: Tensor, order: int) -> Tensor:
    cos, sin = (frequency / 2).cos(), (frequency / 2).sin()
    return torch.stack([math.comb(order, k) ** 0.5 * cos ** (order - k) * sin**k for k in range(order + 1)])


def _compute_safe_sqrt(x: Tensor) -> Tensor:
    """Compute a square root whose gradient at zero is finite."""
    is_positive = x > 0
    return torch.where(is_positive, x, 1).sqrt() * is_positive
