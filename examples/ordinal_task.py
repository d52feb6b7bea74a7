"""Ordinal regression as a custom task.

qufg fit --model.network GCN --model.task examples.ordinal_task.OrdinalTask --model.monitor val/mae
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from qufg_lightning.errors import require
from qufg_lightning.modules import Metric, Task


def predict_median_level(logits: Tensor) -> Tensor:
    """Return the median of each row's distribution, which minimises the expected absolute error."""
    return (logits.softmax(1).cumsum(1)[:, :-1] < 0.5).sum(1)


def compute_mean_absolute_error(logits: Tensor, levels: Tensor) -> Tensor:
    return (predict_median_level(logits) - levels).abs().float().mean()


class OrdinalTask(Task):
    """Classes that are ordered levels, trained by the ranked probability score (Epstein 1969)."""

    metrics = (Metric("mae", compute_mean_absolute_error, higher_is_better=False),)

    def get_label_mask(self, targets: Tensor) -> Tensor:
        return targets >= 0

    def validate_targets(self, targets: Tensor) -> None:
        level_count = len(targets.unique())
        require(level_count >= 3, f"ordinal regression needs at least 3 levels, found {level_count}")

    def compute_loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        observed = targets[:, None] <= torch.arange(outputs.shape[1], device=outputs.device)
        return (outputs.softmax(1).cumsum(1) - observed.float()).square().sum(1).mean()

    def predict(self, outputs: Tensor) -> dict[str, Tensor]:
        levels = torch.arange(outputs.shape[1]).to(outputs)
        return {"median": predict_median_level(outputs), "mean": outputs.softmax(1) @ levels}

    def build_output_columns(
        self, predictions: dict[str, np.ndarray], class_names: Sequence[str]
    ) -> dict[str, Any]:
        levels = np.array(class_names, object)[predictions["median"]]
        return {"prediction": levels, "expected_level": predictions["mean"]}
