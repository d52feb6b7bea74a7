"""Metrics: the declaration that every task uses, and those of classification."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torchmetrics.functional import classification as functional

from qufg_lightning.modules.thresholds import rank_columns

# Labels are imbalanced if one class has at least this fraction of them.
MIN_MAJORITY_FRACTION = 0.85


@dataclass(frozen=True)
class Metric:
    """A score of a network's outputs against the targets.

    Args:
        key: The name in logs and stored results, after `val/` or `test/`.
        function: Maps the outputs and the targets of all scored rows to a scalar.
        higher_is_better: The direction in which epochs and trials are selected.
        is_percentage: Whether tables print the value, a fraction, as a percentage.
        breaks_ties_by_loss: Of epochs with equal scores, select the one with the lowest loss, not the first.
        uses_threshold: Whether `function` receives logits that are adjusted to the decision threshold. The
            largest is then that of the predicted class, and those of predicted labels are positive.
    """

    key: str
    function: Callable[[Tensor, Tensor], Tensor | float]
    higher_is_better: bool
    is_percentage: bool = False
    breaks_ties_by_loss: bool = False
    uses_threshold: bool = False


def flatten_class_scores(scores: Mapping[str, Tensor], class_names: Sequence[str]) -> dict[str, float]:
    """Return each score of each class under `key/class name`, except those that are NaN."""
    return {
        f"{key}/{name}": value
        for key, values in scores.items()
        for name, value in zip(class_names, values.tolist(), strict=True)
        if not math.isnan(value)
    }


def find_dominant_class(labels: Tensor) -> int | None:
    """Return the class that has at least `MIN_MAJORITY_FRACTION` of `labels`, but not all, if any."""
    counts = labels.bincount(minlength=1).tolist()
    max_count = max(counts)
    return counts.index(max_count) if MIN_MAJORITY_FRACTION * len(labels) <= max_count < len(labels) else None


def compute_accuracy(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the fraction of rows whose largest logit is that of their label."""
    return (logits.argmax(1) == labels).sum() / len(labels)


def compute_macro_f1(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the mean F1 score of the classes that occur in the labels or the predictions."""
    return functional.multiclass_f1_score(
        logits.argmax(1), labels, logits.shape[1], average="macro", validate_args=False
    )


def compute_micro_f1(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the F1 score of the counts summed over all classes."""
    return functional.multiclass_f1_score(
        logits.argmax(1), labels, logits.shape[1], average="micro", validate_args=False
    )


def compute_roc_auc(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the mean one-against-rest ROC AUC of the classes in `labels`, or 0.5 if there is only one."""
    classes, probabilities = labels.unique().tolist(), logits.double().softmax(1)
    if len(classes) < 2:
        return logits.new_tensor(0.5)
    areas = [
        functional.binary_auroc(probabilities[:, label], (labels == label).long(), validate_args=False)
        for label in classes
    ]
    return torch.stack(areas).mean()


def compute_column_average_precision(scores: Tensor, targets: Tensor) -> Tensor:
    """Return the mean average precision of the columns of `targets` (0, 1 or NaN) that contain a 1."""
    ranked, is_positive = rank_columns(scores, targets)
    # Tied rows have the precision at the last of them.
    counts = torch.searchsorted(-ranked, -ranked, right=True).clamp(min=1)
    precisions = is_positive.cumsum(1).gather(1, counts - 1).double() / counts
    return ((precisions * is_positive).sum(1) / is_positive.sum(1)).nanmean().nan_to_num()


def compute_average_precision(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the mean average precision of the classes in `labels`.

    With two classes it is that of class 1, or that of class 0 if class 1 is dominant.
    """
    classes = torch.arange(logits.shape[1], device=labels.device)
    if len(classes) == 2:
        classes = classes[:1] if find_dominant_class(labels) == 1 else classes[1:]
    probabilities = logits.double().softmax(1)[:, classes]
    return compute_column_average_precision(probabilities, (labels[:, None] == classes).float())


def compute_class_scores(logits: Tensor, labels: Tensor) -> dict[str, Tensor]:
    """Return the `precision` and the `recall` of each class; 0 where the denominator is 0."""
    predicted, class_count = logits.argmax(1), logits.shape[1]
    hits = labels[predicted == labels].bincount(minlength=class_count).double()
    return {
        key: hits / classes.bincount(minlength=class_count).clamp(min=1)
        for key, classes in (("precision", predicted), ("recall", labels))
    }


def compute_balanced_accuracy(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the mean recall of the classes in `labels`."""
    return compute_class_scores(logits, labels)["recall"][labels.unique()].mean()


def compute_calibration_error(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the expected calibration error of the largest probability, in 15 bins (Guo et al. 2017)."""
    return functional.multiclass_calibration_error(
        logits.double().softmax(1), labels, logits.shape[1], validate_args=False
    )
