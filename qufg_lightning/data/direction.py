"""The directed form of a graph's edges, which is stored in addition to the symmetrised form."""

import logging
from typing import Any, Literal

import numpy as np
import scipy.sparse
import torch
from torch_geometric.data import Data

from qufg_lightning.data.edges import Edges
from qufg_lightning.spectral.adjacency import build_directed_adjacency, build_symmetric_adjacency
from qufg_lightning.spectral.hetero.chains import to_edge_list

log = logging.getLogger(__name__)

Direction = bool | Literal["auto"]


def set_edges(data: Data, edges: Edges, directed: Direction, lists_both_directions: bool) -> None:
    """Assign the symmetrised `edges` to `data`, and their directed form if the graph is directed.

    Args:
        data: The graph to modify.
        edges: The edges as given. A symmetrised edge gets the larger of its two weights.
        directed: "auto" means directed if some edges between distinct nodes, but not all, have a reverse.
        lists_both_directions: Whether the source lists an undirected edge in both directions.
    """
    matrix = build_directed_adjacency(edges[0], len(data.x), edges[1])
    matrix.eliminate_zeros()
    symmetric = matrix.maximum(matrix.T)
    loop_count = np.count_nonzero(matrix.diagonal())
    edge_count, one_way_count = matrix.nnz - loop_count, symmetric.nnz - matrix.nnz
    is_directed = 0 < one_way_count < edge_count if directed == "auto" else directed
    data.edge_index, data.edge_weight = _convert_to_edges(symmetric, edges[1])
    data.directed_edge_index, data.directed_edge_weight = (
        _convert_to_edges(matrix, edges[1]) if is_directed else (None, None)
    )
    summary = f"{edge_count - one_way_count:,} of {edge_count:,} edges have their reverse"
    if is_directed:
        log.info("Direction: directed; %s. To ignore direction, set --data.directed false.", summary)
    elif directed == "auto" and (matrix != symmetric).nnz:
        summary += "" if one_way_count else ", some with another weight"
        level = logging.WARNING if lists_both_directions or not one_way_count else logging.INFO
        message = "Direction: undirected; %s. The graph is symmetrised unless --data.directed is true."
        log.log(level, message, summary)
    elif lists_both_directions and one_way_count:
        log.warning("Direction: ignored; %s. The graph is symmetrised.", summary)
    else:
        log.info("Direction: undirected; %s.", summary)


def reconcile_direction(data: Data, generator: torch.Generator) -> None:
    """Update the directed edges of `data` after a change of its symmetrised edges.

    A remaining pair of nodes keeps its directions and the ratio of their weights. A new pair is connected
    in both directions as often as the original pairs were, and otherwise in one random direction.
    """
    edges = data.directed_edge_index, data.get("directed_edge_weight")
    original = build_directed_adjacency(edges[0], data.num_nodes, edges[1]).astype(np.float64)
    symmetric = build_symmetric_adjacency(data.edge_index, data.num_nodes, data.edge_weight)
    pairs = scipy.sparse.triu(symmetric).tocoo()
    weights = np.stack([_get_entries(original, *pairs.coords), _get_entries(original, *pairs.coords[::-1])])
    is_new = ~weights.any(0)
    pair_count = scipy.sparse.triu(original + original.T, 1).nnz
    mutual_fraction = scipy.sparse.triu(original.multiply(original.T), 1).nnz / max(1, pair_count)
    draws = torch.rand(2, int(is_new.sum()), generator=generator).numpy()
    weights[:, is_new] = np.stack([draws[0] < 0.5, draws[0] >= 0.5]) | (draws[1] < mutual_fraction)
    weights *= pairs.data / weights.max(0)
    forward, backward = (scipy.sparse.csr_array((values, pairs.coords), pairs.shape) for values in weights)
    data.directed_edge_index, data.directed_edge_weight = _convert_to_edges(
        forward.maximum(backward.T), data.edge_weight
    )


def _get_entries(matrix: Any, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return matrix[rows, columns] if len(rows) else np.empty(0)


def _convert_to_edges(matrix: Any, like: torch.Tensor | None) -> Edges:
    """Return the entries of `matrix`, with weights in the precision of `like`, or without if it is None."""
    edge_index, weight = to_edge_list(matrix)
    return edge_index, None if like is None else weight.to(torch.promote_types(like.dtype, torch.float32))
