"""The graph attention network."""

import torch
from torch import Tensor, nn

from qufg_lightning.data import Graph
from qufg_lightning.layers import Features, Projection
from qufg_lightning.networks.baselines.neighborhoods import Neighborhoods
from qufg_lightning.networks.interface import TrainingDefaults
from qufg_lightning.networks.limits import require_activation_memory, require_parameter_memory, validate_sizes


class GATLayer(nn.Module):
    """Concatenated attention heads, as PyG's `GATConv`. The output is `[nodes, heads * out_channels]`.

    Args:
        in_channels: The input width.
        out_channels: The width of each head.
        heads: The number of heads.
        dropout: The dropout rate of the input and of the attention weights.
    """

    def __init__(self, in_channels: int, out_channels: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.projection = Projection(in_channels, heads * out_channels, bias=False, dropout=dropout)
        # The attention vectors of the target node and the source node. The names are state-dict keys.
        self.own = nn.Parameter(nn.init.xavier_uniform_(torch.empty(heads, out_channels)))
        self.other = nn.Parameter(nn.init.xavier_uniform_(torch.empty(heads, out_channels)))
        self.bias = nn.Parameter(torch.zeros(heads * out_channels))

    def forward(self, x: Features, neighborhoods: Neighborhoods) -> Tensor:
        projected = self.projection(x)
        target, source = (projected @ torch.block_diag(*vectors).T for vectors in (self.own, self.other))
        rate = self.projection.dropout if self.training else 0.0
        out = neighborhoods.apply_attention(projected.unflatten(1, self.own.shape), target, source, rate)
        return out.flatten(1) + self.bias


class GAT(nn.Module):
    """Two attention layers with an ELU between them (Veličković et al. 2018). Edge weights are ignored.

    Args:
        in_channels: The number of input features.
        num_classes: The number of classes.
        hidden_channels: The width of each head of the first layer.
        heads: The number of heads of the first layer, which are concatenated.
        output_heads: The number of heads of the second layer, which are averaged.
        dropout: The dropout rate of both layers' inputs and of the attention weights.
    """

    training_defaults = TrainingDefaults(learning_rate=0.005)

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        hidden_channels: int = 8,
        heads: int = 8,
        output_heads: int = 1,
        dropout: float = 0.6,
    ) -> None:
        super().__init__()
        validate_sizes(hidden_channels=hidden_channels, heads=heads, output_heads=output_heads)
        require_parameter_memory(self, heads * hidden_channels * (in_channels + output_heads * num_classes))
        self.first = GATLayer(in_channels, hidden_channels, heads, dropout)
        self.last = GATLayer(heads * hidden_channels, num_classes, output_heads, dropout)

    def embed(self, graph: Graph) -> Tensor:
        """Compute the node embeddings.

        Args:
            graph: The input graph.

        Returns:
            The input of the last layer, `[nodes, heads * hidden_channels]`.
        """
        neighborhoods, layers = get_neighborhoods(graph), (self.first, self.last)
        widths = [neighborhoods.estimate_activation_width(*layer.own.shape) for layer in layers]
        require_activation_memory(self, graph, widths)
        return nn.functional.elu(self.first(graph.features, neighborhoods))

    def forward(self, graph: Graph) -> Tensor:
        """Classify the nodes.

        Args:
            graph: The input graph.

        Returns:
            The logits, `[nodes, classes]`.
        """
        head_logits = self.last(self.embed(graph), get_neighborhoods(graph))
        return head_logits.unflatten(1, self.last.own.shape).mean(1)


def get_neighborhoods(graph: Graph) -> Neighborhoods:
    """Return the cached `Neighborhoods` of `graph.adjacency`."""
    return graph.cached("neighborhoods", lambda: Neighborhoods(graph.adjacency.scipy, graph.device))
