import pytest
import torch
from torch_geometric.data import Data

from qufg_lightning.datamodules import KFoldSplit, PerClassSplit, PublicSplit, RatioSplit
from qufg_lightning.errors import InputError
from tests.toy import make_toy_graph

DATA = Data(y=torch.tensor([0] * 50 + [1] * 20 + [-1] * 7 + [2] * 10))


def count_classes(masks, y=DATA.y):
    return [y[mask].bincount().tolist() for mask in masks]


def test_ratio_split_is_stratified_partition():
    masks = RatioSplit(0.5, 0.2).masks(DATA)
    assert count_classes(masks) == [[25, 10, 5], [10, 4, 2], [15, 6, 3]]
    assert torch.equal(sum(masks), (DATA.y >= 0).long())


def test_ratio_split_with_three_nodes_per_class():
    y = torch.tensor([0, 0, 0, 1, 1, 1])
    assert count_classes(RatioSplit(0.9, 0.05).masks(Data(y=y)), y) == [[1, 1]] * 3


@pytest.mark.parametrize(("num_test", "expected"), [(None, 48), (9, 9)])
def test_per_class_split_sizes(num_test, expected):
    masks = PerClassSplit(4, 20, num_test).masks(DATA)
    assert count_classes(masks)[0] == [4, 4, 4]
    assert [int(mask.sum()) for mask in masks] == [12, 20, expected]
    assert (sum(masks) <= (DATA.y >= 0)).all()


@pytest.mark.parametrize("make_split", [RatioSplit, lambda seed: PerClassSplit(4, 20, seed=seed)])
def test_repeat_offsets_seed(make_split):
    assert all(map(torch.equal, make_split(seed=1).masks(DATA, repeat=2), make_split(seed=3).masks(DATA)))
    assert not any(map(torch.equal, make_split(seed=1).masks(DATA), make_split(seed=3).masks(DATA)))


def test_public_split_ignores_repeat():
    data = make_toy_graph()
    assert all(
        map(torch.equal, PublicSplit().masks(data, 5), (data.train_mask, data.val_mask, data.test_mask))
    )


def test_public_split_cycles_through_columns():
    data = make_toy_graph()
    first, second = data.train_mask, data.val_mask
    data.train_mask, data.val_mask = torch.stack([first, second], 1), torch.stack([second, first], 1)
    for repeat, expected in enumerate([second, first, second]):
        assert torch.equal(PublicSplit(1).masks(data, repeat).train, expected)


def test_public_split_without_val_mask():
    data = make_toy_graph(90)
    del data.val_mask
    masks = PublicSplit().masks(data)
    assert count_classes(masks, data.y) == [[8] * 3, [2] * 3, [10] * 3]
    assert torch.equal(masks.train | masks.val, data.train_mask)


@pytest.mark.parametrize(
    ("create_masks", "message"),
    [
        (lambda: RatioSplit(0.8, 0.2), "would be empty"),
        (lambda: RatioSplit().masks(Data(y=torch.tensor([0, 0, 0, 1]))), "class 1 has too few examples"),
        (lambda: PerClassSplit(11).masks(DATA), "class 2 has too few examples"),
        (lambda: PerClassSplit(5).masks(DATA), "needs 501 labelled nodes"),
        (lambda: KFoldSplit(10**6), "num_folds must be at most 10000"),
        (lambda: PublicSplit().masks(DATA), "has no train_mask"),
        (lambda: PublicSplit(1).masks(make_toy_graph()), "split index is 1"),
    ],
)
def test_invalid_split_raises(create_masks, message):
    with pytest.raises(InputError, match=message):
        create_masks()
