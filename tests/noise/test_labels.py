import pytest
import torch
from torch_geometric.data import Data

from qufg_lightning.errors import InputError
from qufg_lightning.noise import WrongLabels
from tests.toy import ToyData


@pytest.mark.parametrize(("confusion", "expected_fractions"), [("uniform", [1 / 3] * 3), ("next", [1, 0, 0])])
def test_wrong_labels_count_and_distribution(confusion, expected_fractions):
    nodes = torch.arange(12_000)
    data = Data(y=nodes % 4, train_mask=nodes < 10_000, num_nodes=12_000)
    y = WrongLabels(0.4, confusion)(data).y
    changed_mask = y != data.y
    assert changed_mask.sum() == changed_mask[data.train_mask].sum() == 4000
    fractions = ((y - data.y) % 4)[changed_mask].bincount(minlength=4)[1:] / 4000
    assert fractions.tolist() == pytest.approx(expected_fractions, abs=0.025)


def test_wrong_labels_affect_only_training():
    data = ToyData(noise=[WrongLabels(1)])
    train, val, test = (
        next(iter(loader))
        for loader in (data.train_dataloader(), data.val_dataloader(), data.test_dataloader())
    )
    assert (train.labels != data.data.y[train.nodes]).all()
    assert torch.equal(train.graph.train_mask, data.masks.train)
    for batch in (val, test):
        assert torch.equal(batch.labels, data.data.y[batch.nodes])


def test_wrong_labels_rejects_invalid_labels():
    with pytest.raises(InputError, match="at least 2 classes, found 1"):
        WrongLabels(0.5)(Data(y=torch.tensor([0, 0, -1]), num_nodes=3))
    with pytest.raises(InputError, match="one class index"):
        WrongLabels(0.5)(Data(y=torch.eye(3).long(), num_nodes=3))
