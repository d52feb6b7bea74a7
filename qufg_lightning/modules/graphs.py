"""Training and scoring of a network on batches of whole graphs."""

from typing import Any

from torch import nn

from qufg_lightning.datamodules import GraphData, GraphSetData
from qufg_lightning.errors import require
from qufg_lightning.modules.base import TaskModule
from qufg_lightning.modules.multilabel import MultilabelTask
from qufg_lightning.modules.regression import RegressionTask
from qufg_lightning.networks.interface import TrainingDefaults


class GraphModule(TaskModule):
    """Trains any network from `JoinedGraphs` to the outputs of each graph.

    Args:
        network: A module from `JoinedGraphs` to `[graphs, outputs]`.
        learning_rate: The optimiser's step size. By default the network's, or else 0.005.
        weight_decay: Applied to all parameters except a filter bank's. By default the network's, or else 0.
        monitor: The metric that selects the best epoch. By default the network's, or else val/loss.
        patience: Stop after this many epochs without an improvement. None never stops early.
    """

    training_defaults = TrainingDefaults(learning_rate=0.005, weight_decay=0.0)

    def __init__(
        self,
        network: nn.Module,
        learning_rate: float | None = None,
        weight_decay: float | None = None,
        monitor: str | None = None,
        patience: int | None = 30,
        **kwargs: Any,
    ) -> None:
        super().__init__(network, learning_rate, weight_decay, monitor, patience, **kwargs)

    def setup(self, stage: str) -> None:
        require(
            isinstance(self._data, GraphSetData) or not isinstance(self._data, GraphData),
            "this data is one graph; use NodeClassifier or NodeRegressor, or a set of graphs such as TUData",
        )
        super().setup(stage)


class GraphClassifier(GraphModule):
    """Predicts one class for each graph, from a network's logits `[graphs, classes]`."""


class GraphMultilabelClassifier(GraphModule):
    """Predicts any number of labels for each graph, from a network's logits `[graphs, labels]`."""

    task_class = MultilabelTask


class GraphRegressor(GraphModule):
    """Predicts real targets with 90% intervals, from a network's scaled outputs `[graphs, targets]`."""

    task_class = RegressionTask
