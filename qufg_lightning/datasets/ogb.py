"""The conventions of the Open Graph Benchmark's node datasets (Hu et al. 2020)."""

import copy
from typing import Any

from torch_geometric.data import Data, HeteroData
from torch_geometric.utils import index_to_mask

from qufg_lightning.errors import require

MASK_NAMES = {"train": "train_mask", "valid": "val_mask", "test": "test_mask"}


def add_ogb_masks(graph: Data, split: dict[str, Any]) -> Data | HeteroData:
    """Return a copy of `graph` with masks from `get_idx_split()`. A typed graph becomes a `HeteroData`."""
    require(
        split.keys() >= MASK_NAMES.keys(),
        f"get_idx_split() must return the keys {', '.join(MASK_NAMES)}; got {', '.join(split)}",
    )
    graph = _convert_to_hetero_data(graph) if "edge_index_dict" in graph else copy.copy(graph)
    for subset, name in MASK_NAMES.items():
        if isinstance(split[subset], dict):
            for node_type, nodes in split[subset].items():
                graph[node_type][name] = index_to_mask(nodes, graph[node_type].num_nodes)
        else:
            graph[name] = index_to_mask(split[subset], graph.num_nodes)
    return graph


def _convert_to_hetero_data(graph: Data) -> HeteroData:
    """OGB stores a typed graph in a `Data` object, with one dictionary per attribute."""
    hetero_data = HeteroData()
    for name in ("num_nodes", "x", "y", "edge_index"):
        for type_key, value in graph.get(f"{name}_dict", {}).items():
            hetero_data[type_key][name] = int(value) if name == "num_nodes" else value
    return hetero_data
