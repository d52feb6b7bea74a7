"""Centring of feature matrices that keeps sparse ones sparse."""

from dataclasses import dataclass

import torch
from torch import Tensor

from qufg_lightning.ops.sparse import Features, SparseMatrix

Rows = Tensor | slice
ALL_ROWS: Rows = slice(None)


@dataclass(frozen=True)
class CenteredMatrix:
    """`(matrix[rows] - mean) / scale` for a sparse `matrix`, without materialising it."""

    matrix: SparseMatrix
    mean: Tensor
    scale: Tensor
    rows: Rows

    def __matmul__(self, weight: Tensor) -> Tensor:
        # An elementwise product, because autocast would lower the precision of `mean @ weight`.
        return ((self.matrix @ weight)[self.rows] - (self.mean[:, None] * weight).sum(0)) / self.scale


def center_features(
    x: Features, mean: Tensor, scale: Tensor, rows: Rows = ALL_ROWS
) -> Tensor | CenteredMatrix:
    """Return `(x[rows] - mean) / scale`."""
    return (x[rows] - mean).div_(scale) if isinstance(x, Tensor) else CenteredMatrix(x, mean, scale, rows)


def multiply_transposed(x: Tensor | CenteredMatrix, signal: Tensor) -> Tensor:
    """Return `x.T @ signal`. A `CenteredMatrix` must have all its rows."""
    if isinstance(x, Tensor):
        return x.T @ signal
    return (x.matrix.T @ signal - x.mean.outer(signal.sum(0))) / x.scale


def compute_mean(x: Features, like: Tensor, mask: Tensor | None = None) -> Tensor:
    """Return the mean of the rows of `x` in `mask`, by default of all, in the dtype of `like`."""
    if isinstance(x, Tensor):
        return (x if mask is None else x[mask]).mean(0)
    weights = torch.ones(x.shape[0], device=like.device) if mask is None else mask
    return ((x.T @ weights.double()[:, None])[:, 0] / weights.sum()).to(like.dtype)


def compute_distances(x: Features, point: Tensor) -> Tensor:
    """Return the Euclidean distance of each row of `x` from `point`."""
    if isinstance(x, Tensor):
        return torch.linalg.vector_norm(x - point, dim=1)
    # The expanded square cancels, so it needs double precision.
    vector = point.double().cpu().numpy()
    squares = x.scipy.power(2).sum(axis=1) - 2 * (x.scipy @ vector) + vector @ vector
    return torch.from_numpy(squares).clamp(min=0).sqrt().to(point)
