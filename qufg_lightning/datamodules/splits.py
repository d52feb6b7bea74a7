"""Strategies that divide the labelled nodes into training, validation and test nodes.

Checkpoints store a hash of each split's class name and attributes, so neither may be renamed.
"""

from abc import ABC, abstractmethod
from itertools import combinations
from typing import NamedTuple

import torch
from torch import Tensor
from torch_geometric.data import Data

from qufg_lightning.data.labels import get_label_mask
from qufg_lightning.errors import require, validate_count

# The fraction of the training nodes that is held out if a dataset's own split has no validation mask.
VALIDATION_FRACTION = 0.2
MAX_FOLDS = 10_000
MIN_STRATUM_SIZE = 3


class Masks(NamedTuple):
    """The three subsets of a split, as boolean masks `[nodes]`.

    Attributes:
        train: The training nodes.
        val: The validation nodes.
        test: The test nodes.
    """

    train: Tensor
    val: Tensor
    test: Tensor

    def exclude_fitted(self, trained: Tensor, validated: Tensor) -> "Masks":
        """Exclude the nodes that a model was fitted on from the evaluation subsets.

        Args:
            trained: A mask of nodes to move to `train`.
            validated: A mask of nodes to move from `test` to `val`.

        Returns:
            The changed masks.
        """
        train = self.train | trained
        val = (self.val | (self.test & validated)) & ~train
        return Masks(train, val, self.test & ~train & ~val)

    def validate(self) -> None:
        """Raise `InputError` if a subset is empty or two subsets overlap."""
        masks = self._asdict()
        for name, mask in masks.items():
            require(mask.any(), f"the {name} subset of the split is empty: it has no labelled node")
        for first, second in combinations(masks, 2):
            overlap = (masks[first] & masks[second]).nonzero().flatten()
            require(
                not len(overlap),
                f"the {first} and {second} subsets of the split overlap in {len(overlap)} nodes, "
                f"such as {overlap[:3].tolist()}",
            )


class Split(ABC):
    """The base class of splits. A subclass implements `masks`.

    Args:
        seed: The seed of the split, which is independent of the model's seed.
    """

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    @abstractmethod
    def masks(self, data: Data, repeat: int = 0) -> Masks:
        """Divide the labelled nodes.

        Args:
            data: The graph. `data.labels.get_label_mask(data.y)` selects its labelled nodes.
            repeat: Selects one of several random splits.

        Returns:
            Disjoint masks of the training, validation and test nodes.
        """

    def make_generator(self, repeat: int) -> torch.Generator:
        """Create the random number generator of one repeat.

        Args:
            repeat: The offset from `seed`.

        Returns:
            A generator seeded with `seed + repeat`.
        """
        return torch.Generator().manual_seed(self.seed + repeat)


class PublicSplit(Split):
    """The dataset's own masks. Without a validation mask, 20% of each class's training nodes are held out.

    Args:
        index: The split to use, if the dataset has several. Repeats cycle through the following ones.
        seed: The seed of the validation nodes, if they must be drawn.
    """

    def __init__(self, index: int = 0, seed: int = 0) -> None:
        super().__init__(seed)
        self.index = index

    def masks(self, data: Data, repeat: int = 0) -> Masks:
        train, test = self._read_mask(data, "train_mask", repeat), self._read_mask(data, "test_mask", repeat)
        if "val_mask" in data:
            return Masks(train, self._read_mask(data, "val_mask", repeat), test)
        val = _draw_validation_mask(data, train, VALIDATION_FRACTION, self.make_generator(repeat))
        return Masks(train & ~val, val, test)

    def _read_mask(self, data: Data, name: str, repeat: int) -> Tensor:
        require(name in data, f"the dataset has no {name}; set split to RatioSplit or PerClassSplit")
        mask = torch.as_tensor(data[name])
        require(
            mask.shape[:1] == data.y.shape[:1] and ((mask == 0) | (mask == 1)).all(),
            f"{name} must contain True or False for each of {len(data.y)} nodes, got {mask.dtype} "
            f"of shape {list(mask.shape)}",
        )
        columns = mask.reshape(len(mask), -1).bool()
        # Some datasets pair several training masks with one test mask.
        num_splits = max(columns.shape[1], torch.as_tensor(data.train_mask[0]).numel())
        require(
            0 <= self.index < num_splits, f"the split index is {self.index}; the dataset has {num_splits}"
        )
        return columns[:, (self.index + repeat) % columns.shape[1]] & get_label_mask(data.y)


class RatioSplit(Split):
    """A stratified split by fractions. The remaining nodes are test nodes, and each class is in every subset.

    With several labels, a node's stratum is its rarest label. Regression targets do not affect the split,
    except that nodes are stratified by the least complete target column that they have a value in.

    Args:
        train: The fraction of training nodes.
        val: The fraction of validation nodes.
        seed: The seed of the split.
    """

    def __init__(self, train: float = 0.6, val: float = 0.2, seed: int = 0) -> None:
        super().__init__(seed)
        validate_ratios(train, val)
        self.train = train
        self.val = val

    def masks(self, data: Data, repeat: int = 0) -> Masks:
        subset_index = torch.full((len(data.y),), -1)
        for nodes in _shuffle_classes(data, self.make_generator(repeat), min_size=3):
            num_train = min(max(1, round(self.train * len(nodes))), len(nodes) - 2)
            num_val = min(max(1, round(self.val * len(nodes))), len(nodes) - num_train - 1)
            subset_index[nodes] = 2
            subset_index[nodes[: num_train + num_val]] = 1
            subset_index[nodes[:num_train]] = 0
        return Masks(subset_index == 0, subset_index == 1, subset_index == 2)


class PerClassSplit(Split):
    """A fixed number of training nodes from each class, as in Planetoid.

    Args:
        train_per_class: The number of training nodes of each class.
        num_val: The number of validation nodes, drawn from the remaining nodes.
        num_test: The number of test nodes; None takes all remaining nodes.
        seed: The seed of the split.
    """

    def __init__(
        self, train_per_class: int = 20, num_val: int = 500, num_test: int | None = None, seed: int = 0
    ) -> None:
        super().__init__(seed)
        validate_count("train_per_class", train_per_class)
        validate_count("num_val", num_val)
        validate_count("num_test", 1 if num_test is None else num_test)
        self.train_per_class = train_per_class
        self.num_val = num_val
        self.num_test = num_test

    def masks(self, data: Data, repeat: int = 0) -> Masks:
        require(data.y.dim() == 1, "PerClassSplit needs one class per node; use RatioSplit for this task")
        generator = self.make_generator(repeat)
        subset_index = torch.full_like(data.y, -1)
        for nodes in _shuffle_classes(data, generator, min_size=self.train_per_class):
            subset_index[nodes[: self.train_per_class]] = 0
        remaining = _shuffle_nodes(get_label_mask(data.y) & (subset_index < 0), generator)
        num_required = self.num_val + (self.num_test or 1)
        require(
            len(remaining) >= num_required,
            f"the split needs {num_required} labelled nodes for num_val and num_test, got {len(remaining)}",
        )
        subset_index[remaining[: self.num_val]] = 1
        subset_index[remaining[self.num_val :][: self.num_test]] = 2
        return Masks(subset_index == 0, subset_index == 1, subset_index == 2)


class KFoldSplit(Split):
    """Stratified cross-validation: one fold for testing, and a fraction of the others for validation.

    Repeats cycle through the folds, so `num_folds` repeats test each example once. Further repeats draw
    new folds.

    Args:
        num_folds: The number of folds, from 2 to 10,000.
        fold: The test fold of repeat 0.
        val: The fraction of validation examples among those outside the test fold.
        seed: The seed of the folds.
    """

    def __init__(self, num_folds: int = 10, fold: int = 0, val: float = 0.1, seed: int = 0) -> None:
        super().__init__(seed)
        validate_count("num_folds", num_folds, 2, MAX_FOLDS)
        validate_count("fold", fold, 0, num_folds - 1)
        require(0 < val < 1, f"val must be in (0, 1), got {val}")
        self.num_folds = num_folds
        self.fold = fold
        self.val = val

    def masks(self, data: Data, repeat: int = 0) -> Masks:
        cycle, fold = divmod(self.fold + repeat, self.num_folds)
        classes = _shuffle_classes(data, self.make_generator(cycle), min_size=3)
        # With round-robin assignment, fold sizes differ by at most one, in total and in each class.
        test = torch.zeros(len(data.y), dtype=torch.bool)
        if classes:
            test[torch.cat(classes)[fold :: self.num_folds]] = True
        remaining = get_label_mask(data.y) & ~test
        generator = self.make_generator(self.fold + repeat)
        val = _draw_validation_mask(data, remaining, self.val, generator)
        return Masks(remaining & ~val, val, test)


def validate_ratios(train: float, val: float) -> None:
    require(
        train > 0 and val > 0 and train + val < 1,
        f"a subset of the split would be empty: train and val must be positive and sum to less than 1, "
        f"got {train} and {val}",
    )


def _compute_strata(data: Data, mask: Tensor) -> Tensor:
    """Return the class or stratum of each node in `mask`, and -1 at the others, whose labels are not read."""
    if data.y.dim() == 1:
        return data.y.where(mask, -1)
    y = data.y[mask]
    require(len(y) >= MIN_STRATUM_SIZE, f"{len(y)} labelled examples are too few to split")
    has_column = y == 1 if data.get("task_name") == "multilabel" else ~y.isnan()
    order = has_column.sum(0).argsort(stable=True)
    strata = has_column[:, order].byte().argmax(1).where(has_column.any(1), len(order))
    sizes = strata.bincount()
    if sizes.max() < MIN_STRATUM_SIZE:
        strata.zero_()
    else:  # strata that cannot be in every subset join the largest
        strata = strata.where(sizes[strata] >= MIN_STRATUM_SIZE, sizes.argmax())
    return torch.full(mask.shape, -1).masked_scatter(mask, strata)


def _draw_validation_mask(data: Data, mask: Tensor, fraction: float, generator: torch.Generator) -> Tensor:
    """Select `fraction` of each class in `mask`: at least one node, but never all."""
    val = torch.zeros_like(mask)
    for nodes in _shuffle_classes(Data(y=_compute_strata(data, mask)), generator):
        val[nodes[: min(max(1, round(fraction * len(nodes))), len(nodes) - 1)]] = True
    return val


def _shuffle_nodes(mask: Tensor, generator: torch.Generator) -> Tensor:
    nodes = mask.nonzero().flatten()
    return nodes[torch.randperm(len(nodes), generator=generator)]


def _shuffle_classes(data: Data, generator: torch.Generator, min_size: int = 1) -> tuple[Tensor, ...]:
    """Return the shuffled nodes of each class or stratum, which must have at least `min_size`."""
    is_labelled = get_label_mask(data.y)
    if data.y.dim() == 2:
        data = Data(y=_compute_strata(data, is_labelled))
    nodes = _shuffle_nodes(is_labelled, generator)
    labels, order = data.y[nodes].sort(stable=True)
    classes, sizes = labels.unique_consecutive(return_counts=True)
    for label, size in zip(classes.tolist(), sizes.tolist(), strict=True):
        name = data.class_names[label] if "class_names" in data else label
        origin = f"{data.class_origins[label]}: " if "class_origins" in data else ""
        require(
            size >= min_size,
            f"{origin}class {name!r} has too few examples to split: {size}, where {min_size} are needed",
        )
    return nodes[order].split(sizes.tolist())
