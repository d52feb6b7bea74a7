"""The input of a network on a graph with several types of nodes or edges."""

import logging
from typing import Any

import torch
from torch import Tensor

from qufg_lightning.data.graph import Graph
from qufg_lightning.spectral import GraphOperator
from qufg_lightning.spectral.hetero.chains import to_edge_list
from qufg_lightning.spectral.hetero.typed_edges import TypedEdges
from qufg_lightning.spectral.laplacian import LambdaMax

log = logging.getLogger(__name__)


class TypedGraph(Graph):
    """The nodes of one type, connected by meta-paths.

    `operators` has one Laplacian for each meta-path. A network for untyped graphs receives their sum,
    with a warning: `laplacian` applies it as a chain of products, while `edge_index`, `edge_weight` and
    `adjacency` materialise it.

    Args:
        x: The features `[nodes, features]` of the target type.
        typed_edges: The relations and meta-paths.
        y: As in `Graph`.
        node_key: As in `Graph`.
    """

    def __init__(
        self, x: Tensor, typed_edges: TypedEdges, y: Tensor | None = None, node_key: str | None = None
    ) -> None:
        self.x, self.typed_edges, self.y, self.node_key = x, typed_edges, y, node_key

    @property
    def edge_index(self) -> Tensor:  # type: ignore[override]
        """The edges `[2, edges]` of the sum of all meta-paths."""
        return self.build_edges()[0]

    @property
    def edge_weight(self) -> Tensor | None:  # type: ignore[override]
        """The weights of `edge_index`, or None if the meta-paths are binary."""
        return self.build_edges()[1]

    @property
    def meta_paths(self) -> list[str]:
        return list(self.typed_edges.paths)

    @property
    def joint_laplacian(self) -> GraphOperator:
        return self._get_laplacian(tuple(self.meta_paths), True, "bound", False)

    def build_edges(self, *names: str) -> tuple[Tensor, Tensor | None]:
        """Materialise the sum of some meta-paths.

        Args:
            *names: The meta-paths; by default all.

        Returns:
            The edges `[2, edges]`, and their weights `[edges]` or None if the meta-paths are binary.
        """

        def build_edge_list() -> tuple[Tensor, Tensor | None]:
            if not names:
                self._warn_about_sum()
            edge_index, weight = to_edge_list(self.typed_edges.build_adjacency(names))
            weight = weight.to(self.device, torch.promote_types(self.dtype, torch.float32))
            return edge_index.to(self.device), None if self.typed_edges.binary else weight

        return self.cached(("edges", names), build_edge_list)

    def get_operator(
        self, normalized: bool = True, lambda_max: LambdaMax = "bound", self_loops: bool = False
    ) -> GraphOperator:
        self._warn_about_sum()
        return self._get_laplacian(tuple(self.meta_paths), normalized, lambda_max, self_loops)

    def get_operators(
        self, normalized: bool = True, lambda_max: LambdaMax = "bound", self_loops: bool = False
    ) -> list[GraphOperator]:
        return [self._get_laplacian((name,), normalized, lambda_max, self_loops) for name in self.meta_paths]

    def _get_laplacian(self, *options: Any) -> GraphOperator:
        return self.cached(("laplacian", options), lambda: self.typed_edges.build_laplacian(*options))

    def _warn_about_sum(self) -> None:
        message = (
            "This network receives the %d meta-paths as one graph, their sum. To weight them separately, "
            "use MetaPathQUFG; to select one, set the data's meta_paths."
        )
        if len(self.meta_paths) > 1:
            self.cached("sum warning", lambda: log.warning(message, len(self.meta_paths)))
