"""A mini-batch of nodes or graphs."""

from typing import Any, Self

import torch
from torch import Tensor

from qufg_lightning.errors import require


class MiniBatch:
    """One rank's shard of a batch. The network receives `graph` and returns one row per label.

    Args:
        graph: A `NodeSample` or `JoinedGraphs`.
        indices: The dataset indices of the nodes or graphs, on the host.
        labels: The rows of `indices` in the data's `y`. `to` keeps their dtype.
        weight: Scales this shard's mean loss, so that the mean over the ranks equals that of the batch.
    """

    def __init__(self, graph: Any, indices: Tensor, labels: Tensor, weight: float = 1.0) -> None:
        self.graph, self.indices, self.labels, self.weight = graph, indices, labels, weight

    def select(self, outputs: Tensor) -> Tensor:
        """Select the rows that correspond to `labels`.

        Args:
            outputs: The network's output, which must have one row per label.

        Returns:
            `outputs`, unchanged.
        """
        require(
            len(outputs) == len(self.labels),
            f"the network returned {len(outputs)} rows for a batch of {len(self.labels)}. "
            "To classify graphs, use a network that pools the nodes of each graph, such as GraphQUFG.",
        )
        return outputs

    def to(self, device: torch.device | str, dtype: torch.dtype | None = None) -> Self:
        """Move the batch to a device.

        Args:
            device: The target device.
            dtype: The dtype of the floating-point tensors; by default unchanged.

        Returns:
            A new batch, whose `indices` stay on the host.
        """
        labels = self.labels.to(device, non_blocking=True)
        return type(self)(self.graph.to(device, dtype), self.indices, labels, self.weight)
