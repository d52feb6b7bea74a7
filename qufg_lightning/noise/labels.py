"""Label noise."""

from typing import Literal, get_args

import torch
from torch import Tensor
from torch_geometric.data import Data

from qufg_lightning.data.labels import get_label_mask
from qufg_lightning.errors import require, validate_choice, validate_fraction
from qufg_lightning.noise.base import Noise, sample_indices

Confusion = Literal["uniform", "next"]


class WrongLabels(Noise):
    """Assign another class to a fraction of the training nodes. Validation and test labels are unchanged.

    For multi-label classification and regression, each selected node gets the labels or targets of another
    random training node, which preserves their distribution.

    Args:
        rate: The fraction of training nodes.
        confusion: "uniform" samples any other training class; "next" assigns the next class cyclically,
            and requires classification.
        seed: The seed of this noise.
    """

    seed_key = "WrongLabels"

    def __init__(self, rate: float, confusion: Confusion = "uniform", seed: int = 0) -> None:
        super().__init__(seed)
        validate_fraction("WrongLabels rate", rate)
        validate_choice("confusion", confusion, get_args(Confusion))
        self.rate = rate
        self.confusion = confusion

    def corrupt(self, data: Data, generator: torch.Generator) -> Data:
        require(
            "y" in data
            and (data.y.dim() == 1 or (data.y.dim() == 2 and data.y.is_floating_point()))
            and ("train_mask" not in data or data.train_mask.shape == data.y.shape[:1]),
            "WrongLabels requires one class index or one row of floats for each node or graph, and at most "
            "one training mask",
        )
        train_indices = (get_label_mask(data.y) & data.get("train_mask", True)).nonzero().flatten()
        if data.y.dim() == 2:
            data.y = self._replace_rows(data.y, train_indices, generator)
            return data
        classes, class_indices = data.y[train_indices].unique(return_inverse=True)
        require(len(classes) >= 2, f"WrongLabels requires labels of at least 2 classes, found {len(classes)}")
        selected = sample_indices(len(train_indices), self.rate, generator)
        offset_limit = len(classes) if self.confusion == "uniform" else 2
        offsets = torch.randint(1, offset_limit, selected.shape, generator=generator)
        wrong_labels = classes[(class_indices[selected] + offsets) % len(classes)]
        data.y = data.y.index_copy(0, train_indices[selected], wrong_labels)
        return data

    def _replace_rows(self, y: Tensor, train_indices: Tensor, generator: torch.Generator) -> Tensor:
        require(self.confusion == "uniform", "confusion 'next' requires classification; use 'uniform'")
        row_count = len(train_indices)
        require(row_count >= 2, f"WrongLabels requires at least 2 training rows, found {row_count}")
        selected = sample_indices(row_count, self.rate, generator)
        sources = (selected + torch.randint(1, row_count, selected.shape, generator=generator)) % row_count
        return y.index_copy(0, train_indices[selected], y[train_indices[sources]])
