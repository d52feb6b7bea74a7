"""A custom network that implements some optional interfaces.

qufg fit --model.network examples.multi_hop_network.MultiHopNetwork --model.network.num_hops 3
"""

import torch
from torch import Tensor, nn

from qufg_lightning.networks import Graph, TrainingDefaults


class MultiHopNetwork(nn.Module):
    """An MLP on a learned mixture of the features propagated over 0 to `num_hops` hops.

    Args:
        in_channels: The number of features.
        num_classes: The number of classes.
        hidden_channels: The width of the hidden layer.
        num_hops: The largest number of propagation steps.
    """

    training_defaults = TrainingDefaults(learning_rate=0.02, weight_decay=1e-4)

    def __init__(self, in_channels: int, num_classes: int, hidden_channels: int = 32, num_hops: int = 2):
        super().__init__()
        self.hop_logits = nn.Parameter(torch.zeros(num_hops + 1))
        self.hidden = nn.Linear(in_channels, hidden_channels)
        self.head = nn.Linear(hidden_channels, num_classes)

    def forward(self, graph: Graph) -> Tensor:
        return self.head(self.embed(graph))

    def embed(self, graph: Graph) -> Tensor:
        def propagate_features() -> Tensor:
            hops = [graph.x]
            for _ in self.hop_logits[1:]:
                hops.append(graph.adjacency @ hops[-1])
            return torch.stack(hops, -1)

        hops = graph.cached(("propagated features", len(self.hop_logits)), propagate_features)
        return self.hidden(hops @ self.hop_logits.softmax(0)).relu()

    def decay_rates(self, weight_decay: float) -> dict[nn.Parameter, float]:
        return {self.hop_logits: 0.0}

    def learned_values(self) -> dict[str, Tensor]:
        return {f"hop_weight/{hop}": weight for hop, weight in enumerate(self.hop_logits.softmax(0))}
