"""Overflow-safe scaling."""

import torch
from torch import Tensor


def compute_column_scales(x: Tensor) -> Tensor:
    """Return the maximum absolute value of each column of `x` `[rows, columns]`, clamped above zero.

    Values divided by these scales can be squared without overflow.
    """
    return torch.maximum(x.amax(0), -x.amin(0)).clamp(min=torch.finfo(x.dtype).tiny)
