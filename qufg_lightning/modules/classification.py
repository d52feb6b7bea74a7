"""Classification with one class for each row."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from qufg_lightning.errors import require
from qufg_lightning.modules.metrics import (
    Metric,
    compute_accuracy,
    compute_average_precision,
    compute_balanced_accuracy,
    compute_calibration_error,
    compute_class_scores,
    compute_macro_f1,
    compute_micro_f1,
    compute_roc_auc,
    find_dominant_class,
    flatten_class_scores,
)
from qufg_lightning.modules.tasks import ThresholdedTask
from qufg_lightning.modules.thresholds import select_thresholds


class ClassificationTask(ThresholdedTask):
    """One class for each row: cross-entropy of logits `[rows, classes]` against class indices.

    A decision threshold applies to the probability that a row is not of the negative class. That is the
    dominant class of the validation rows, or class 0 if none is dominant. A row above the threshold gets the
    most probable other class.
    """

    name = "classification"
    metrics: Sequence[Metric] = (
        Metric("accuracy", compute_accuracy, True, is_percentage=True, uses_threshold=True),
        Metric("macro_f1", compute_macro_f1, True, is_percentage=True, uses_threshold=True),
        Metric("micro_f1", compute_micro_f1, True, is_percentage=True, uses_threshold=True),
        # An untrained network can rank well separated classes perfectly.
        Metric("roc_auc", compute_roc_auc, True, is_percentage=True, breaks_ties_by_loss=True),
        Metric(
            "average_precision", compute_average_precision, True, is_percentage=True, breaks_ties_by_loss=True
        ),
        Metric("balanced_accuracy", compute_balanced_accuracy, True, is_percentage=True, uses_threshold=True),
        Metric("calibration_error", compute_calibration_error, False, is_percentage=True),
    )

    def validate_targets(self, targets: Tensor) -> None:
        class_count = len(targets.unique())
        require(class_count >= 2, f"classification needs labels of at least 2 classes, found {class_count}")

    def compute_class_weights(self, targets: Tensor, class_names: Sequence[str]) -> Tensor:
        if self.class_weight == "balanced":
            weights = 1 / targets.bincount(minlength=len(class_names)).clamp(min=1)
        else:
            weights = self._parse_class_weights(class_names)
        return weights / weights[targets].mean()

    def compute_loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        if (weights := self.get_weights(outputs)) is None:
            return nn.functional.cross_entropy(outputs, targets)
        # PyTorch's weighted mean would depend on how a batch is divided among the ranks.
        return (weights[targets] * nn.functional.cross_entropy(outputs, targets, reduction="none")).mean()

    def compute_calibration(self, outputs: Tensor, targets: Tensor) -> dict[str, Tensor]:
        dominant_class = find_dominant_class(targets)
        if dominant_class is None and self.decision_threshold is None:
            return {}
        negative_class = dominant_class or 0
        scores = _compute_log_odds(outputs, negative_class)
        threshold = select_thresholds(scores[:, None], (targets != negative_class).float()[:, None])
        return {"negative_class": torch.tensor(negative_class), "threshold": threshold}

    def apply_threshold(self, outputs: Tensor) -> Tensor:
        if (threshold := self.get_threshold()) is None:
            return outputs
        negative_class, adjusted = int(self.calibration.get("negative_class", 0)), outputs.clone()
        is_flagged = _compute_log_odds(outputs, negative_class) > threshold.item()
        adjusted[:, negative_class] = torch.where(is_flagged, -torch.inf, torch.inf)
        return adjusted

    def compute_details(
        self, outputs: Tensor, targets: Tensor, class_names: Sequence[str]
    ) -> dict[str, float]:
        details = {}
        if (dominant_class := find_dominant_class(targets)) is not None:
            details["majority_accuracy"] = int((targets == dominant_class).sum()) / len(targets)
        if (threshold := self.get_threshold()) is not None:
            details["threshold"] = threshold.sigmoid().item()
        return details | flatten_class_scores(
            compute_class_scores(self.apply_threshold(outputs), targets), class_names
        )

    def predict(self, outputs: Tensor) -> dict[str, Tensor]:
        return {"probabilities": outputs.softmax(1), "classes": self.apply_threshold(outputs).argmax(1)}

    def build_output_columns(
        self, predictions: dict[str, np.ndarray], class_names: Sequence[str]
    ) -> dict[str, Any]:
        columns = zip(class_names, predictions["probabilities"].T, strict=True)
        return {
            "prediction": np.array(class_names, object)[predictions["classes"]],
            **{f"probability_{name}": column for name, column in columns},
        }


def _compute_log_odds(logits: Tensor, negative_class: int) -> Tensor:
    """Return the log-odds `[rows]` of any other class against `negative_class`."""
    logits = logits.double()
    other_logits = torch.cat([logits[:, :negative_class], logits[:, negative_class + 1 :]], 1)
    return other_logits.logsumexp(1) - logits[:, negative_class]
