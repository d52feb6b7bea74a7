"""Conversion of PyG's graph input formats to an edge list and its operator."""

from typing import Any

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary
from torch_geometric import EdgeIndex
from torch_geometric.utils import is_sparse, to_edge_index

from qufg_lightning.errors import InputError, require
from qufg_lightning.spectral import Laplacian

_cache = WeakIdKeyDictionary()


def convert_to_edge_list(
    graph: Any, edge_weight: Tensor | None, num_nodes: int
) -> tuple[Tensor, Tensor | None]:
    """Return `edge_index` and `edge_weight` for an edge list, an `EdgeIndex` or a sparse adjacency matrix."""
    if isinstance(graph, EdgeIndex):
        return graph.as_tensor(), edge_weight
    if isinstance(graph, Tensor) and graph.layout == torch.strided:
        return graph, edge_weight
    if not is_sparse(graph):
        raise InputError(f"edge_index must be [2, edges], a sparse matrix or an operator, got {type(graph)}")
    shape = list(graph.size() if isinstance(graph, Tensor) else graph.sizes())
    require(shape == [num_nodes] * 2, f"expected an adjacency matrix of shape {[num_nodes] * 2}, got {shape}")
    require(
        edge_weight is None, "edge_weight must be None with a sparse matrix, whose values are the weights"
    )
    edge_index, weights = to_edge_index(graph)
    return edge_index.flip(0), weights  # PyG passes the transpose


def get_cached_laplacian(
    edge_index: Tensor, num_nodes: int, edge_weight: Tensor | None, owner: Any = None
) -> Laplacian:
    """Return the Laplacian, cached while the graph is unchanged and `owner` exists.

    The default owner is the memory of `edge_index`, which its views and a compiled backward pass share.
    """
    owner = edge_index.untyped_storage() if owner is None else owner
    edge_weight = None if edge_weight is None else edge_weight.detach()
    if owner in _cache:
        edges, weights, laplacian = _cache[owner]
        has_same_edges = _is_equal(edges, edge_index) and _is_equal(weights, edge_weight)
        if has_same_edges and laplacian.num_nodes == num_nodes:
            return laplacian
    laplacian = Laplacian(edge_index, num_nodes, edge_weight)
    _cache[owner] = edge_index.clone(), None if edge_weight is None else edge_weight.clone(), laplacian
    return laplacian


def _is_equal(cached: Tensor | None, current: Tensor | None) -> bool:
    if cached is None or current is None:
        return cached is current
    return torch.equal(cached, current)
