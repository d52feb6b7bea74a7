"""The disjoint union of a set of graphs, and the collation of batches from it."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor
from torch_geometric.data import Data

from qufg_lightning.data.edges import Edges, read_edges, resolve_edge_weight
from qufg_lightning.data.graph import Graph
from qufg_lightning.data.samples import JoinedGraphs
from qufg_lightning.errors import InputError, require
from qufg_lightning.spectral.adjacency import build_symmetric_adjacency, check_edges


def join_graphs(dataset: Iterable[Data]) -> Data:
    """Return the disjoint union, with the graph indices in `batch` and the labels in `graph_labels`."""
    graphs = list(dataset)
    require(graphs, "the dataset has no graphs")
    edge_lists: list[Edges] = []
    for index, graph in enumerate(graphs):
        try:
            _validate_node_attributes(graph, graphs[0])
            edge_index, edge_weight = read_edges(graph)
            edge_lists.append((edge_index, edge_weight))
            check_edges(edge_index, graph.num_nodes, edge_weight)
            require(
                (edge_weight is None) == (edge_lists[0][1] is None), "all graphs or none need edge_weight"
            )
        except InputError as error:
            raise InputError(f"graph {index}: {error}") from None
    sizes = torch.tensor([graph.num_nodes for graph in graphs])
    edge_index, edge_weight = _join_edges(graphs, edge_lists, (sizes.cumsum(0) - sizes).tolist())
    if graphs[0].x is None:
        adjacency = build_symmetric_adjacency(edge_index, int(sizes.sum()), edge_weight)
        degree = torch.from_numpy(adjacency.sum(axis=1))
        x = torch.stack([torch.ones_like(degree), degree.log1p()], 1).float()
    else:
        x = torch.cat([graph.x.to_dense() for graph in graphs])
    batch = torch.repeat_interleave(sizes)
    return Data(x, edge_index, edge_weight=edge_weight, batch=batch, graph_labels=_join_labels(graphs))


def _join_labels(graphs: list[Data]) -> Tensor:
    """Return `[graphs, columns]`, with NaN for a graph without `y`."""
    labels = {index: torch.as_tensor(graph.y) for index, graph in enumerate(graphs) if graph.y is not None}
    width = next((y.numel() for y in labels.values()), 1)
    message = "y must be one class per graph, or targets `[1, targets]` of equal width"
    for index, y in labels.items():
        require(y.numel() == width, f"graph {index}: {message}; got shape {list(y.shape)}")
    is_per_node = all(y.shape[:1] == (graphs[index].num_nodes,) for index, y in labels.items())
    require(width == 1 or not is_per_node, f"{message}; got a row for each node")
    missing_label = torch.full((width,), math.nan, dtype=torch.float64)
    return torch.stack(
        [labels.get(index, missing_label).detach().cpu().flatten() for index in range(len(graphs))]
    )


def _validate_node_attributes(graph: Data, first_graph: Data) -> None:
    require(isinstance(graph, Data), f"expected a PyG Data object, got {type(graph).__name__}")
    require(graph.x is None or len(graph.x) == graph.num_nodes, "x must have one row for each node")
    shape, expected = (None if data.x is None else list(data.x.shape[1:]) for data in (graph, first_graph))
    require(shape == expected, f"its nodes have features of shape {shape}, and those of graph 0 {expected}")


def _join_edges(graphs: list[Data], edge_lists: list[Edges], offsets: list[int]) -> Edges:
    indices = [edges[0].long() + offset for edges, offset in zip(edge_lists, offsets, strict=True)]
    weights = [weight for _, weight in edge_lists if weight is not None]
    attributes = [graph.edge_attr.flatten() for graph in graphs if graph.edge_attr is not None]
    edges = torch.cat(indices, 1), torch.cat(weights) if weights else None
    return resolve_edge_weight(edges, torch.cat(attributes) if attributes else None, "the dataset")


class GraphCollator:
    """Selects batches from a disjoint union of graphs, without a loop over the graphs."""

    def __init__(self, union: Graph) -> None:
        assert union.batch is not None
        self.union, self.node_counts = union, union.batch.bincount()
        self.node_offsets = self.node_counts.cumsum(0) - self.node_counts
        edge_batch, order = union.batch[union.edge_index[0]].sort(stable=True)
        self.edge_counts = edge_batch.bincount(minlength=len(self.node_counts))
        self.edge_offsets = self.edge_counts.cumsum(0) - self.edge_counts
        self.local_edges = union.edge_index[:, order] - self.node_offsets[edge_batch]
        self.edge_weight = None if union.edge_weight is None else union.edge_weight[order]

    def __call__(self, graph_indices: Tensor) -> JoinedGraphs:
        sizes = self.node_counts[graph_indices]
        nodes, batch = _expand_ranges(self.node_offsets[graph_indices], sizes)
        edges, edge_batch = _expand_ranges(self.edge_offsets[graph_indices], self.edge_counts[graph_indices])
        edge_index = self.local_edges.index_select(1, edges) + (sizes.cumsum(0) - sizes)[edge_batch]
        edge_weight = None if self.edge_weight is None else self.edge_weight[edges]
        return JoinedGraphs(self.union, nodes, edge_index, edge_weight, batch, len(graph_indices))


def _expand_ranges(starts: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
    """Return the concatenated ranges `[start, start + count)`, and the range index of each element."""
    range_indices = torch.repeat_interleave(counts)
    offsets = (starts - counts.cumsum(0) + counts)[range_indices]
    return torch.arange(len(range_indices)) + offsets, range_indices
