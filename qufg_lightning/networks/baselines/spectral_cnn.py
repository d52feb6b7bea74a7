"""The Spectral CNN: a learned gain for each eigenvector of the Laplacian."""

from functools import partial

import torch
from torch import Tensor, nn

from qufg_lightning.data import Graph
from qufg_lightning.errors import validate_count
from qufg_lightning.layers import Features, Projection
from qufg_lightning.networks.base import FirstLayerDecayStack, NodeGuard
from qufg_lightning.spectral.partial_basis import partial_basis


class SpectralLayer(nn.Module):
    """`U diag(theta) U^T X W` on the lowest eigenvectors `U`; `theta` is initialised to 1."""

    def __init__(self, in_channels: int, out_channels: int, dropout: float, num_modes: int) -> None:
        super().__init__()
        self.projection = Projection(in_channels, out_channels, bias=False, dropout=dropout)
        self.gains = nn.Parameter(torch.ones(num_modes, 1))

    def forward(self, x: Features, graph: Graph) -> Tensor:
        mode_count = len(self.gains)
        basis = graph.cached(
            ("lowest modes", mode_count), lambda: partial_basis(graph.laplacian, mode_count, "lowest")
        )
        return basis.inverse_transform(self.gains * basis.transform(self.projection(x)))


class SpectralCNN(FirstLayerDecayStack):
    """The Spectral CNN (Bruna et al. 2014) with one filter for all channels, as in Xu et al. (2019).

    Args:
        in_channels: The number of input features.
        num_classes: The number of classes.
        num_nodes: The number of nodes.
        hidden_channels: The width of the hidden layers.
        num_layers: The number of layers.
        num_modes: The maximum number of eigenvectors, lowest first. None computes all of them, densely.
        dropout: The input dropout rate of every layer.
    """

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        num_nodes: int,
        hidden_channels: int = 16,
        num_layers: int = 2,
        num_modes: int | None = None,
        dropout: float = 0.5,
    ) -> None:
        num_modes = num_nodes if num_modes is None else min(num_modes, num_nodes)
        validate_count("num_modes", num_modes)
        sizes = (in_channels, num_classes, hidden_channels, num_layers)
        super().__init__(partial(SpectralLayer, num_modes=num_modes), *sizes, "relu", dropout, dropout)
        self.guard = NodeGuard()
