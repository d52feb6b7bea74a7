"""Inference of the task from a dataset's `y`, and conversion of `y` to the form of that task."""

import math
from typing import Any, Literal

from torch import Tensor
from torch_geometric.data import Data

from qufg_lightning.data.labels import clean_labels, encode_classes, get_label_mask
from qufg_lightning.errors import InputError, require

TaskName = Literal["classification", "multilabel", "regression"]

# More distinct integers than this can be class ids or a quantity.
MAX_INFERRED_CLASSES = 20
# Several columns with up to this many distinct values can be labels in an encoding other than 0 and 1.
MAX_INDICATOR_VALUES = 3
# Integer ids are class indices if at least this fraction of the ids from 0 to the largest occurs.
MIN_INDEX_COVERAGE = 0.9
TASK_HINT = "Set --data.task to regression to predict a number, or to classification if these are classes."


def encode_targets(data: Data, task: TaskName | None, state: dict[str, Any]) -> None:
    """Convert `data.y` to the form of its task, and set `task_name`, `class_names` and `class_ids`.

    Args:
        data: A graph whose `y` passed `validate_labels`.
        task: The task, or None to infer it.
        state: The data module's state in a checkpoint, or empty.
    """
    data.task_name = task = task or infer_task(data.y, "class_names" in data)
    if task == "classification":
        data.y = clean_labels(data.y)
        encode_classes(data, state)
        return
    y = data.y.reshape(len(data.y), -1).double()
    y = _clean_indicators(y) if task == "multilabel" else y
    require(not y.isinf().any(), "the targets y must be finite; use NaN for a missing value")
    names = list(map(str, data.get("class_names", ["y"] if y.shape[1] == 1 else range(y.shape[1]))))
    stored_names = state.get("class_names", names)
    if not get_label_mask(y).any():
        y, names = y.new_full((len(y), len(stored_names)), math.nan), stored_names
    require(len(names) == y.shape[1], f"y has {y.shape[1]} columns, but there are {len(names)} class_names")
    require(
        len(names) == len(stored_names) and ("class_names" not in data or set(names) == set(stored_names)),
        f"y has the columns {names[:10]}, but the checkpoint was trained on {stored_names[:10]}",
    )
    data.y = y[:, list(map(names.index, stored_names))] if "class_names" in data and state else y
    data.class_names, data.class_ids = stored_names, list(range(len(names)))


def infer_task(y: Tensor, has_class_names: bool = False) -> TaskName:
    """Return the task that the values of `y` imply, or raise `InputError` if they are ambiguous."""
    known_values = y[~y.isnan()].double()
    values = known_values.unique()
    is_integer, has_columns = (values == values.round()).all(), y.dim() == 2 and y.shape[1] > 1
    if has_columns and is_integer and (values <= 1).all() and (values < 0).sum() <= 1:
        return "classification" if ((y > 0).sum(1) <= 1).all() else "multilabel"
    if has_columns or not is_integer:
        require(
            len(values)
            > min(MAX_INDICATOR_VALUES if has_columns else MAX_INFERRED_CLASSES, len(known_values) / 2),
            f"y has only the values {values.tolist()}, but is not one-hot rows, 0 and 1, or integer class "
            "ids. To predict numbers, set --data.task to regression.",
        )
        return "regression"
    if has_class_names or len(values) <= MAX_INFERRED_CLASSES:
        return "classification"
    class_count = (values >= 0).sum()
    is_indexed = len(values) - class_count <= 1 and class_count >= MIN_INDEX_COVERAGE * (values[-1] + 1)
    if y.is_floating_point() or not is_indexed:
        raise InputError(
            f"y has {len(values):,} distinct integers from {values[0]:.0f} to {values[-1]:.0f}. {TASK_HINT}"
        )
    return "classification"


def _clean_indicators(y: Tensor) -> Tensor:
    """Return float32 values of 0, 1 and NaN. A row of -1 is unlabelled."""
    y = y.masked_fill((y == -1).all(1, keepdim=True), math.nan)
    invalid_values = y[(y != 0) & (y != 1) & ~y.isnan()]
    require(
        not len(invalid_values),
        f"multi-label y must contain 0, 1 or NaN (unknown), got {invalid_values[:1].tolist()}. "
        "To predict numbers, set --data.task to regression.",
    )
    return y.float()
