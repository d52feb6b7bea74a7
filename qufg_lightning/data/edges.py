"""Reading edges and their weights from PyG's attributes."""

import logging
from typing import Any

import torch
from torch import Tensor
from torch_geometric.utils import to_edge_index

from qufg_lightning.errors import require

log = logging.getLogger(__name__)

Edges = tuple[Tensor, Tensor | None]


def read_edges(store: Any, name: str = "the graph") -> Edges:
    """Return the `edge_index` and `edge_weight` of a PyG graph or relation, which may have an `adj_t`."""
    edge_index, edge_weight = store.get("edge_index"), store.get("edge_weight")
    if edge_index is None and "adj_t" in store:
        adjacency = store["adj_t"]
        transposed, values = to_edge_index(adjacency.to_sparse() if torch.is_tensor(adjacency) else adjacency)
        # `ToSparseTensor` fills in ones for a graph without `edge_weight`.
        has_placeholders = "edge_attr" in store and (values == 1).all()
        edge_index, edge_weight = transposed.flip(0), edge_weight if has_placeholders else values
    require(isinstance(edge_index, Tensor), f"{name} has no edge_index tensor and no adj_t")
    return edge_index, None if edge_weight is None else torch.as_tensor(edge_weight).flatten()


def resolve_edge_weight(edges: Edges, edge_attr: Tensor | None, name: str = "the graph") -> Edges:
    """Return unweighted `edges` with `edge_attr` as weights, if it is one non-negative float per edge."""
    edge_index, edge_weight = edges
    if edge_weight is not None or edge_attr is None:
        return edges
    values = torch.as_tensor(edge_attr).detach().cpu()
    if values.numel() != edge_index.shape[-1]:
        log.info("The edge_attr of %s is not used: it does not have one value per edge.", name)
    elif (values == 1).all():
        return edges
    elif values.is_floating_point() and (values.isfinite() & (values >= 0)).all():
        log.info("The edge_attr of %s is used as edge_weight.", name)
        return edge_index, values.flatten()
    else:
        log.warning(
            "The edge_attr of %s is not used: it has integer, negative or non-finite values. To weight the "
            "edges, set edge_weight; otherwise delete edge_attr.",
            name,
        )
    return edges
