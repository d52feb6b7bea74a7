"""The Laplacian of a directed graph."""

import math

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from qufg_lightning.errors import require
from qufg_lightning.spectral.adjacency import add_self_loops, build_directed_adjacency, normalize_adjacency
from qufg_lightning.spectral.laplacian import LambdaMax, Laplacian
from qufg_lightning.spectral.operator import GraphOperator

MAX_CHARGE = 0.25
# Multiplication by the imaginary unit, as a matrix on a pair of a real and an imaginary part.
IMAGINARY_UNIT = np.array([[0.0, -1.0], [1.0, 0.0]])


class MagneticLaplacian(Laplacian):
    """The magnetic Laplacian of a directed graph (Zhang et al. 2021), which encodes direction as a phase.

    With `A_s = (A + A^T) / 2` and its degrees `D_s`, and entry by entry,
    `L = I - (D_s^-1/2 A_s D_s^-1/2) * exp(2 pi i charge (A - A^T) / (A + A^T))`. It is Hermitian with its
    spectrum in [0, 2], so every bank remains a tight frame. On a symmetric graph it equals `Laplacian`.

    Framelets and `QUFGConv` take signals with one row per node. As a `GraphOperator` it is the equivalent
    real symmetric matrix, in which rows `2 n` and `2 n + 1` are the real and imaginary part of node n.
    Its `num_nodes` is therefore twice `num_graph_nodes`, and `stack_parts` converts a signal for `@`.

    Args:
        edge_index: Sources and targets `[2, edges]`. Duplicate edges are treated as in `Laplacian`.
        num_nodes: Number of nodes, including isolated ones.
        edge_weight: Non-negative weights `[edges]`.
        charge: From 0 to 0.25: the phase of an edge without a reverse, as a fraction of a full turn.
        normalized: Whether to normalise by the degrees. Otherwise the diagonal is `D_s`.
        lambda_max: As in `Laplacian`.
        self_loops: Add a self-loop of weight 1 to each node without one.

    >>> laplacian = MagneticLaplacian(torch.tensor([[0], [1]]), 2)
    >>> laplacian.unstack_parts(laplacian @ laplacian.stack_parts(torch.tensor([[1.0], [0.0]])))
    tensor([[1.+0.j],
            [0.+1.j]])
    """

    def __init__(
        self,
        edge_index: Tensor,
        num_nodes: int,
        edge_weight: Tensor | None = None,
        charge: float = MAX_CHARGE,
        normalized: bool = True,
        lambda_max: LambdaMax = "bound",
        self_loops: bool = False,
    ) -> None:
        validate_charge(charge)
        directed = build_directed_adjacency(edge_index, num_nodes, edge_weight).astype(np.float64)
        directed = add_self_loops(directed) if self_loops else directed
        # One complex matrix keeps the symmetric and the antisymmetric part on the same sparsity pattern.
        parts = ((1 + 1j) / 2 * directed + (1 - 1j) / 2 * directed.T).tocsr()
        parts.eliminate_zeros()
        phase = 2 * math.pi * charge * parts.data.imag / parts.data.real
        magnitude = scipy.sparse.csr_array((parts.data.real, parts.indices, parts.indptr), parts.shape)
        diagonal = magnitude.sum(axis=1)
        if normalized:
            diagonal, magnitude = np.ones(num_nodes), normalize_adjacency(magnitude)
        # Unlike cos(pi / 2), sin(0) is exactly 0, which halves the stored entries at the default charge.
        factors = np.stack([np.sin(math.pi / 2 - np.abs(phase)), np.sin(phase)], 1)
        blocks = (magnitude.data[:, None] * factors) @ np.stack([np.eye(2), IMAGINARY_UNIT]).reshape(2, 4)
        adjacency = scipy.sparse.bsr_array(
            (blocks.reshape(-1, 2, 2), parts.indices, parts.indptr), (2 * num_nodes, 2 * num_nodes)
        ).tocsr()
        adjacency.eliminate_zeros()
        self.num_graph_nodes, self.charge = num_nodes, charge
        self._set_matrix(diagonal.repeat(2), adjacency, lambda_max)

    def stack_parts(self, x: Tensor) -> Tensor:
        """Convert a signal to the real form on which this operator acts.

        Args:
            x: A real or complex signal `[..., nodes, channels]`.

        Returns:
            The interleaved real and imaginary parts `[..., 2 * nodes, channels]`.
        """
        require(
            x.dim() >= 2 and x.shape[-2] == self.num_graph_nodes,
            f"expected a signal [..., nodes, channels] with {self.num_graph_nodes} nodes, "
            f"got shape {list(x.shape)}",
        )
        parts = (x.real, x.imag) if x.is_complex() else (x, torch.zeros_like(x))
        return torch.stack(parts, -2).flatten(-3, -2)

    def unstack_parts(self, x: Tensor) -> Tensor:
        """Invert `stack_parts`.

        Args:
            x: Interleaved real and imaginary parts `[..., 2 * nodes, channels]`.

        Returns:
            The complex signal `[..., nodes, channels]`.
        """
        return torch.complex(*x.unflatten(-2, (-1, 2)).unbind(-2))


def validate_charge(charge: float) -> None:
    """Raise `InputError` unless `charge` is in [0, 0.25]."""
    require(0 <= charge <= MAX_CHARGE, f"charge must be in [0, {MAX_CHARGE}], got {charge}")


def stack_signal(x: Tensor, operator: GraphOperator) -> Tensor:
    """Return `stack_parts(x)` for a `MagneticLaplacian`, and otherwise `x`."""
    return operator.stack_parts(x) if isinstance(operator, MagneticLaplacian) else x


def unstack_signal(x: Tensor, operator: GraphOperator) -> Tensor:
    """Return `unstack_parts(x)` for a `MagneticLaplacian`, and otherwise `x`."""
    return operator.unstack_parts(x) if isinstance(operator, MagneticLaplacian) else x
