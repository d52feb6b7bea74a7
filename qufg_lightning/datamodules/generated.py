"""Synthetic labelled graphs of any size."""

from typing import Any

from torch_geometric.data import Data

from qufg_lightning.datamodules.base import GraphData
from qufg_lightning.datasets.generator import generate_graph


class GeneratedData(GraphData):
    """A seeded graph with communities of equal size as its classes, and skewed degrees.

    Args:
        size: The number of nodes.
        edges: The number of undirected edges; by default 5 for each node.
        features: The number of features. A node's features are its class centre plus standard normal noise.
        classes: The number of classes.
        homophily: The fraction of edges that connect two nodes of one class.
        skew: The expected degree of a class's r-th node is proportional to `r ** -skew`; 0 to 0.8.
        signal: The L2 norm of the class centres.
        graph_seed: The seed of the graph. `repeat` changes the split and the noise, not the graph.
    """

    def __init__(
        self,
        size: int = 10_000,
        edges: int | None = None,
        features: int = 32,
        classes: int = 8,
        homophily: float = 0.8,
        skew: float = 0.5,
        signal: float = 1.5,
        graph_seed: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.generator_arguments = (size, edges, features, classes, homophily, skew, signal, graph_seed)

    def load_graph(self) -> Data:
        return generate_graph(*self.generator_arguments)
