"""Multi-label classification."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torchmetrics.functional import classification as functional

from qufg_lightning.errors import require
from qufg_lightning.modules.metrics import Metric, compute_column_average_precision, flatten_class_scores
from qufg_lightning.modules.tasks import ThresholdedTask, average_known_cells
from qufg_lightning.modules.thresholds import select_thresholds

LABEL_SEPARATOR = ";"


def count_outcomes(logits: Tensor, targets: Tensor) -> Tensor:
    """Return the true positives, false positives, false negatives and true negatives, `[4, labels]`."""
    is_flagged, is_positive, is_negative = logits > 0, targets == 1, targets == 0
    cells = [is_flagged & is_positive, is_flagged & is_negative]
    return torch.stack([*cells, ~is_flagged & is_positive, ~is_flagged & is_negative]).sum(1).double()


def compute_macro_f1(logits: Tensor, targets: Tensor) -> Tensor:
    """Return the mean F1 score of the labels that occur in the targets or the predictions."""
    return _compute_f1(count_outcomes(logits, targets)).nanmean().nan_to_num()


def compute_micro_f1(logits: Tensor, targets: Tensor) -> Tensor:
    """Return the F1 score of the counts summed over all labels."""
    return _compute_f1(count_outcomes(logits, targets).sum(1)).nan_to_num()


def compute_balanced_accuracy(logits: Tensor, targets: Tensor) -> Tensor:
    """Return the mean over the labels of the mean recall of the values 0 and 1."""
    true_positives, false_positives, false_negatives, true_negatives = count_outcomes(logits, targets)
    sensitivity = true_positives / (true_positives + false_negatives)
    specificity = true_negatives / (true_negatives + false_positives)
    return torch.stack([sensitivity, specificity]).nanmean(0).nanmean()


def compute_roc_auc(logits: Tensor, targets: Tensor) -> Tensor:
    """Return the mean ROC AUC of the labels that have both values, or 0.5 if there is none."""
    areas = [
        functional.binary_auroc(scores, values.nan_to_num(-1).long(), ignore_index=-1, validate_args=False)
        for scores, values in zip(logits.double().sigmoid().T, targets.T, strict=True)
        if (values == 0).any() and (values == 1).any()
    ]
    return torch.stack(areas).mean() if areas else logits.new_tensor(0.5)


def compute_calibration_error(logits: Tensor, targets: Tensor) -> Tensor:
    """Return the expected calibration error of the probabilities of all known cells, in 15 bins."""
    is_known = ~targets.isnan()
    probabilities = logits[is_known].double().sigmoid()
    return functional.binary_calibration_error(probabilities, targets[is_known].long(), validate_args=False)


class MultilabelTask(ThresholdedTask):
    """Any number of labels for each row: binary cross-entropy of logits `[rows, labels]`.

    Targets are 0 or 1, and NaN where unknown. Each label has its own decision threshold.
    """

    name = "multilabel"
    metrics: Sequence[Metric] = (
        Metric("average_precision", compute_column_average_precision, True, is_percentage=True),
        Metric("roc_auc", compute_roc_auc, True, is_percentage=True),
        Metric("macro_f1", compute_macro_f1, True, is_percentage=True, uses_threshold=True),
        Metric("micro_f1", compute_micro_f1, True, is_percentage=True, uses_threshold=True),
        Metric("balanced_accuracy", compute_balanced_accuracy, True, is_percentage=True, uses_threshold=True),
        Metric("calibration_error", compute_calibration_error, False, is_percentage=True),
    )

    def validate_targets(self, targets: Tensor) -> None:
        require(
            ((targets == 0).any(0) & (targets == 1).any(0)).any(),
            "multi-label classification needs a label that has both of the values 0 and 1",
        )

    def compute_class_weights(self, targets: Tensor, class_names: Sequence[str]) -> Tensor:
        if self.class_weight == "balanced":
            return (targets == 0).sum(0).clamp(min=1) / (targets == 1).sum(0).clamp(min=1)
        return self._parse_class_weights(class_names)

    def compute_loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        outputs = outputs.to(torch.promote_types(outputs.dtype, torch.float32))
        losses = nn.functional.binary_cross_entropy_with_logits(
            outputs, targets.nan_to_num().to(outputs), reduction="none", pos_weight=self.get_weights(outputs)
        )
        return average_known_cells(losses, targets)

    def compute_calibration(self, outputs: Tensor, targets: Tensor) -> dict[str, Tensor]:
        return {"threshold": select_thresholds(outputs, targets)}

    def apply_threshold(self, outputs: Tensor) -> Tensor:
        threshold = self.get_threshold()
        return outputs if threshold is None else outputs.double() - threshold.to(outputs.device)

    def compute_details(
        self, outputs: Tensor, targets: Tensor, class_names: Sequence[str]
    ) -> dict[str, float]:
        counts = count_outcomes(self.apply_threshold(outputs), targets)
        true_positives, false_positives, false_negatives, _ = counts
        scores = {
            "precision": true_positives / (true_positives + false_positives).clamp(min=1),
            "recall": true_positives / (true_positives + false_negatives).clamp(min=1),
        }
        if (threshold := self.get_threshold()) is not None:
            scores["threshold"] = threshold.sigmoid().expand(len(class_names))
        return flatten_class_scores(scores, class_names)

    def predict(self, outputs: Tensor) -> dict[str, Tensor]:
        return {"probabilities": outputs.sigmoid(), "flags": self.apply_threshold(outputs) > 0}

    def build_output_columns(
        self, predictions: dict[str, np.ndarray], class_names: Sequence[str]
    ) -> dict[str, Any]:
        flags, names = predictions["flags"], np.array(class_names, object)
        columns = {"prediction": flags.astype(np.int8), "probability": predictions["probabilities"]}
        return {
            "prediction": np.array([LABEL_SEPARATOR.join(names[row]) for row in flags], object),
            **{
                f"{prefix}_{name}": values[:, index]
                for prefix, values in columns.items()
                for index, name in enumerate(class_names)
            },
        }


def _compute_f1(counts: Tensor) -> Tensor:
    true_positives, false_positives, false_negatives, _ = counts
    return 2 * true_positives / (2 * true_positives + false_positives + false_negatives)
