"""The batch of full-batch training."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import torch
from torch import Tensor

from qufg_lightning.data.graph import Graph


@dataclass(eq=False)
class NodeBatch:
    """A graph with the nodes to train on or to score.

    Args:
        graph: The network's only input.
        nodes: The node indices `[rows]`.
        labels: The rows of `nodes` in the data's `y`. `to` keeps their dtype.
    """

    graph: Graph
    nodes: Tensor
    labels: Tensor
    _copies: dict[Graph, "NodeBatch"] = field(default_factory=dict, init=False, repr=False)

    @property
    def indices(self) -> Tensor:
        """`nodes`, under the name that `MiniBatch` uses."""
        return self.nodes

    def select(self, outputs: Tensor) -> Tensor:
        """Select the rows that correspond to `labels`.

        Args:
            outputs: The network's output `[nodes, ...]`.

        Returns:
            The rows of `nodes`.
        """
        return outputs[self.nodes]

    def to(self, device: torch.device | str, dtype: torch.dtype | None = None) -> "NodeBatch":
        """Move the batch to a device.

        Args:
            device: The target device.
            dtype: The dtype of the floating-point tensors; by default unchanged.

        Returns:
            This batch if nothing changes, and otherwise a cached copy.
        """
        graph = self.graph.to(device, dtype)
        if graph is self.graph:
            return self
        if graph not in self._copies:
            with torch.inference_mode(False):
                self._copies[graph] = NodeBatch(graph, self.nodes.to(device), self.labels.to(device))
        return self._copies[graph]


class FullBatchLoader:
    """A loader of one batch, without the overhead of a `DataLoader` (about 1 ms per epoch)."""

    def __init__(self, batch: NodeBatch) -> None:
        self.batch = batch

    def __iter__(self) -> Iterator[NodeBatch]:
        yield self.batch

    def __len__(self) -> int:
        return 1
