"""HAN's attention over meta-paths."""

from torch import Tensor, nn

from qufg_lightning.errors import validate_count
from qufg_lightning.layers.projection import MAX_CHANNELS
from qufg_lightning.ops.memory import require_parameter_memory, require_tensor_memory


class SemanticAttention(nn.Module):
    """A weighted mean of per-meta-path node embeddings z, with one weight per meta-path (Wang et al. 2019).

    The weights are `softmax_p(mean_i(q^T tanh(W z[p, i] + b)))`.

    Args:
        channels: Number of embedding channels.
        attention_channels: Number of rows of W, at most 65,536.

    Attributes:
        weights: The weights `[meta_paths]` of the last call, detached; None before the first call.

    >>> import torch
    >>> SemanticAttention(4, 8)(torch.ones(2, 3, 4)).shape
    torch.Size([3, 4])
    """

    def __init__(self, channels: int, attention_channels: int = 128) -> None:
        super().__init__()
        validate_count("attention_channels", attention_channels, maximum=MAX_CHANNELS)
        require_parameter_memory((channels, attention_channels), "attention_channels")
        self.key = nn.Linear(channels, attention_channels)
        self.query = nn.Linear(attention_channels, 1, bias=False)
        self.weights: Tensor | None = None

    def forward(self, embeddings: Tensor) -> Tensor:
        """Combine the embeddings of all meta-paths.

        Args:
            embeddings: `[meta_paths, nodes, channels]`.

        Returns:
            Their weighted mean `[nodes, channels]`.
        """
        shape = (2, *embeddings.shape[:-1], self.key.out_features)
        require_tensor_memory(embeddings, shape, "attention keys", "attention_channels")
        weights = self.query(self.key(embeddings).tanh().mean(1)).flatten().softmax(0)
        self.weights = weights.detach()
        return (weights @ embeddings.flatten(1)).view(embeddings.shape[1:])
