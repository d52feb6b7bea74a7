"""Label propagation: a control that ignores the features."""

import torch
from torch import Tensor, nn

from qufg_lightning.data import Graph
from qufg_lightning.errors import require
from qufg_lightning.networks.limits import require_activation_memory, validate_sizes


class LabelPropagation(nn.Module):
    """Propagates the one-hot training labels `Y` along the edges (Zhou et al. 2004). It has no parameters.

    Each iteration computes `F = alpha D^(-1/2) A D^(-1/2) F + (1 - alpha) Y`. For multi-label classification,
    the positives and the negatives of each label are propagated as two classes. Regression is not supported.

    Args:
        in_channels: Unused: the features are ignored.
        num_classes: The number of classes.
        num_steps: The number of iterations, starting from F = Y.
        alpha: The weight of the neighbours.
    """

    def __init__(self, in_channels: int, num_classes: int, num_steps: int = 50, alpha: float = 0.9) -> None:
        super().__init__()
        validate_sizes(num_steps=num_steps)
        require(0 < alpha < 1, f"alpha must be in (0, 1), got {alpha}")
        self.num_classes, self.num_steps, self.alpha = num_classes, num_steps, alpha
        self.is_multilabel = False

    def configure_task(self, task_name: str) -> None:
        """Select the form of the labels, or raise `InputError` for regression.

        Args:
            task_name: "classification" or "multilabel".
        """
        require(
            task_name != "regression",
            "LabelPropagation does not support regression. AdaptiveQUFG propagates real-valued targets.",
        )
        self.is_multilabel = task_name == "multilabel"

    def embed(self, graph: Graph) -> Tensor:
        """Compute the node embeddings.

        Args:
            graph: The input graph.

        Returns:
            The rows of `F` normalised to sum to 1, `[nodes, classes]`. A node that no label reaches has the
            class frequencies of the training nodes. For multi-label classification, each label's probability.
        """
        key = ("label propagation", self.num_classes, self.num_steps, self.alpha)
        return graph.cached(key, lambda: self._propagate_labels(graph))

    def forward(self, graph: Graph) -> Tensor:
        """Classify the nodes.

        Args:
            graph: The input graph.

        Returns:
            The logits, `[nodes, classes]`.
        """
        if self.is_multilabel:
            return self.embed(graph).logit(1e-6)
        return self.embed(graph).clamp(min=1e-12).log()

    def _propagate_labels(self, graph: Graph) -> Tensor:
        require(graph.train_mask.any(), "label propagation needs training labels, but this graph has none")
        assert graph.y is not None
        require_activation_memory(self, graph, [3 * self.num_classes])  # about six float64 tensors
        # Double precision, because the scores decay exponentially with the distance from a label.
        classes = torch.arange(2 if self.is_multilabel else self.num_classes, device=graph.y.device)
        one_hot = (graph.y[..., None] == classes).double()
        scores = seeds = one_hot.flatten(1)
        operator, restart = graph.laplacian, (1 - self.alpha) * seeds
        # The normalised adjacency matrix is I - L = (1 - radius) I - radius S.
        radius = operator.lambda_max / 2
        for _ in range(self.num_steps):
            addends = [(1.0, restart), (self.alpha * (1 - radius), scores)]
            scores = operator.apply_shifted(scores, -self.alpha * radius, addends)
        scores = scores.clamp_(min=0).view_as(one_hot)
        scores = scores.where(scores.any(-1, keepdim=True), one_hot.sum(0))
        probabilities = (scores / scores.sum(-1, keepdim=True)).to(graph.dtype)
        return probabilities[..., 1].nan_to_num(0.5) if self.is_multilabel else probabilities
