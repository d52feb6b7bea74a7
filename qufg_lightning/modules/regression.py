"""Regression with scaled targets and conformal prediction intervals."""

import logging
from collections.abc import Sequence
from typing import Any, get_args

import numpy as np
import torch
from torch import Tensor

from qufg_lightning.errors import require, validate_choice
from qufg_lightning.modules.metrics import Metric, flatten_class_scores
from qufg_lightning.modules.tasks import TargetTransform, Task, average_known_cells

log = logging.getLogger(__name__)

INTERVAL_PERCENT = 90
# The log transform is linear below this quantile of the magnitudes of the nonzero training targets.
LOG_UNIT_QUANTILE = 0.1
# Keeps the inverse of the log transform, and its square, finite.
MAX_LOG_VALUE = 100.0
# Above this skewness of a training target, a warning recommends `target_transform=log`.
HEAVY_TAIL_SKEWNESS = 5.0


def compute_target_r2(predictions: Tensor, targets: Tensor) -> Tensor:
    """Return R² of each target. That of a constant target is 1 without any error, and otherwise 0."""
    error = (predictions - targets).square().nanmean(0)
    variance = (targets - targets.nanmean(0)).square().nanmean(0)
    return torch.where(variance == 0, (error == 0).to(error), 1 - error / variance)


def compute_target_mae(predictions: Tensor, targets: Tensor) -> Tensor:
    """Return the mean absolute error of each target."""
    return (predictions - targets).abs().nanmean(0)


def compute_target_rmse(predictions: Tensor, targets: Tensor) -> Tensor:
    """Return the root mean squared error of each target."""
    return (predictions - targets).square().nanmean(0).sqrt()


def compute_r2(predictions: Tensor, targets: Tensor) -> Tensor:
    """Return the mean over the targets of R²."""
    return compute_target_r2(predictions, targets).nanmean()


def compute_mae(predictions: Tensor, targets: Tensor) -> Tensor:
    """Return the mean over the targets of the mean absolute error."""
    return compute_target_mae(predictions, targets).nanmean()


def compute_rmse(predictions: Tensor, targets: Tensor) -> Tensor:
    """Return the mean over the targets of the root mean squared error."""
    return compute_target_rmse(predictions, targets).nanmean()


class RegressionTask(Task):
    """Real targets `[rows, targets]`, NaN where missing: the squared error of outputs in scaled units.

    Each target is standardised by the statistics of the training rows. Metrics other than `loss` and the
    predictions are in the original units. The 90% interval is split conformal prediction (Lei et al. 2018)
    on the absolute errors of the validation rows, in scaled units.

    Attributes:
        target_transform: The module's option of that name.
    """

    name = "regression"
    metrics: Sequence[Metric] = (
        Metric("r2", compute_r2, higher_is_better=True),
        Metric("mae", compute_mae, higher_is_better=False),
        Metric("rmse", compute_rmse, higher_is_better=False),
    )
    target_transform: TargetTransform | None = None

    @property
    def needs_training_targets(self) -> bool:
        # Trained weights are in the units of their scaler, so it is never refitted.
        return not self.target_state

    def validate_options(self) -> None:
        validate_choice("target_transform", self.target_transform, (None, *get_args(TargetTransform)))
        fitted = "log" if "log_unit" in self.target_state else "standard"
        require(
            not self.target_state or self.target_transform in (None, fitted),
            f"target_transform is {self.target_transform}, but these weights were trained with {fitted}",
        )

    def validate_targets(self, targets: Tensor) -> None:
        require(not targets.isinf().any(), "regression targets must be finite, or NaN where missing")

    def fit_targets(self, targets: Tensor, class_names: Sequence[str]) -> dict[str, Tensor]:
        targets, state = targets.double(), {}
        for name, is_missing in zip(class_names, targets.isnan().all(0), strict=True):
            require(not is_missing, f"the target {name!r} has no value among the training rows")
        if self.target_transform == "log":
            magnitudes = targets.abs().where(targets != 0, torch.nan)
            state["log_unit"] = magnitudes.nanquantile(LOG_UNIT_QUANTILE, dim=0).nan_to_num(1)
            targets = (targets / state["log_unit"]).asinh()
        centered = targets - (mean := targets.nanmean(0))
        deviation = centered.square().nanmean(0).sqrt()
        # The deviation of a constant target is rounding error.
        deviation = deviation.where(deviation > 1e-14 * mean.abs(), 1)
        for name, skewness in zip(class_names, (centered / deviation).pow(3).nanmean(0), strict=True):
            if self.target_transform is None and skewness.abs() > HEAVY_TAIL_SKEWNESS:
                log.warning(
                    "The target %r is heavy-tailed (skewness %.1f). Consider --model.target_transform log.",
                    name,
                    skewness,
                )
        return state | {"mean": mean, "deviation": deviation}

    def scale_targets(self, targets: Tensor) -> Tensor:
        state = {name: value.to(targets.device) for name, value in self.target_state.items()}
        if "log_unit" in state:
            targets = (targets / state["log_unit"]).asinh()
        return (targets - state["mean"]) / state["deviation"] if state else targets

    def unscale_outputs(self, outputs: Tensor) -> Tensor:
        """Invert `scale_targets`.

        Args:
            outputs: Values `[rows, targets]` in scaled units.

        Returns:
            The values in the original units, in double precision.
        """
        state = {name: value.to(outputs.device) for name, value in self.target_state.items()}
        values = outputs.double() * state.get("deviation", 1) + state.get("mean", 0)
        if "log_unit" in state:
            return values.clamp(-MAX_LOG_VALUE, MAX_LOG_VALUE).sinh() * state["log_unit"]
        return values

    def compute_loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        require(
            outputs.shape == targets.shape,
            f"the network's outputs have shape {list(outputs.shape)}, expected {list(targets.shape)}",
        )
        scaled = self.scale_targets(targets).to(torch.promote_types(outputs.dtype, torch.float32))
        return average_known_cells((outputs - scaled.nan_to_num()).square(), targets)

    def compute_calibration(self, outputs: Tensor, targets: Tensor) -> dict[str, Tensor]:
        counts = (~targets.isnan()).sum(0)
        require(
            counts.all(),
            f"the target at index {int(counts.argmin())} has no value among the validation rows, on which "
            "its prediction interval is calibrated",
        )
        errors = (outputs - self.scale_targets(targets)).abs().sort(0).values  # NaN is last
        ranks = (((counts + 1) * INTERVAL_PERCENT + 99) // 100).minimum(counts)
        return {"radius": errors.gather(0, ranks[None] - 1)[0].double()}

    def get_metric_inputs(self, metric: Metric, outputs: Tensor) -> Tensor:
        return outputs if metric.key == "loss" else self.unscale_outputs(outputs)

    def compute_details(
        self, outputs: Tensor, targets: Tensor, class_names: Sequence[str]
    ) -> dict[str, float]:
        predictions, details = self.predict(outputs), {}
        functions = {"r2": compute_target_r2, "mae": compute_target_mae, "rmse": compute_target_rmse}
        scores = {key: function(predictions["prediction"], targets) for key, function in functions.items()}
        if "lower" in predictions:
            is_covered = (predictions["lower"] <= targets) & (targets <= predictions["upper"])
            scores["coverage"] = is_covered.sum(0) / (~targets.isnan()).sum(0)
            details["coverage"] = float(scores["coverage"].nanmean())
        return details | (flatten_class_scores(scores, class_names) if len(class_names) > 1 else {})

    def predict(self, outputs: Tensor) -> dict[str, Tensor]:
        scaled = {"prediction": outputs}
        if "radius" in self.calibration:
            radius = self.calibration["radius"].to(outputs.device)
            scaled |= {"lower": outputs - radius, "upper": outputs + radius}
        return {name: self.unscale_outputs(values) for name, values in scaled.items()}

    def build_output_columns(
        self, predictions: dict[str, np.ndarray], class_names: Sequence[str]
    ) -> dict[str, Any]:
        return {
            f"{prefix}_{name}" if len(class_names) > 1 else prefix: values[:, index]
            for index, name in enumerate(class_names)
            for prefix, values in predictions.items()
        }
