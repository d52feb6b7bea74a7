"""Validation of edge lists, and construction of adjacency matrices."""

from typing import Any

import numpy as np
import scipy.sparse
from torch import Tensor

from qufg_lightning.errors import InputError, require, validate_count


def check_edges(edge_index: Tensor, num_nodes: int, edge_weight: Tensor | None = None) -> None:
    """Raise `InputError` for out-of-range node indices, and for negative or non-finite weights."""
    validate_count("the number of nodes", num_nodes)
    require(
        edge_index.dim() == 2 and edge_index.shape[0] == 2 and not edge_index.is_floating_point(),
        f"edge_index must be an integer tensor of shape [2, edges], got {edge_index.dtype} "
        f"of shape {list(edge_index.shape)}",
    )
    for node in map(int, edge_index.aminmax() if edge_index.numel() else ()):
        require(0 <= node < num_nodes, f"edge index {node} is out of range [0, {num_nodes - 1}]")
    if edge_weight is None:
        return
    require(
        edge_weight.shape == edge_index.shape[1:],
        f"expected one weight for each of {edge_index.shape[1]} edges, got shape {list(edge_weight.shape)}",
    )
    require(
        not edge_weight.requires_grad,
        "an operator gives edge_weight no gradient; detach it, or pass it to QUFGConv",
    )
    invalid_mask = ~(edge_weight.isfinite() & (edge_weight >= 0))
    if invalid_mask.any():
        edge = int(invalid_mask.nonzero()[0])
        raise InputError(f"weights must be finite and not negative; edge {edge} has {edge_weight[edge]:g}")


def build_directed_adjacency(edge_index: Tensor, num_nodes: int, edge_weight: Tensor | None = None) -> Any:
    """Build a SciPy CSR array. Duplicate edges count once if unweighted; otherwise weights are summed."""
    check_edges(edge_index, num_nodes, edge_weight)
    indices = edge_index.cpu().numpy().astype(np.int32 if num_nodes < 2**31 else np.int64)
    values = np.ones(indices.shape[1], bool) if edge_weight is None else edge_weight.cpu().double().numpy()
    return scipy.sparse.csr_array((values, tuple(indices)), shape=(num_nodes, num_nodes))


def build_symmetric_adjacency(edge_index: Tensor, num_nodes: int, edge_weight: Tensor | None = None) -> Any:
    """Build the float64 elementwise maximum of `build_directed_adjacency` and its transpose."""
    directed = build_directed_adjacency(edge_index, num_nodes, edge_weight)
    return directed.maximum(directed.T).astype(np.float64)


def compute_inverse_sqrt(degree: np.ndarray) -> np.ndarray:
    """Compute `degree ** -0.5`, with 0 for isolated nodes."""
    return np.divide(1, np.sqrt(degree), out=np.zeros_like(degree), where=degree > 0)


def normalize_adjacency(adjacency: Any) -> Any:
    """Compute `D^-1/2 A D^-1/2` for a symmetric CSR array A."""
    scale = compute_inverse_sqrt(adjacency.sum(axis=1))
    values = np.repeat(scale, np.diff(adjacency.indptr))
    values *= scale[adjacency.indices]
    values *= adjacency.data
    return scipy.sparse.csr_array((values, adjacency.indices, adjacency.indptr), shape=adjacency.shape)


def add_self_loops(adjacency: Any) -> Any:
    """Add a self-loop of weight 1 to each node that has none."""
    return (adjacency + scipy.sparse.diags_array((adjacency.diagonal() == 0).astype(np.float64))).tocsr()
