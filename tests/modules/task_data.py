"""Generated data for each task, and scikit-learn's reference scores for a run's predictions."""

import numpy as np
import sklearn.metrics as reference
import torch
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

from qufg_lightning.datamodules import GraphData, GraphSetData
from tests.toy_graphs import make_toy_graphs

KINDS = ("regression", "multilabel", "rare")
NODE_OPTIONS = [
    f"--data={__name__}.TaskData",
    "--model.network=MLP",
    "--model.network.dropout=0",
    "--model.network.input_dropout=0",
]
BATCH_OPTIONS = [NODE_OPTIONS[0], "--model.network=PrecomputedQUFG", NODE_OPTIONS[2], "--data.batch_size=64"]


class TaskData(GraphData):
    """A ring with two targets, three labels, or a rare class 0. 20% of the targets and labels are missing."""

    def __init__(self, kind: str = "regression", size: int = 603, permute_test: bool = False, **kwargs):
        super().__init__(**kwargs)
        self.kind, self.size, self.permute_test = kind, size, permute_test

    def load_graph(self):
        x, nodes = torch.randn(self.size, 4), torch.arange(self.size)
        signal = (x[:, :3] + 0.5 * torch.randn(self.size, 3)).double()
        y = {
            "regression": torch.stack([1e9 + 5 * signal[:, 0], (2 * signal[:, 1]).exp()], 1),
            "multilabel": (signal > torch.tensor([0, 0.8, 1.6])).float(),
            "rare": (signal[:, 0] < 1.6).long(),
        }[self.kind]
        if y.dim() == 2:
            y[:, 1:][torch.rand(self.size, y.shape[1] - 1) < 0.2] = torch.nan
        masks = {f"{name}_mask": nodes % 3 == index for index, name in enumerate(("train", "val", "test"))}
        if self.permute_test:
            y[masks["test_mask"]] = y[masks["train_mask"]]
        names = ["a", "b", "c"][: y.shape[1] if y.dim() == 2 else 2]
        edge_index = to_undirected(torch.stack([nodes, nodes.roll(1)]))
        return Data(x, edge_index, y=y, class_names=names, **masks)


class GraphSizeData(GraphSetData):
    """Graphs whose target is proportional to their node count."""

    def load_graphs(self):
        return [graph.update({"y": torch.tensor([10.5 * graph.num_nodes])}) for graph in make_toy_graphs(120)]


def compute_reference_scores(kind, targets, predictions):
    """Return scikit-learn's scores for `predictions`, the arrays of `predict_step` for the scored rows."""
    if kind == "rare":
        classes, probabilities = predictions["classes"], predictions["probabilities"]
        return {
            "accuracy": reference.accuracy_score(targets, classes),
            "macro_f1": reference.f1_score(targets, classes, average="macro"),
            "balanced_accuracy": reference.balanced_accuracy_score(targets, classes),
            "roc_auc": reference.roc_auc_score(targets, probabilities[:, 1]),
            "average_precision": reference.average_precision_score(targets, probabilities[:, 0], pos_label=0),
            "precision/a": reference.precision_score(targets, classes, pos_label=0),
            "recall/b": reference.recall_score(targets, classes),
        }
    functions = {
        "regression": {
            "r2": (reference.r2_score, "prediction"),
            "mae": (reference.mean_absolute_error, "prediction"),
            "rmse": (reference.root_mean_squared_error, "prediction"),
        },
        "multilabel": {
            "average_precision": (reference.average_precision_score, "probabilities"),
            "roc_auc": (reference.roc_auc_score, "probabilities"),
            "macro_f1": (reference.f1_score, "flags"),
            "balanced_accuracy": (reference.balanced_accuracy_score, "flags"),
        },
    }[kind]
    is_known, scores = ~np.isnan(targets), {}
    for key, (function, name) in functions.items():
        columns = zip(targets.T, predictions[name].T, is_known.T, strict=True)
        values = [function(expected[mask], actual[mask]) for expected, actual, mask in columns]
        scores[key] = np.mean(values)
        if kind == "regression":
            scores[f"{key}/b"] = values[1]
    if kind == "multilabel":
        scores["micro_f1"] = reference.f1_score(targets[is_known], predictions["flags"][is_known])
        scores["recall/a"] = reference.recall_score(targets[:, 0], predictions["flags"][:, 0])
    return scores
