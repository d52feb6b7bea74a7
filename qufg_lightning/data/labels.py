"""Label masks for every task, and conversion of class ids to consecutive indices."""

import math
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data

from qufg_lightning.errors import require


def get_label_mask(y: Tensor) -> Tensor:
    """Find the labelled rows.

    Args:
        y: Class indices `[rows]` (-1 if unlabelled), or values `[rows, columns]` (NaN if unknown).

    Returns:
        The boolean mask `[rows]` of the rows with at least one known value.
    """
    return y >= 0 if y.dim() == 1 else ~y.isnan().all(1)


def hide_labels(y: Tensor, keep_mask: Tensor) -> Tensor:
    """Remove the labels of some rows.

    Args:
        y: As in `get_label_mask`.
        keep_mask: The boolean mask `[rows]` of the rows that keep their labels.

    Returns:
        A copy of `y` with -1 or NaN in the other rows.
    """
    return y.where(keep_mask, -1) if y.dim() == 1 else y.where(keep_mask[:, None], math.nan)


def validate_labels(y: Tensor | None, num_nodes: int) -> Tensor:
    """Return `y` as a dense tensor with one row per node, or NaN for each node if it is None."""
    if y is None:
        return torch.full((num_nodes,), math.nan)
    require(
        isinstance(y, Tensor) and y.dim() in (1, 2) and len(y) == num_nodes and 0 not in y.shape[1:],
        f"expected a tensor with a label for each of {num_nodes} nodes, got y of type {type(y).__name__} "
        f"and shape {list(getattr(y, 'shape', []))}",
    )
    return y.detach().to_dense()


def clean_labels(y: Tensor) -> Tensor:
    """Return class ids `[nodes]`. Negative values, NaN and one-hot rows without a 1 become -1."""
    if y.dim() == 2 and y.shape[1] > 1:
        is_positive = y > 0
        require(
            (is_positive.sum(1) <= 1).all() and (y[is_positive] == 1).all(),
            f"y has {y.shape[1]} columns but is not one-hot; set --data.task to multilabel or regression",
        )
        return is_positive.byte().argmax(1).where(is_positive.any(1), -1)
    y = y.flatten()
    if y.is_floating_point():
        y = y.where(~y.isnan(), -1)
        require((y.isfinite() & (y == y.round())).all(), "the labels y must be integer class ids")
    return y.long().clamp(min=-1)


def encode_classes(data: Data, state: dict[str, Any]) -> None:
    """Replace the class ids in `data.y` by indices, and set `data.class_ids` and `data.class_names`.

    Args:
        data: A graph with cleaned labels. If it has `class_names`, its labels index that list.
        state: The data module's state in a checkpoint, or empty. Its classes keep their indices.
    """
    is_labelled = get_label_mask(data.y)
    unique_ids, inverse = data.y[is_labelled].unique(return_inverse=True)
    # A class is identified by its name if the dataset has names, and otherwise by its id.
    keys, stored_names = unique_ids.tolist(), state.get("class_names", [])
    if "class_names" in data:
        names = list(map(str, data.class_names))
        require(
            max(keys, default=-1) < len(names),
            f"y must index the {len(names)} class_names, but contains {max(keys, default=-1)}",
        )
        data.class_ids, data.class_names = list(range(len(names))), names
        if names[: len(stored_names)] == stored_names:
            return
        keys, stored_keys = [names[key] for key in keys], stored_names
    else:
        stored_keys = state.get("class_ids", range(len(stored_names))) or keys
    indices = {key: index for index, key in enumerate(stored_keys)}
    unknown_keys = [key for key in keys if key not in indices]
    require(not unknown_keys, f"y has classes that the checkpoint was not trained on: {unknown_keys[:10]}")
    encoded = torch.tensor([indices[key] for key in keys], dtype=torch.long)[inverse]
    data.y = data.y.masked_scatter(is_labelled, encoded)
    data.class_ids = list(range(len(stored_names)) if "class_names" in data else stored_keys)
    data.class_names = stored_names or list(map(str, keys))
