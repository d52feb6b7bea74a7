"""A chronological split of the nodes."""

import math
from datetime import UTC, datetime

import torch
from torch import Tensor
from torch_geometric.data import Data

from qufg_lightning.data.labels import get_label_mask
from qufg_lightning.datamodules.splits import Masks, Split, validate_ratios
from qufg_lightning.errors import InputError, require

SECONDS_PER_DAY = 86_400


class TimeSplit(Split):
    """The earliest labelled nodes are for training, the next for validation, and the latest for testing.

    Nodes with equal times are in the same subset, so the fractions are approximate. Every repeat has the
    same split. The features and edges of later nodes remain part of the graph during training.

    Args:
        train: The fraction of training nodes.
        val: The fraction of validation nodes.
        val_start: The first time of the validation subset, instead of fractions: a number, or an ISO 8601
            date, which is converted to days since 1970-01-01 UTC.
        test_start: The first time of the test subset. It is required with `val_start`.
        attribute: The attribute of a PyG graph that has each node's time. Tables use `time_column`.
    """

    def __init__(
        self,
        train: float = 0.6,
        val: float = 0.2,
        val_start: float | str | None = None,
        test_start: float | str | None = None,
        attribute: str = "time",
    ) -> None:
        super().__init__()
        validate_ratios(train, val)
        require((val_start is None) == (test_start is None), "set both val_start and test_start, or neither")
        self.train, self.val, self.attribute = train, val, attribute
        self.starts = [_parse_time(start) for start in (val_start, test_start) if start is not None]
        require(self.starts == sorted(set(self.starts)), f"val_start must precede test_start ({test_start})")

    def masks(self, data: Data, repeat: int = 0) -> Masks:
        require(
            self.attribute in data,
            f"TimeSplit needs each node's time, but the graph has no attribute {self.attribute!r}. Set "
            "--data.time_column for tables, or the split's attribute for a PyG graph.",
        )
        time, is_labelled = torch.as_tensor(data[self.attribute]).flatten().double(), get_label_mask(data.y)
        require(len(time) == len(data.y), f"{self.attribute} has {len(time)} values for {len(data.y)} nodes")
        missing_count = int((is_labelled & ~time.isfinite()).sum())
        require(not missing_count, f"{missing_count:,} labelled nodes have no finite {self.attribute}")
        val_start, test_start = self.starts or self._find_starts(time[is_labelled])
        is_train, is_test = time < val_start, time >= test_start
        return Masks(is_labelled & is_train, is_labelled & ~is_train & ~is_test, is_labelled & is_test)

    def _find_starts(self, time: Tensor) -> list[float]:
        """Return the two distinct times whose numbers of earlier nodes are nearest to the fractions."""
        values, counts = time.unique(return_counts=True)
        require(len(values) >= 3, f"TimeSplit needs at least 3 distinct times, found {len(values)}")
        earlier_fraction = (counts.cumsum(0) - counts).double() / len(time)
        val_index = 1 + int((earlier_fraction[1:-1] - self.train).abs().argmin())
        errors = (earlier_fraction[val_index + 1 :] - self.train - self.val).abs()
        return values[[val_index, val_index + 1 + int(errors.argmin())]].tolist()


def _parse_time(value: float | str) -> float:
    if not isinstance(value, str):
        require(math.isfinite(value), f"val_start and test_start must be finite, got {value}")
        return value
    try:
        date = datetime.fromisoformat(value)
    except ValueError:
        raise InputError(f"a start time must be a number or an ISO 8601 date, got {value!r}") from None
    return date.replace(tzinfo=date.tzinfo or UTC).timestamp() / SECONDS_PER_DAY
