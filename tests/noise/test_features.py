import pytest
import torch
from torch_geometric.data import Data

from qufg_lightning.datamodules import PlanetoidData
from qufg_lightning.errors import InputError
from qufg_lightning.noise import BinaryFlip, Gaussian, HighFrequency, MissingFeatures
from qufg_lightning.spectral import Laplacian
from tests.dense import assert_equal, build_dense_laplacian, make_random_edges
from tests.toy_typed import ToyTypedData


def make_binary_data():
    return Data((torch.rand(1000, 200) < 0.3).float())


@pytest.mark.parametrize("rate", [0.05, 0.5, 1])
def test_binary_flip_rate(rate):
    data = make_binary_data()
    noisy = BinaryFlip(rate)(data).x
    assert set(noisy.unique().tolist()) == {0, 1}
    for value in (0, 1):
        assert (noisy != value)[data.x == value].float().mean() == pytest.approx(rate, abs=0.006)


def test_binary_flip_rejects_real_features():
    with pytest.raises(InputError, match=r"feature 1 of node 0 is 0\.5"):
        BinaryFlip(0.1)(Data(torch.tensor([[1, 0.5]])))


def test_noise_classes_with_same_seed_are_independent():
    ones = Data(torch.ones(1000, 200))
    joint_mask = (BinaryFlip(0.5)(ones).x == 0) & (MissingFeatures(0.5)(ones).x == 0)
    assert joint_mask.float().mean() == pytest.approx(0.25, abs=0.005)


def test_gaussian_moments():
    data = make_binary_data()
    residual = Gaussian(0.2)(data).x - data.x
    assert residual.mean().abs() < 0.002
    assert residual.std() == pytest.approx(0.2, rel=0.01)
    assert (residual.abs() < 0.2).float().mean() == pytest.approx(0.6827, abs=0.005)
    assert (residual.T.corrcoef() - torch.eye(200)).abs().max() < 0.16


def test_gaussian_shift():
    data = make_binary_data()
    unshifted = Gaussian(0.2)(data).x
    assert torch.equal(Gaussian(0.2, shift=True)(data).x, unshifted - unshifted.min())


@pytest.mark.parametrize("num_nodes", [60, 400], ids=["dense solver", "iterative solver"])
def test_high_frequency_spectrum(num_nodes):
    edges = make_random_edges(0, num_nodes, 4 * num_nodes, weighted=True)
    data = Data(torch.randn(num_nodes, 2000).double(), edges.edge_index, edge_weight=edges.edge_weight)
    residual = HighFrequency(10, std=5)(data).x - data.x
    spectrum = torch.linalg.eigh(build_dense_laplacian(edges)).eigenvectors.T @ residual
    assert spectrum[:-10].abs().max() < 1e-5
    assert_equal(spectrum[-10:].cov() / 25, torch.eye(10).double(), 0.12)


def test_high_frequency_on_typed_graph():
    clean, noisy = (ToyTypedData(noise=noise).train_graph for noise in ([], [HighFrequency(5, std=1)]))
    residual, matrix = (noisy.x - clean.x).double(), clean.laplacian.to_dense()
    assert torch.linalg.matrix_rank(residual, atol=1e-4) == 5
    assert_equal(matrix @ residual, torch.linalg.eigvalsh(matrix)[-1] * residual, 1e-5)  # repeated eigenvalue


def test_high_frequency_rejects_count_above_num_nodes():
    with pytest.raises(InputError, match="count is 31, but the graph has 30 nodes"):
        ToyTypedData(noise=[HighFrequency(31, std=1)]).train_graph  # noqa: B018


@pytest.mark.real_data
def test_high_frequency_avoids_dense_solver_on_pubmed(monkeypatch):
    monkeypatch.setattr(Laplacian, "to_dense", None)
    data = PlanetoidData("PubMed", noise=[HighFrequency(20, std=5)])
    residual = data.train_graph.x - data.data.x
    assert residual.norm() / (20 * 500) ** 0.5 == pytest.approx(5, rel=0.03)
    assert (
        (residual * (data.train_graph.laplacian @ residual)).sum(0) / residual.square().sum(0)
    ).min() > 1.9
