"""Validation of a loaded PyG graph, and its conversion to the canonical form."""

import copy
import logging
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData

from qufg_lightning.data.direction import Direction, set_edges
from qufg_lightning.data.edges import read_edges, resolve_edge_weight
from qufg_lightning.data.features import clean_features
from qufg_lightning.data.labels import validate_labels
from qufg_lightning.errors import require, validate_choice
from qufg_lightning.spectral.hetero.chains import is_palindromic
from qufg_lightning.spectral.hetero.relations import Relations
from qufg_lightning.spectral.hetero.typed_edges import TypedEdges

log = logging.getLogger(__name__)

IDENTIFIER_KEYS = ("node_ids", "class_names")


def clean_graph(graph: Data, directed: Direction = "auto", lists_both_directions: bool = True) -> Data:
    """Return a shallow copy with float features, dense labels, and the edges of `set_edges`."""
    require(isinstance(graph, Data), f"expected a PyG Data or HeteroData object, got {type(graph).__name__}")
    data = _clean_node_attributes(graph)
    edges = resolve_edge_weight(read_edges(data), data.edge_attr)
    set_edges(data, edges, directed, lists_both_directions)
    return data


def clean_typed_graph(
    graph: HeteroData, target: str | None, meta_paths: Sequence[str] | None, binary: bool
) -> Data:
    """Return the cleaned attributes of the `target` node type, with `typed_edges` instead of `edge_index`."""
    target = _find_labelled_type(graph) if target is None else target
    validate_choice("target", target, graph.node_types)
    require("x" in graph[target], f"the {target} nodes have no features x, so they cannot be the target")
    data = _clean_node_attributes(Data(**graph[target]))

    sizes = {name: graph[name].num_nodes for name in graph.node_types}
    for name, size in sizes.items():
        require(size is not None, f"the number of {name} nodes is unknown; set their num_nodes")
    require(
        sizes[target] == len(data.x), f"there are {sizes[target]} {target} nodes but {len(data.x)} rows of x"
    )
    edges = {}
    for edge_type, store in graph.edge_items():
        name = f"the relation {'-'.join(edge_type)}"
        edges[edge_type] = resolve_edge_weight(read_edges(store, name), store.get("edge_attr"), name)
    data.typed_edges = TypedEdges.from_relations(Relations(sizes, edges), target, meta_paths, binary)

    if meta_paths is None:
        log.info("Meta-paths derived from the schema: %s", ", ".join(data.typed_edges.paths))
    for name in data.typed_edges.paths:
        if not is_palindromic(data.typed_edges.get_chain(name)):
            log.warning("The meta-path %s is not its own reverse. It is symmetrised.", name)
    return data


def _clean_node_attributes(graph: Data) -> Data:
    data = copy.copy(graph)
    # `data.cpu()` would visit every item of a list such as `node_ids`.
    for name, value in graph:
        if isinstance(value, Tensor):
            data[name] = value.cpu()
        elif isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and name not in IDENTIFIER_KEYS:
            data[name] = torch.tensor(value)
    data.x = clean_features(data.x)
    data.y = validate_labels(data.y, len(data.x))
    return data


def _find_labelled_type(graph: HeteroData) -> str:
    node_types = [name for name in graph.node_types if "y" in graph[name]]
    choices = ", ".join(node_types or graph.node_types)
    require(len(node_types) == 1, f"{len(node_types)} node types have labels; set target to one of {choices}")
    return node_types[0]
