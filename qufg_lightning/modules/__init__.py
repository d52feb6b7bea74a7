"""Lightning modules, and the tasks that define their loss, metrics and output columns."""

from qufg_lightning.callbacks.keep_best import KeepBest
from qufg_lightning.callbacks.progress import EpochBar
from qufg_lightning.modules.base import TaskModule
from qufg_lightning.modules.classification import ClassificationTask
from qufg_lightning.modules.graphs import GraphClassifier, GraphMultilabelClassifier, GraphRegressor
from qufg_lightning.modules.metrics import Metric
from qufg_lightning.modules.multilabel import MultilabelTask
from qufg_lightning.modules.nodes import NodeClassifier, NodeMultilabelClassifier, NodeRegressor
from qufg_lightning.modules.regression import RegressionTask
from qufg_lightning.modules.tasks import Task

__all__ = [
    "ClassificationTask",
    "EpochBar",
    "GraphClassifier",
    "GraphMultilabelClassifier",
    "GraphRegressor",
    "KeepBest",
    "Metric",
    "MultilabelTask",
    "NodeClassifier",
    "NodeMultilabelClassifier",
    "NodeRegressor",
    "RegressionTask",
    "Task",
    "TaskModule",
]
