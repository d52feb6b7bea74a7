"""Random walks over a graph's relations, sampled on the graph's device."""

from collections.abc import Sequence
from itertools import accumulate, cycle, islice
from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from qufg_lightning.data import TypedGraph
from qufg_lightning.data.graph import DEFAULT_META_PATH, Graph
from qufg_lightning.spectral.hetero.relations import EdgeType, Relations
from qufg_lightning.spectral.hetero.typed_edges import TypedEdges


def sample_indices(weights: Tensor, *shape: int) -> Tensor:
    """Sample indices with probabilities proportional to `weights`; the last index if all are zero."""
    bounds = weights.double().cumsum(0)
    points = torch.rand(shape, device=bounds.device, dtype=bounds.dtype) * bounds[-1]
    return torch.searchsorted(bounds[:-1], points, right=True)


class WalkStep:
    """A random-walk step, with transition probabilities proportional to the rows of a square `matrix`.

    A node without neighbours has a transition to the last node.
    """

    def __init__(self, matrix: Any, device: torch.device) -> None:
        num_nodes = matrix.shape[0]
        sinks = np.flatnonzero(matrix.sum(1) == 0)
        sink_edges = np.ones(len(sinks)), (sinks, np.full(len(sinks), num_nodes - 1))
        matrix = scipy.sparse.csr_array(matrix + scipy.sparse.coo_array(sink_edges, shape=matrix.shape))
        rows = np.repeat(np.arange(num_nodes), np.diff(matrix.indptr))
        # The entries of row i partition [i, i + 1), so one binary search covers all rows.
        bounds = np.cumsum(matrix.data / matrix.sum(1)[rows]).clip(rows, rows + 1)
        bounds[matrix.indptr[1:] - 1] = np.arange(1, num_nodes + 1)
        self.bounds = torch.from_numpy(bounds).to(device)
        self.neighbors = torch.from_numpy(matrix.indices).to(device, torch.long)

    def __call__(self, nodes: Tensor, uniform: Tensor) -> Tensor:
        return self.neighbors[torch.searchsorted(self.bounds, uniform + nodes, right=True)]


def sample_walks(starts: Tensor, steps: Sequence[WalkStep], length: int) -> Tensor:
    """Return the node indices `[starts, length]` of walks that cycle through `steps`."""
    # Sampled in float32, so that adding a node index in float64 is exact.
    uniforms = torch.rand(length - 1, len(starts), device=starts.device, dtype=torch.float32).double()
    nodes = [starts]
    for step, uniform in zip(islice(cycle(steps), length - 1), uniforms, strict=True):
        nodes.append(step(nodes[-1], uniform))
    return torch.stack(nodes, 1)


class WalkGraph:
    """One index space for the nodes of all types: the target type first, and `padding_index` last.

    A walk that reaches a node without neighbours continues at `padding_index`. An untyped graph has one
    relation and one meta-path.
    """

    def __init__(self, graph: Graph) -> None:
        edges = graph.typed_edges if isinstance(graph, TypedGraph) else _convert_to_typed_edges(graph)
        self.relations, self.paths, self.device = edges.relations, edges.paths, graph.device
        sizes = {edges.target: 0} | self.relations.sizes
        *offsets, self.padding_index = accumulate(sizes.values(), initial=0)
        self.offsets = dict(zip(sizes, offsets, strict=True))
        self.shape = (self.padding_index + 1,) * 2

    def build_matrix(self, edge_type: EdgeType) -> Any:
        """Return the adjacency matrix of one relation in the common index space."""
        entries = self.relations.matrices[edge_type].tocoo()
        rows = entries.row + self.offsets[edge_type.source]
        columns = entries.col + self.offsets[edge_type.destination]
        return scipy.sparse.csr_array((entries.data, (rows, columns)), shape=self.shape)

    def build_untyped_step(self) -> WalkStep:
        """Return a step along any relation, in either direction."""
        empty = scipy.sparse.csr_array(self.shape)
        return WalkStep(sum(map(self.build_matrix, self.relations.matrices), start=empty), self.device)

    def build_path_steps(self, name: str) -> list[WalkStep]:
        """Return the steps of a meta-path, each to any neighbour of the next type."""
        return [WalkStep(self.build_matrix(edge_type), self.device) for edge_type in self.paths[name]]

    def build_instance_sampler(self, name: str) -> tuple[Tensor, list[WalkStep]]:
        """Return start-node weights and steps that sample the instances of a meta-path uniformly."""
        completions, steps = np.ones(self.shape[0]), []
        for edge_type in reversed(self.paths[name]):
            matrix = self.build_matrix(edge_type) @ scipy.sparse.diags_array(completions)
            completions = matrix.sum(1)
            steps.append(WalkStep(matrix, self.device))
        return torch.from_numpy(completions).to(self.device), steps[::-1]


def _convert_to_typed_edges(graph: Graph) -> TypedEdges:
    edge_type = EdgeType("node", DEFAULT_META_PATH, "node")
    relations = Relations({"node": graph.num_nodes}, {edge_type: (graph.edge_index, graph.edge_weight)})
    return TypedEdges(relations, "node", {DEFAULT_META_PATH: (edge_type,)})
