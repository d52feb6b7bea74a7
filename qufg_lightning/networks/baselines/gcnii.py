"""GCNII: a deep GCN with initial residuals and identity mappings."""

import torch
from torch import Tensor, nn

from qufg_lightning.data import Graph
from qufg_lightning.errors import validate_fraction, validate_non_negative
from qufg_lightning.layers import Projection
from qufg_lightning.networks.limits import require_activation_memory, require_parameter_memory, validate_sizes
from qufg_lightning.ops.dropout import apply_dropout


class GCNII(nn.Module):
    """GCNII (Chen et al. 2020), with the paper's settings for Cora.

    With `beta_l = log(theta / l + 1)`, layer `l` computes
    `H_l = relu(((1 - alpha) Â H_(l-1) + alpha H_0) ((1 - beta_l) I + beta_l W_l))`.

    Args:
        in_channels: The number of input features.
        num_classes: The number of classes.
        hidden_channels: The width of every layer.
        num_layers: The number of convolutions between the first and the last linear map.
        alpha: The weight of the initial residual.
        theta: The paper's lambda, under PyG's name. Smaller values keep the layers closer to the identity.
        dropout: The input dropout rate of every layer.
        conv_weight_decay: The weight decay of the convolutions. The two linear maps use the module's.
    """

    betas: Tensor

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        hidden_channels: int = 64,
        num_layers: int = 64,
        alpha: float = 0.1,
        theta: float = 0.5,
        dropout: float = 0.6,
        conv_weight_decay: float = 0.01,
    ) -> None:
        super().__init__()
        validate_sizes(hidden_channels=hidden_channels, num_layers=num_layers)
        validate_fraction("alpha", alpha)
        validate_non_negative("theta", theta)
        validate_non_negative("conv_weight_decay", conv_weight_decay)
        require_parameter_memory(self, hidden_channels * (in_channels + num_layers * hidden_channels))
        self.activation_widths = [hidden_channels] * (num_layers + 1) + [num_classes]
        self.first = Projection(in_channels, hidden_channels, dropout=dropout)
        self.last = Projection(hidden_channels, num_classes, dropout=dropout)
        bound = hidden_channels**-0.5
        shape = (num_layers, hidden_channels, hidden_channels)
        self.weights = nn.Parameter(torch.empty(shape).uniform_(-bound, bound))
        self.register_buffer("betas", (theta / torch.arange(1, num_layers + 1)).log1p(), persistent=False)
        self.dropout, self.alpha, self.conv_weight_decay = dropout, alpha, conv_weight_decay

    def embed(self, graph: Graph) -> Tensor:
        """Compute the node embeddings.

        Args:
            graph: The input graph.

        Returns:
            The output of the last convolution, `[nodes, hidden_channels]`.
        """
        require_activation_memory(self, graph, self.activation_widths)
        identity = torch.eye(self.weights.shape[1], dtype=self.weights.dtype, device=self.weights.device)
        x = initial = self.first(graph.features).relu()
        for weight in identity.lerp(self.weights, self.betas[:, None, None]).unbind():
            smoothed = graph.adjacency @ apply_dropout(x, self.dropout, self.training)
            x = (smoothed.lerp(initial.to(smoothed.dtype), self.alpha) @ weight).relu_()
        return x

    def forward(self, graph: Graph) -> Tensor:
        """Classify the nodes.

        Args:
            graph: The input graph.

        Returns:
            The logits, `[nodes, classes]`.
        """
        return self.last(self.embed(graph))

    def decay_rates(self, weight_decay: float) -> dict[nn.Parameter, float]:
        """Set the weight decay of the convolutions.

        Args:
            weight_decay: The module's rate.

        Returns:
            The rate `conv_weight_decay` for `weights`.
        """
        return {self.weights: self.conv_weight_decay}
