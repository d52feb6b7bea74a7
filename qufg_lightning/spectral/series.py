"""Chebyshev series of functions on [-1, 1], in float64 and differentiable."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import scipy.special
import torch
from torch import Tensor

from qufg_lightning.errors import validate_count
from qufg_lightning.ops.chebyshev import MAX_DEGREE

Function = Callable[[Tensor], Tensor]


def evaluate_polynomial(coefficients: Tensor, points: Tensor) -> Tensor:
    """Evaluate the series `coefficients` `[..., degree + 1]` at `points` `[n]`, returning `[..., n]`."""
    orders = torch.arange(coefficients.shape[-1], device=points.device)
    return coefficients @ torch.cos(orders[:, None] * points.clamp(-1, 1).acos())


def project_function(function: Function, degree: int, device: torch.device | None = None) -> Tensor:
    """Compute the truncated Chebyshev series `[..., degree + 1]` of `function`.

    >>> project_function(lambda x: 2 * x**2, 2).round(decimals=9).abs().tolist()
    [1.0, 0.0, 1.0]
    """
    points, analysis_matrix = _build_quadrature(degree, False, device)
    return function(points) @ analysis_matrix


def interpolate_polynomial(function: Function, degree: int, device: torch.device | None = None) -> Tensor:
    """Compute the exact Chebyshev coefficients of `function`, a polynomial of degree at most `degree`."""
    points, analysis_matrix = _build_quadrature(degree, True, device)
    return function(points) @ analysis_matrix


def square_polynomial(coefficients: Tensor) -> Tensor:
    """Compute the series `[..., 2 * degree + 1]` of the square of each series `[..., degree + 1]`.

    >>> square_polynomial(torch.tensor([0.0, 1.0], dtype=torch.float64)).round(decimals=9).abs().tolist()
    [0.5, 0.0, 0.5]
    """
    degree, device = 2 * (coefficients.shape[-1] - 1), coefficients.device
    return interpolate_polynomial(
        lambda points: evaluate_polynomial(coefficients, points).square(), degree, device
    )


@lru_cache(maxsize=64)
@torch.inference_mode(False)
def _build_quadrature(degree: int, is_polynomial: bool, device: torch.device | None) -> tuple[Tensor, Tensor]:
    """Return the quadrature points, and the matrix that maps function values at them to coefficients."""
    validate_count("degree", degree, 0, MAX_DEGREE)
    if is_polynomial:
        angles = (np.arange(degree + 1) + 0.5) * np.pi / (degree + 1)
        weights = np.full(degree + 1, np.pi / (degree + 1))
    else:
        # Gauss-Legendre on each half interval stays accurate for a discontinuity at the midpoint.
        nodes, half_weights = scipy.special.roots_legendre(128 + degree)
        angles = np.concatenate([nodes + 1, nodes + 3]) * np.pi / 4
        weights = np.tile(half_weights, 2) * np.pi / 4
    analysis_matrix = np.cos(np.outer(angles, np.arange(degree + 1))) * weights[:, None] * 2 / np.pi
    analysis_matrix[:, 0] /= 2
    return torch.tensor(np.cos(angles), device=device), torch.tensor(analysis_matrix, device=device)
