"""Validation of custom filter banks."""

import math

import torch

from qufg_lightning.errors import require
from qufg_lightning.spectral.banks import FilterBank
from qufg_lightning.spectral.exact_framelet import ExactFramelet
from qufg_lightning.spectral.laplacian import Laplacian


@torch.no_grad()
def check_filter_bank(bank: FilterBank, tolerance: float = 1e-10) -> None:
    """Check that a bank defines a tight frame.

    Args:
        bank: The bank to check.
        tolerance: Maximum deviation of the sum of squared responses from 1.

    Raises:
        InputError: If responses have an invalid shape, exceed `tolerance`, or do not reconstruct a signal.
    """
    frequency = torch.linspace(0, math.pi, 1001, dtype=torch.float64)
    responses = bank(frequency)
    require(
        responses.shape[1:] == frequency.shape and len(responses) >= 2,
        f"a bank must map n frequencies to at least 2 responses [K + 1, n], got {list(responses.shape)}",
    )
    error = (responses.square().sum(0) - 1).abs().max().item()
    require(error <= tolerance, f"the sum of squared responses differs from 1 by up to {error:.3g}")

    generator = torch.Generator().manual_seed(0)
    laplacian = Laplacian(torch.randint(30, (2, 60), generator=generator), 32)
    x = torch.randn(32, 3, dtype=torch.float64, generator=generator)
    framelet = ExactFramelet(bank, num_levels=3)
    error = ((framelet.reconstruct(framelet.decompose(x, laplacian), laplacian) - x).norm() / x.norm()).item()
    require(error <= 3 * tolerance, f"the relative reconstruction error is {error:.3g}")
