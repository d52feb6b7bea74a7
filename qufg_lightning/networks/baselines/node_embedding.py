"""The base class of the baselines that learn an embedding for each node."""

from abc import ABC, abstractmethod
from typing import ClassVar

import torch
from torch import Tensor, nn

from qufg_lightning.data import Graph
from qufg_lightning.errors import require
from qufg_lightning.layers import Projection
from qufg_lightning.networks.base import NodeGuard
from qufg_lightning.networks.baselines.walks import WalkGraph
from qufg_lightning.networks.interface import TrainingDefaults
from qufg_lightning.networks.limits import require_parameter_memory, validate_sizes
from qufg_lightning.networks.losses import compute_task_loss


class NodeEmbedding(nn.Module, ABC):
    """Embeddings trained on the edges only, and a linear head trained on the detached embeddings.

    Labels affect the embeddings only through the selection of the best epoch. An epoch is one batch.

    Args:
        num_classes: The number of classes.
        num_vectors: The number of embedded nodes, the target type first. A padding row is appended.
        channels: The embedding dimension.
        num_tables: The number of embeddings per node, which `embed` concatenates.
    """

    #: Whether only the target type has embeddings.
    target_only: ClassVar[bool] = False

    training_defaults = TrainingDefaults(weight_decay=0.01, monitor="val/roc_auc")

    def __init__(self, num_classes: int, num_vectors: int, channels: int, num_tables: int = 1) -> None:
        super().__init__()
        validate_sizes(channels=channels)
        require_parameter_memory(self, 2 * num_tables * num_vectors * channels)  # with context vectors
        self.head = Projection(num_tables * channels, num_classes)
        self.vectors = nn.Parameter((torch.rand(num_tables, num_vectors + 1, channels) - 0.5) / channels)
        self.guard, self.task_name = NodeGuard(), "classification"

    def configure_task(self, task_name: str) -> None:
        """Select the loss of the head.

        Args:
            task_name: "classification", "multilabel" or "regression".
        """
        self.task_name = task_name

    @abstractmethod
    def compute_structure_loss(self, graph: Graph) -> Tensor:
        """Sample a batch and compute the unsupervised loss of the embeddings.

        Args:
            graph: The input graph.

        Returns:
            The scalar loss.
        """

    def embed(self, graph: Graph) -> Tensor:
        """Compute the node embeddings.

        Args:
            graph: The input graph.

        Returns:
            The target nodes' embeddings, each scaled to a mean square of 1, `[nodes, tables * channels]`.
        """
        self.guard.check_graph(graph)
        vectors = self.vectors.detach()[:, : graph.num_nodes]
        return nn.functional.rms_norm(vectors, vectors.shape[-1:]).transpose(0, 1).flatten(1)

    def forward(self, graph: Graph) -> Tensor:
        """Classify the nodes.

        Args:
            graph: The input graph.

        Returns:
            The logits, `[nodes, classes]`.
        """
        return self.head(self.embed(graph))

    def training_loss(
        self, graph: Graph, nodes: Tensor, labels: Tensor, class_weight: Tensor | None = None
    ) -> Tensor:
        """Compute the head's supervised loss plus the unsupervised loss.

        Args:
            graph: The input graph.
            nodes: The indices of the training nodes.
            labels: Their classes, or their labels or scaled targets with NaN where missing.
            class_weight: The weight of each class, or of each label's positive examples.

        Returns:
            The scalar loss.
        """
        head_loss = compute_task_loss(
            self.task_name, self.head(self.embed(graph)[nodes]), labels, class_weight
        )
        return head_loss + self.compute_structure_loss(graph)

    def decay_rates(self, weight_decay: float) -> dict[nn.Parameter, float]:
        """Apply weight decay to the head only.

        Args:
            weight_decay: The module's rate.

        Returns:
            The rate of each parameter.
        """
        return dict.fromkeys(self.parameters(), 0.0) | dict.fromkeys(self.head.parameters(), weight_decay)

    def _get_walk_graph(self, graph: Graph) -> WalkGraph:
        """Return the cached `WalkGraph`, after validating its node count against `vectors`."""
        walk_graph = graph.cached(("walks", graph.device), lambda: WalkGraph(graph))
        vector_count = self.vectors.shape[1] - 1
        node_count = graph.num_nodes if self.target_only else walk_graph.padding_index
        require(
            vector_count == node_count,
            f"this network has vectors for {vector_count} nodes, and the graph has {node_count}",
        )
        return walk_graph
