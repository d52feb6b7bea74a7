"""Tasks: what a network's outputs mean, and how they are trained, scored and written."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from qufg_lightning.data.labels import get_label_mask
from qufg_lightning.errors import require, validate_choice
from qufg_lightning.modules.checkpoints import EXTRA_STATE
from qufg_lightning.modules.metrics import Metric

ClassWeight = Literal["balanced"] | list[float] | dict[str, float]
DecisionThreshold = Literal["tuned"] | float
TargetTransform = Literal["standard", "log"]


def average_known_cells(losses: Tensor, targets: Tensor) -> Tensor:
    """Return the mean over the rows of each row's mean loss where `targets` is not NaN."""
    is_known = ~targets.isnan()
    return ((losses * is_known).sum(1) / is_known.sum(1).clamp(min=1)).mean()


class Task(ABC):
    """The targets, loss, metrics and output columns of a prediction problem.

    Attributes:
        metrics: Reported after the loss. The first is also logged in every epoch.
        name: The `task_name` of the data that it takes; None for that of the module's default task.
        target_state: The last result of `fit_targets`, which checkpoints store.
        calibration: The last result of `compute_calibration`, which checkpoints store.
    """

    metrics: Sequence[Metric] = ()
    name: str | None = None
    target_state: Mapping[str, Tensor] = {}
    calibration: Mapping[str, Tensor] = {}

    @property
    def needs_training_targets(self) -> bool:
        """Whether a fit starts with a call of `fit_targets`."""
        return False

    def get_label_mask(self, targets: Tensor) -> Tensor:
        """Select the rows that contribute to the loss and the metrics.

        Args:
            targets: The targets of some nodes or graphs, one row each.

        Returns:
            A boolean tensor `[rows]`.
        """
        return get_label_mask(targets)

    @abstractmethod
    def validate_targets(self, targets: Tensor) -> None:
        """Raise `InputError` if the task cannot be trained on this dataset.

        Args:
            targets: All rows of the dataset that `get_label_mask` selects.
        """

    @abstractmethod
    def compute_loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Compute the training loss, which is also the metric `loss`.

        Args:
            outputs: The network's outputs `[rows, width]`.
            targets: The targets of the same rows.

        Returns:
            The mean over the rows.
        """

    @abstractmethod
    def predict(self, outputs: Tensor) -> dict[str, Tensor]:
        """Convert a network's outputs to predictions.

        Args:
            outputs: The network's outputs `[rows, width]`.

        Returns:
            Tensors by name, each with one row for each row of `outputs`.
        """

    @abstractmethod
    def build_output_columns(
        self, predictions: dict[str, np.ndarray], class_names: Sequence[str]
    ) -> dict[str, Any]:
        """Format predictions as the columns of `qufg predict`.

        Args:
            predictions: The result of `predict`, as arrays.
            class_names: The data module's class names.

        Returns:
            One-dimensional arrays by column name.
        """

    def validate_options(self) -> None:
        """Raise `InputError` if an option is invalid, or contradicts the state of a loaded checkpoint."""
        return

    def fit_targets(self, targets: Tensor, class_names: Sequence[str]) -> dict[str, Tensor]:
        """Compute statistics of the training rows, such as a scaler.

        Args:
            targets: The targets of the training rows.
            class_names: The name of each output.

        Returns:
            The new `target_state`.
        """
        return {}

    def scale_targets(self, targets: Tensor) -> Tensor:
        """Convert targets to the units of the network's outputs.

        Args:
            targets: Targets as in the dataset.

        Returns:
            A tensor of the same shape.
        """
        return targets

    def compute_calibration(self, outputs: Tensor, targets: Tensor) -> dict[str, Tensor]:
        """Fit thresholds or intervals to the validation rows, after each validation during a fit.

        Args:
            outputs: The network's outputs for the validation rows of all ranks.
            targets: The targets of the same rows.

        Returns:
            The new `calibration`.
        """
        return {}

    def get_metric_inputs(self, metric: Metric, outputs: Tensor) -> Tensor:
        """Convert outputs to the first argument of a metric's function.

        Args:
            metric: The metric.
            outputs: The network's outputs `[rows, width]`.

        Returns:
            By default `outputs`.
        """
        return outputs

    def compute_details(
        self, outputs: Tensor, targets: Tensor, class_names: Sequence[str]
    ) -> dict[str, float]:
        """Compute scores that are reported but select no epoch, such as those of each class.

        Args:
            outputs: The network's outputs `[rows, width]`.
            targets: The targets of the same rows.
            class_names: The name of each output.

        Returns:
            Scores by key. That of a single output has the key `metric/name`.
        """
        return {}


class ThresholdedTask(Task):
    """The class weights and the decision threshold of single-label and multi-label classification.

    Attributes:
        class_weight: The module's option of that name.
        decision_threshold: The module's option of that name.
    """

    class_weight: ClassWeight | None = None
    decision_threshold: DecisionThreshold | None = None

    @property
    def needs_training_targets(self) -> bool:
        return self.class_weight is not None or bool(self.target_state)

    def validate_options(self) -> None:
        threshold, weights = self.decision_threshold, self.class_weight
        require(
            threshold in (None, "tuned") or (isinstance(threshold, float) and 0 < threshold < 1),
            f"decision_threshold must be tuned or a probability in (0, 1), got {threshold!r}",
        )
        if isinstance(weights, str | None):
            validate_choice("class_weight", weights, (None, "balanced"))
            return
        values = weights.values() if isinstance(weights, dict) else weights
        require(
            all(0 < value < math.inf for value in values),
            f"each class_weight must be positive and finite, got {weights}",
        )

    def fit_targets(self, targets: Tensor, class_names: Sequence[str]) -> dict[str, Tensor]:
        if self.class_weight is None:
            return {}
        return {"class_weight": self.compute_class_weights(targets, class_names)}

    @abstractmethod
    def compute_class_weights(self, targets: Tensor, class_names: Sequence[str]) -> Tensor:
        """Return the weights `[classes]` that `class_weight` selects for the training `targets`."""

    @abstractmethod
    def apply_threshold(self, outputs: Tensor) -> Tensor:
        """Return the logits `outputs`, adjusted as `Metric.uses_threshold` describes."""

    def get_weights(self, outputs: Tensor) -> Tensor | None:
        """Return the class weights on the device of `outputs`, or None without any."""
        weights = self.target_state.get("class_weight")
        return None if weights is None else weights.to(outputs.device, torch.float32)

    def get_threshold(self) -> Tensor | None:
        """Return the decision threshold in log-odds, or None if the most probable class is predicted."""
        if isinstance(self.decision_threshold, float):
            return torch.tensor([self.decision_threshold], dtype=torch.float64).logit()
        return self.calibration.get("threshold")

    def get_metric_inputs(self, metric: Metric, outputs: Tensor) -> Tensor:
        return self.apply_threshold(outputs) if metric.uses_threshold else outputs

    def _parse_class_weights(self, class_names: Sequence[str]) -> Tensor:
        weights: Any = self.class_weight
        if isinstance(weights, dict):
            weights = {str(name): weight for name, weight in weights.items()}
            for name in weights:
                validate_choice("each key of class_weight", name, class_names)
            weights = [weights.get(name, 1.0) for name in class_names]
        require(
            len(weights) == len(class_names),
            f"class_weight has {len(weights)} values, expected one for each of {', '.join(class_names)}",
        )
        return torch.tensor(list(weights), dtype=torch.float32)


FITTED_ATTRIBUTES = ("target_state", "calibration")


class TaskState(nn.Module):
    """Stores the fitted values of `task` in a state dict.

    They are extra state, not buffers: weight averaging must not average them, and their shapes are
    unknown until they are fitted. Each tensor has its own key, since callers commonly clone a state dict's
    values. A state dict without such keys loads as unfitted.
    """

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.task = task

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        for group in FITTED_ATTRIBUTES:
            for name, value in getattr(self.task, group).items():
                destination[f"{prefix}{group}.{name}.{EXTRA_STATE}"] = value

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *_: Any, **__: Any) -> None:
        for group in FITTED_ATTRIBUTES:
            start = f"{prefix}{group}."
            values = {
                key.removeprefix(start).removesuffix(f".{EXTRA_STATE}"): value
                for key, value in state_dict.items()
                if key.startswith(start)
            }
            setattr(self.task, group, values)
        self.task.validate_options()
