"""Shrinkage of framelet coefficients."""

from typing import Any

import torch
from torch import Tensor

from qufg_lightning.errors import validate_choice
from qufg_lightning.ops.reference import SHRINKAGE_FUNCTIONS, Shrinkage


def apply_shrinkage(x: Tensor, kind: Shrinkage, threshold: float) -> Tensor:
    """Threshold framelet coefficients.

    Args:
        x: Coefficients of any shape. Complex ones are thresholded by magnitude and keep their phase.
        kind: "soft" computes `sign(x) * max(|x| - threshold, 0)`; "hard" computes `x * (|x| > threshold)`.
        threshold: The non-negative threshold.

    Returns:
        The thresholded coefficients, in the shape of `x`.

    >>> apply_shrinkage(torch.tensor([-3.0, 0.5, 2.0]), "soft", 1.0)
    tensor([-2.,  0.,  1.])
    """
    validate_choice("shrinkage", kind, SHRINKAGE_FUNCTIONS)
    if x.is_complex():
        return x.sgn() * SHRINKAGE_FUNCTIONS[kind](x.abs(), threshold)
    return SHRINKAGE_FUNCTIONS[kind](x, threshold)


def shrink_details(bands: Tensor, kind: Any, threshold: float) -> Tensor:
    """Apply shrinkage to `bands` `[bands, nodes, channels]`, except the low-pass band 0."""
    if kind is None:
        return bands
    thresholded = apply_shrinkage(bands, kind, threshold)
    thresholded[0] = bands[0]
    return thresholded


def compute_universal_threshold(sigma: float, num_nodes: int | Tensor) -> Tensor:
    """Compute the universal threshold (Donoho and Johnstone 1994), scaled as in UFG.

    Args:
        sigma: Scale of the threshold.
        num_nodes: The number of nodes N, or a floating-point tensor of such numbers.

    Returns:
        `sigma * sqrt(2 ln N / N)`.
    """
    node_count = (
        num_nodes
        if isinstance(num_nodes, Tensor)
        else torch.full((), num_nodes, dtype=torch.float64, device="cpu")
    )
    return (2 * sigma**2 * node_count.log() / node_count).sqrt()
