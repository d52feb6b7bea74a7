"""Spectral energy distributions by the kernel polynomial method (Weisse et al. 2006)."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from qufg_lightning.ops.chebyshev import iterate_terms
from qufg_lightning.spectral.operator import GraphOperator

# The target number of entries in a column block, and the limits on its number of columns.
BLOCK_ENTRIES, MIN_COLUMNS, MAX_COLUMNS = 2**17, 8, 64


def iterate_column_blocks(x: Tensor) -> Iterator[slice]:
    """Yield column slices of `x` that are small enough for many copies to fit in memory."""
    num_columns = min(max(1 << (BLOCK_ENTRIES // len(x)).bit_length(), MIN_COLUMNS), MAX_COLUMNS)
    return (slice(start, start + num_columns) for start in range(0, x.shape[1], num_columns))


def sample_rademacher(like: Tensor, num_columns: int) -> Tensor:
    """Sample uniformly from {-1, 1} in the shape `[len(like), num_columns]`, with a fixed seed."""
    generator = torch.Generator().manual_seed(0)
    bits = torch.randint(2, (len(like), num_columns), generator=generator, dtype=torch.int8)
    return bits.to(like).mul_(2).sub_(1)


def compute_chebyshev_moments(x: Tensor, operator: GraphOperator, degree: int) -> Tensor:
    """Compute `x^T T_d(S) x` for each column and each d up to `degree`, in `degree / 2` sparse products.

    A filter with the squared response `sum_d c_d T_d` has the output energy `c @ moments`.

    Args:
        x: Signal `[nodes, channels]`.
        operator: A symmetric operator.
        degree: The highest degree, which must be even.

    Returns:
        The moments `[degree + 1, channels]`, in float64.
    """
    operator.require_symmetric("computing Chebyshev moments")
    operator.check_signal(x)
    moments = torch.empty(degree + 1, x.shape[1], dtype=torch.float64)
    for block in iterate_column_blocks(x):
        products, previous = [], None
        for term in iterate_terms(x[:, block], operator, degree // 2 + 1):
            products += [(term * other).sum(0) for other in (previous, term) if other is not None]
            previous = term
        moments[:, block] = torch.stack(products)
    # T_2d = 2 T_d T_d - T_0, and T_2d+1 = 2 T_d+1 T_d - T_1.
    moments[2:] = 2 * moments[2:] - moments[torch.arange(2, degree + 1) % 2]
    return moments


def compute_cumulative_series(points: Tensor, degree: int) -> Tensor:
    """Compute the series `[n, degree + 1]` of smoothed step functions at `points` `[n]` in [-1, 1].

    Their product with the moments is the energy below each point. Jackson damping keeps them monotonic,
    with a transition width of about `pi / degree` at the centre of the interval.
    """
    orders, angles = torch.arange(degree + 1, dtype=torch.float64), points.double().acos()[:, None]
    steps = torch.cat([1 - angles / math.pi, -2 / math.pi * (orders[1:] * angles).sin() / orders[1:]], 1)
    angle = math.pi / (degree + 2)
    damping = (degree + 2 - orders) * (orders * angle).cos() + (orders * angle).sin() / math.tan(angle)
    return steps * damping / (degree + 2)
