import pytest
import torch
from torch_geometric.data import Data

from qufg_lightning.errors import InputError
from qufg_lightning.noise import BinaryFlip, Gaussian, MissingFeatures, PoisonedNodes, RemoveEdges
from tests.toy import make_toy_graph


def find_changed_rows(noise, data):
    return (noise(data).x != data.x).any(1)


@pytest.mark.parametrize("inner_noise", [None, Gaussian(1.0)])
def test_poisoned_nodes_count_and_nesting(inner_noise):
    data = Data(torch.randn(1000, 20))
    low_rate_mask, high_rate_mask = (
        find_changed_rows(PoisonedNodes(rate, inner_noise), data) for rate in (0.15, 0.4)
    )
    assert (low_rate_mask.sum(), high_rate_mask.sum()) == (150, 400)
    assert high_rate_mask[low_rate_mask].all()
    assert 160 < high_rate_mask[:500].sum() < 240


def test_poisoned_nodes_preserves_marginals_and_removes_correlation():
    classes = torch.arange(4000) % 2
    data = Data(torch.stack([classes, classes, 5 + 2 * (torch.arange(4000) < 400)], dim=1).float())
    x = PoisonedNodes(1)(data).x
    assert set(x[:, 2].tolist()) == {5, 7}
    torch.testing.assert_close(x.mean(0), data.x.mean(0), atol=0.03, rtol=0)
    assert torch.stack([x[:, 0], x[:, 1], classes]).corrcoef().triu(1).abs().max() < 0.06


def test_poisoned_nodes_applies_inner_noise():
    x = PoisonedNodes(0.25, BinaryFlip(0.3))(Data(torch.zeros(400, 500))).x
    assert x.any(1).sum() == 100
    assert x[x.any(1)].mean() == pytest.approx(0.3, abs=0.01)


def test_poisoned_nodes_rejects_invalid_inner_noise():
    with pytest.raises(InputError, match="noise on the features, got RemoveEdges"):
        PoisonedNodes(0.5, RemoveEdges(0.5))(make_toy_graph())
    with pytest.raises(InputError, match="not on the noise inside"):
        PoisonedNodes(0.5, Gaussian(1.0, test_only=True))


def test_missing_features_rate():
    data = Data(1 + torch.rand(1000, 200))
    x = MissingFeatures(0.3)(data).x
    assert (x == 0).float().mean() == pytest.approx(0.3, abs=0.005)
    assert torch.equal(x[x != 0], data.x[x != 0])
    assert x.any(0).all() and x.any(1).all()


def test_missing_features_whole_nodes():
    x = MissingFeatures(0.3, whole_nodes=True)(Data(torch.ones(1000, 5))).x
    assert ((~x.any(1)).sum(), x.all(1).sum()) == (300, 700)


@pytest.mark.parametrize("whole_nodes", [False, True])
def test_missing_features_mean_fill(whole_nodes):
    data = Data(1 + torch.rand(50, 4))
    zeroed, filled = (MissingFeatures(0.5, whole_nodes, fill)(data).x for fill in ("zero", "mean"))
    for column, result in zip(zeroed.T, filled.T, strict=True):
        torch.testing.assert_close(result, column.where(column != 0, column[column != 0].mean()))
    assert not MissingFeatures(1, whole_nodes, "mean")(data).x.any()
