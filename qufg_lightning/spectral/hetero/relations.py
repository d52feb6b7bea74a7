"""The edges of a typed graph, as one matrix per relation and direction."""

import copy
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from torch import Tensor

from qufg_lightning.errors import InputError, require
from qufg_lightning.spectral.adjacency import build_directed_adjacency
from qufg_lightning.spectral.hetero.chains import are_transposes


class EdgeType(NamedTuple):
    """PyG's edge type, such as `("author", "writes", "paper")`."""

    source: str
    name: str
    destination: str

    def __str__(self) -> str:
        return "-".join(self)


class Relations:
    """Every relation of a typed graph as a SciPy CSR array `[sources, destinations]`.

    Each relation has a reverse: the input relation that is exactly its transpose, or a new `rev_<name>`.

    Args:
        sizes: The number of nodes of each type.
        edges: `(edge_index, edge_weight or None)` for each `(source, name, destination)`.
    """

    def __init__(
        self, sizes: Mapping[str, int], edges: Mapping[tuple[str, str, str], tuple[Tensor, Tensor | None]]
    ) -> None:
        self.sizes = dict(sizes)
        self.input_types = [EdgeType(*edge_type) for edge_type in edges]
        self.matrices = {key: self._build_matrix(key, *edges[key]) for key in self.input_types}
        self.reverse: dict[EdgeType, EdgeType] = {}
        # One direction of each relation.
        self.forward_types: list[EdgeType] = []
        for edge_type in self.input_types:
            if edge_type not in self.reverse:
                reverse_type = self._find_reverse(edge_type) or self._add_reverse(edge_type)
                self.reverse |= {edge_type: reverse_type, reverse_type: edge_type}
                self.forward_types.append(edge_type)

    def get_outgoing_types(self, node_type: str) -> list[EdgeType]:
        return [edge_type for edge_type in self.matrices if edge_type.source == node_type]

    def map_matrices(self, transform: Callable[[EdgeType, Any], Any]) -> Self:
        """Return a copy with `transform(edge_type, matrix)` applied per relation; reverses are transposes."""
        result = copy.copy(self)
        result.matrices = dict(self.matrices)
        for edge_type in self.forward_types:
            matrix = transform(edge_type, self.matrices[edge_type])
            result.matrices[self.reverse[edge_type]] = matrix.T.tocsr()
            result.matrices[edge_type] = matrix
        return result

    def _build_matrix(self, edge_type: EdgeType, edge_index: Tensor, edge_weight: Tensor | None) -> Any:
        node_types = edge_type.source, edge_type.destination
        try:
            for node_type in node_types:
                require(node_type in self.sizes, f"the node types are {', '.join(self.sizes)}")
            shape = [self.sizes[node_type] for node_type in node_types]
            matrix = build_directed_adjacency(edge_index, max(*shape, 1), edge_weight).astype(np.float64)
            for node_type, size, nodes in zip(node_types, shape, edge_index, strict=True):
                index = int(nodes.max()) if len(nodes) else -1
                require(index < size, f"edge index {index} is out of range for {size} {node_type} nodes")
        except InputError as error:
            raise InputError(f"in the relation {edge_type}, {error}") from None
        matrix.resize(*shape)
        matrix.eliminate_zeros()
        return matrix

    def _find_reverse(self, edge_type: EdgeType) -> EdgeType | None:
        for other in self.input_types:
            is_opposite = (other.source, other.destination) == (edge_type.destination, edge_type.source)
            is_candidate = is_opposite and other not in self.reverse
            if is_candidate and are_transposes(self.matrices[edge_type], self.matrices[other]):
                return other
        return None

    def _add_reverse(self, edge_type: EdgeType) -> EdgeType:
        reverse_type = EdgeType(edge_type.destination, f"rev_{edge_type.name}", edge_type.source)
        while reverse_type in self.matrices:
            reverse_type = reverse_type._replace(name=f"rev_{reverse_type.name}")
        self.matrices[reverse_type] = self.matrices[edge_type].T.tocsr()
        return reverse_type
