"""GraphSAGE with the mean aggregator, without neighbour sampling."""

import scipy.sparse
import torch
from torch import Tensor, nn

from qufg_lightning.data import Graph
from qufg_lightning.layers import Features, Projection
from qufg_lightning.networks.base import LayerStack
from qufg_lightning.spectral import SparseMatrix
from qufg_lightning.spectral.adjacency import build_symmetric_adjacency, compute_inverse_sqrt


class SAGELayer(nn.Module):
    """`X W_1 + D^-1 A X W_2 + b`, as PyG's `SAGEConv`, but aggregated at the output width."""

    def __init__(self, in_channels: int, out_channels: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.projection = Projection(in_channels, 2 * out_channels, bias=False, dropout=dropout)
        self.bias = nn.Parameter(torch.zeros(out_channels))

    def forward(self, x: Features, graph: Graph) -> Tensor:
        root, neighbors = self.projection(x).chunk(2, dim=1)
        return (
            root + graph.cached("neighbour mean", lambda: _build_mean_matrix(graph)) @ neighbors + self.bias
        )


class GraphSAGE(LayerStack):
    """GraphSAGE (Hamilton et al. 2017), without neighbour sampling or output normalisation.

    Args:
        in_channels: The number of input features.
        num_classes: The number of classes.
        hidden_channels: The width of the hidden layers.
        num_layers: The number of layers.
        dropout: The input dropout rate of every layer.
    """

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        hidden_channels: int = 16,
        num_layers: int = 2,
        dropout: float = 0.5,
    ) -> None:
        sizes = (in_channels, num_classes, hidden_channels, num_layers)
        super().__init__(SAGELayer, *sizes, "relu", dropout, dropout, expansion=2)


def _build_mean_matrix(graph: Graph) -> SparseMatrix:
    adjacency = build_symmetric_adjacency(graph.edge_index, graph.num_nodes, graph.edge_weight)
    inverse_degrees = compute_inverse_sqrt(adjacency.sum(axis=1)) ** 2
    return SparseMatrix(scipy.sparse.diags_array(inverse_degrees) @ adjacency)
