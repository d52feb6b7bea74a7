"""Random insertion and removal of edges."""

import dataclasses
from abc import abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np
import scipy.sparse
import torch
from torch import Tensor
from torch_geometric.data import Data

from qufg_lightning.errors import InputError, require, validate_choice
from qufg_lightning.noise.base import Noise
from qufg_lightning.spectral.adjacency import build_symmetric_adjacency, check_edges
from qufg_lightning.spectral.hetero.chains import BYTES_PER_MATERIALIZED_EDGE, to_edge_list
from qufg_lightning.spectral.hetero.relations import EdgeType
from qufg_lightning.utils.memory import require_memory


class ColumnRanges(NamedTuple):
    """The entries of an adjacency matrix that may be modified: columns `starts[i]:stops[i]` of row i."""

    starts: np.ndarray
    stops: np.ndarray
    skip_diagonal: bool = False


class EdgeNoise(Noise):
    """The base class of random edge perturbations. They are symmetric and preserve self-loops."""

    max_rate: ClassVar[int] = 1

    def __init__(
        self, rate: float, relations: list[str] | None = None, seed: int = 0, test_only: bool = False
    ) -> None:
        super().__init__(seed, test_only)
        require(
            0 <= rate <= self.max_rate,
            f"{type(self).__name__} rate must be in [0, {self.max_rate}], got {rate}",
        )
        self.rate = rate
        self.relations = relations

    @abstractmethod
    def _perturb_edges(self, edges: Any, ranges: ColumnRanges, rng: np.random.Generator) -> Any:
        """Return a CSR array that replaces `edges`, a sorted COO array without duplicates or self-loops."""

    def corrupt(self, data: Data, generator: torch.Generator) -> Data:
        rng = np.random.default_rng(int(torch.randint(2**62, (), generator=generator)))
        if "typed_edges" in data:
            relations = self._perturb_relations(data.typed_edges.relations, rng)
            data.typed_edges = dataclasses.replace(data.typed_edges, relations=relations)
            return data
        require(self.relations is None, "relations requires a typed graph, but this graph has no types")
        # In a disjoint union of graphs, a new edge must not connect two different graphs.
        batch = data.get("batch", torch.zeros(data.num_nodes, dtype=torch.long))
        require((batch.diff() >= 0).all(), "batch must be sorted by graph index")
        return self._perturb_graph(data, batch, rng)

    def _perturb_graph(self, data: Data, batch: Tensor, rng: np.random.Generator) -> Data:
        adjacency = build_symmetric_adjacency(data.edge_index, data.num_nodes, data.edge_weight)
        stops = batch.bincount().cumsum(0)[batch].numpy()
        edge_index, weight = to_edge_list(self._perturb_symmetric_matrix(adjacency, stops, rng))
        edge_weight = None if data.edge_weight is None else weight.to(data.edge_weight)
        return replace_edges(data, edge_index, edge_weight)

    def _perturb_relations(self, relations: Any, rng: np.random.Generator) -> Any:
        names = [str(edge_type) for edge_type in relations.input_types]
        for name in self.relations or ():
            validate_choice("each item of relations", name, names)
        selected_names = set(names if self.relations is None else self.relations)

        def perturb_relation(edge_type: EdgeType, matrix: Any) -> Any:
            reverse_type = relations.reverse[edge_type]
            if selected_names.isdisjoint(map(str, (edge_type, reverse_type))):
                return matrix
            stops = np.full(matrix.shape[0], matrix.shape[1])
            ranges = ColumnRanges(np.zeros_like(stops), stops, edge_type.source == edge_type.destination)
            try:
                if reverse_type == edge_type:
                    return self._perturb_symmetric_matrix(matrix, stops, rng)
                perturbed = self._perturb_edges(_select_entries(matrix, ranges), ranges, rng)
            except InputError as error:
                raise InputError(f"in the relation {edge_type}, {error}") from None
            return _restore_self_loops(perturbed, matrix) if ranges.skip_diagonal else perturbed

        return relations.map_matrices(perturb_relation)

    def _perturb_symmetric_matrix(self, matrix: Any, stops: np.ndarray, rng: np.random.Generator) -> Any:
        ranges = ColumnRanges(np.arange(1, len(stops) + 1), stops)
        upper_triangle = self._perturb_edges(_select_entries(matrix, ranges), ranges, rng)
        return _restore_self_loops(upper_triangle + upper_triangle.T, matrix)


class RemoveEdges(EdgeNoise):
    """Remove random edges.

    Args:
        rate: The fraction of edges to remove; on a typed graph, from each relation.
        relations: On a typed graph, the relations to modify, such as `[author-writes-paper]`.
        seed: The seed of this noise.
        test_only: Apply the noise only for testing and prediction.
    """

    seed_key = "RemoveEdges"

    def _perturb_edges(self, edges: Any, ranges: ColumnRanges, rng: np.random.Generator) -> Any:
        return _filter_entries(edges, self._sample_keep_mask(edges.nnz, rng)).tocsr()

    def _perturb_graph(self, data: Data, batch: Tensor, rng: np.random.Generator) -> Data:
        """Mask an unweighted edge list that is sorted and symmetric, which is faster than rebuilding it."""
        check_edges(data.edge_index, data.num_nodes)
        edge_index = data.edge_index.cpu().long().numpy()
        if (
            data.edge_weight is not None
            or (reverse := _find_reverse_edges(edge_index, data.num_nodes)) is None
        ):
            return super()._perturb_graph(data, batch, rng)
        upper = np.flatnonzero(edge_index[0] < edge_index[1])
        keep_mask = np.ones(len(reverse), bool)
        keep_mask[upper] = keep_mask[reverse[upper]] = self._sample_keep_mask(len(upper), rng)
        return replace_edges(data, torch.from_numpy(edge_index.compress(keep_mask, axis=1)), None)

    def _sample_keep_mask(self, edge_count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.permutation(edge_count) >= round(self.rate * edge_count)


class AddEdges(EdgeNoise):
    """Connect random pairs of non-adjacent nodes. A new edge gets the weight of a random existing edge.

    Args:
        rate: The number of new edges per existing edge, at most 1000; on a typed graph, in each relation.
        relations: On a typed graph, the relations to modify, such as `[author-writes-paper]`.
        seed: The seed of this noise.
        test_only: Apply the noise only for testing and prediction.
    """

    seed_key = "AddEdges"
    max_rate = 1000

    def _perturb_edges(self, edges: Any, ranges: ColumnRanges, rng: np.random.Generator) -> Any:
        # Index the node pairs in row-major order and sample the unoccupied ones, without rejection sampling.
        row_ends = np.cumsum(ranges.stops - ranges.starts)
        row_offsets = row_ends - ranges.stops
        occupied = row_offsets[edges.row] + edges.col
        if ranges.skip_diagonal:
            occupied = np.sort(np.concatenate([occupied, row_offsets + np.arange(len(row_ends))]))
        added_count, capacity = round(self.rate * edges.nnz), int(row_ends[-1:].sum()) - len(occupied)
        require(
            added_count <= capacity,
            f"{added_count:,} edges cannot be added: only {capacity:,} pairs are unconnected",
        )
        hint = f"Reduce `rate` (got {self.rate})."
        require_memory(2 * BYTES_PER_MATERIALIZED_EDGE * added_count, f"adding {added_count:,} edges", hint)
        ranks = np.sort(rng.choice(capacity, added_count, replace=False, shuffle=False))
        pair_indices = ranks + np.searchsorted(occupied - np.arange(len(occupied)), ranks, side="right")
        rows = np.searchsorted(row_ends, pair_indices, side="right")
        indices = (rows.astype(edges.row.dtype), (pair_indices - row_offsets[rows]).astype(edges.col.dtype))
        return edges.tocsr() + scipy.sparse.csr_array(
            (rng.choice(edges.data, added_count), indices), edges.shape
        )


def replace_edges(data: Data, edge_index: Tensor, edge_weight: Tensor | None) -> Data:
    """Assign new edges to `data` and drop `edge_attr`, which describes the previous edges."""
    data.edge_index, data.edge_weight, data.edge_attr = edge_index, edge_weight, None
    return data


def _find_reverse_edges(edge_index: np.ndarray, num_nodes: int) -> np.ndarray | None:
    """Return the index of each edge's reverse, or None unless the edges are sorted, unique and symmetric."""
    source, target = edge_index
    if (source[1:] < source[:-1]).any() or max(num_nodes, len(source)) >= 2**31:
        return None
    row_starts = np.concatenate([[0], np.bincount(source, minlength=num_nodes).cumsum()]).astype(np.int32)
    entries = (np.arange(len(source), dtype=np.int32), target.astype(np.int32), row_starts)
    matrix = scipy.sparse.csr_array(entries, (num_nodes, num_nodes))
    transposed = matrix.tocsc()
    is_symmetric = np.array_equal(transposed.indptr, row_starts) and np.array_equal(
        transposed.indices, matrix.indices
    )
    return transposed.data if is_symmetric and matrix.has_canonical_format else None


def _select_entries(matrix: Any, ranges: ColumnRanges) -> Any:
    """Return the nonzero entries within `ranges` as a sorted COO array."""
    entries = (matrix if matrix.has_sorted_indices else matrix.sorted_indices()).tocoo(copy=False)
    mask = (entries.col >= np.repeat(ranges.starts, np.diff(matrix.indptr))) & (entries.data != 0)
    if ranges.skip_diagonal:
        mask &= entries.row != entries.col
    return _filter_entries(entries, mask)


def _filter_entries(entries: Any, mask: np.ndarray) -> Any:
    index = np.flatnonzero(mask)  # faster than applying the Boolean mask three times
    coordinates = (entries.row[index], entries.col[index])
    return scipy.sparse.coo_array((entries.data[index], coordinates), entries.shape)


def _restore_self_loops(perturbed: Any, original: Any) -> Any:
    diagonal = original.diagonal()
    return perturbed + scipy.sparse.diags_array(diagonal) if diagonal.any() else perturbed
