"""The inputs of networks that train on mini-batches of nodes or of graphs."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from qufg_lightning.data.graph import Graph
from qufg_lightning.ops.reference import Addends
from qufg_lightning.spectral import GraphOperator, SparseMatrix
from qufg_lightning.spectral.laplacian import LambdaMax


@dataclass(eq=False)
class NodeSample:
    """A request for the logits of some nodes. A network that accepts it sets `takes_node_samples = True`.

    It stays on the host, since the graph may not fit on the device: the network fetches the rows it needs.

    Args:
        graph: The full graph.
        nodes: The indices of the requested nodes.
    """

    graph: Graph
    nodes: Tensor

    def to(self, device: torch.device | str, dtype: torch.dtype | None = None) -> Self:
        """Return this sample unchanged, for any `device` and `dtype`."""
        return self


class JoinedGraphs(Graph):
    """A batch of graphs, selected from the disjoint union of a dataset.

    Its matrices are sliced from the union's, which are built once. That is faster than building them for
    each batch, copies no edges from a GPU, and gives a graph the same operator in every batch.

    Args:
        union: All graphs, on the host.
        nodes: The indices in `union` of the batch's nodes, grouped by graph.
        edge_index: The edges among those nodes, indexed from 0.
        edge_weight: The edge weights, or None.
        batch: The graph index of each node, from 0 to `num_graphs - 1`.
        num_graphs: The number of graphs.
    """

    batch: Tensor

    def __init__(
        self,
        union: Graph,
        nodes: Tensor,
        edge_index: Tensor,
        edge_weight: Tensor | None,
        batch: Tensor,
        num_graphs: int,
    ) -> None:
        super().__init__(union.x.index_select(0, nodes), edge_index, edge_weight, batch=batch)
        self.num_graphs = num_graphs
        self._union, self._nodes = union, nodes.numpy()

    @property
    def adjacency(self) -> SparseMatrix:
        return self.slice_matrix("adjacency", lambda union: union.adjacency.scipy)

    def get_operator(
        self, normalized: bool = True, lambda_max: LambdaMax = "bound", self_loops: bool = False
    ) -> GraphOperator:
        options = (normalized, lambda_max, self_loops)
        operator = self._union.get_operator(*options)

        def build_shifted(union: Graph) -> Any:
            return operator.to_scipy() * (2 / operator.lambda_max) - scipy.sparse.eye_array(union.num_nodes)

        return self.cached(
            options,
            lambda: _MatrixOperator(
                self.slice_matrix(("shifted", options), build_shifted), operator.lambda_max
            ),
        )

    def slice_matrix(self, key: Hashable, build: Callable[[Graph], Any]) -> SparseMatrix:
        """Slice this batch's diagonal blocks from a matrix of the union.

        Args:
            key: The cache key of the matrix.
            build: Maps the union to a symmetric, block-diagonal SciPy CSR array with one block per graph.

        Returns:
            The submatrix `[nodes, nodes]`.
        """

        def slice_blocks() -> SparseMatrix:
            rows = self._union.cached(("matrix", key), lambda: build(self._union))[self._nodes]
            # A graph's nodes are consecutive, so a row and its columns have the same index offset.
            offsets = (self._nodes - np.arange(self.num_nodes)).astype(rows.indices.dtype)
            arrays = rows.data, rows.indices - np.repeat(offsets, np.diff(rows.indptr)), rows.indptr
            return SparseMatrix(scipy.sparse.csr_array(arrays, shape=(self.num_nodes,) * 2), symmetric=True)

        return self.cached(("matrix", key), slice_blocks)


class _MatrixOperator(GraphOperator):
    """An operator L that is given as the shifted matrix `S = 2 L / lambda_max - I`."""

    def __init__(self, shifted: SparseMatrix, lambda_max: float) -> None:
        self.shifted, self.num_nodes, self.lambda_max = shifted, shifted.shape[0], lambda_max

    def apply_shifted(
        self, x: Tensor, alpha: float = 1.0, addends: Addends = (), out: Tensor | None = None
    ) -> Tensor:
        return self.shifted.multiply(x, alpha, addends, out)
