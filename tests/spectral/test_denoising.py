import numpy as np
import pytest
import scipy.linalg
import torch
from sklearn.neighbors import kneighbors_graph
from torch_geometric.utils import from_scipy_sparse_matrix, grid

from qufg_lightning.datamodules import PlanetoidData, generate_graph
from qufg_lightning.errors import InputError
from qufg_lightning.spectral import FrameletDenoiser, Laplacian, denoise


def make_laplacian(name):
    if name == "cora":
        return Laplacian(PlanetoidData("Cora").data.edge_index, 2708)
    if name == "grid":
        edges = grid(28, 28)[0]
        return Laplacian(edges[:, np.isin((edges[0] - edges[1]).abs(), (1, 28))], 28 * 28)
    points = np.random.default_rng(0).random((800, 2))
    return Laplacian(from_scipy_sparse_matrix(kneighbors_graph(points, 10))[0], 800)


def make_ring_and_signal(num_nodes, num_isolated=0):
    nodes = torch.arange(num_nodes)
    signal = torch.sin(torch.arange(num_nodes + num_isolated) * 4 * torch.pi / num_nodes).double()[:, None]
    return Laplacian(torch.stack([nodes, nodes.roll(1)]), num_nodes + num_isolated), signal


def compute_energy(x):
    return x.square().sum(0)


@pytest.mark.parametrize("name", ["grid", "knn", pytest.param("cora", marks=pytest.mark.real_data)])
def test_denoise_outperforms_tikhonov_and_preserves_clean_signal(name):
    laplacian = make_laplacian(name)
    values, vectors = map(torch.from_numpy, scipy.linalg.eigh(laplacian.to_dense(), driver="evd"))
    spectrum = (-10 * values[:, None]).exp() * torch.randn(len(values), 8, dtype=torch.float64)
    clean = vectors @ spectrum
    assert (compute_energy(denoise(clean, laplacian) - clean) < 0.01 * compute_energy(clean)).all()
    for signal_to_noise in (1, 10):
        noisy = clean + torch.randn_like(clean) * (clean.square().mean(0) / signal_to_noise).sqrt()
        noisy_spectrum = vectors.T @ noisy
        errors = [
            compute_energy(noisy_spectrum / (1 + weight * values[:, None]) - spectrum)
            for weight in np.logspace(-2, 3, 51)
        ]
        assert (
            compute_energy(denoise(noisy, laplacian) - clean).log().mean()
            < torch.stack(errors).amin(0).log().mean()
        )


def test_noise_std_and_scale_per_column():
    laplacian, signal = make_ring_and_signal(3000)
    noise_stds = torch.tensor([0.01, 0.3, 2.0], dtype=torch.float64)
    x = signal + noise_stds * torch.randn(3000, 3, dtype=torch.float64)
    result = FrameletDenoiser(laplacian)(x)
    torch.testing.assert_close(result.noise_std, noise_stds, rtol=0.1, atol=0)
    torch.testing.assert_close(denoise(1e6 * x[:, 1:2] + 273, laplacian), 1e6 * result.x[:, 1:2] + 273)
    scaled_result = denoise(1e30 * x.float(), laplacian)
    assert scaled_result.dtype == torch.float32
    assert (scaled_result / 1e30 - result.x).norm() < 1e-3 * x.norm()


def test_specified_noise_std():
    laplacian, signal = make_ring_and_signal(500)
    x = signal + 0.5 * torch.randn(500, 3, dtype=torch.float64)
    result = FrameletDenoiser(laplacian)(x, torch.tensor([0.0, 0.5, torch.nan]))
    assert torch.equal(result.x[:, 0], x[:, 0])
    assert result.noise_std.tolist() == [0, pytest.approx(0.5), pytest.approx(0.5, rel=0.2)]
    assert (compute_energy(result.x - signal)[1:] < 0.3 * compute_energy(x - signal)[1:]).all()


def test_piecewise_constant_signal_with_skewed_degrees():
    data = generate_graph(1000, num_classes=4, homophily=1.0, skew=0.7)
    laplacian, clean = Laplacian(data.edge_index, 1000), 100 + data.y[:, None].double()
    torch.testing.assert_close(denoise(clean, laplacian), clean, rtol=0, atol=0.01)
    noise = 0.3 * torch.randn_like(clean)
    assert compute_energy(denoise(clean + noise, laplacian) - clean) < 0.2 * compute_energy(noise)


def test_outlier_above_noise_preserved():
    laplacian, signal = make_ring_and_signal(500)
    x = signal + 0.1 * torch.randn_like(signal)
    x[40] += 10
    assert denoise(x, laplacian)[40] - signal[40] > 9


def test_missing_values_and_isolated_nodes_unchanged():
    laplacian, signal = make_ring_and_signal(600, num_isolated=700)
    x = signal + 0.1 * torch.randn_like(signal)
    x[600:], x[:600:7] = 50, torch.nan
    result = FrameletDenoiser(laplacian)(x)
    assert torch.equal(result.x.isnan(), x.isnan())
    assert torch.equal(result.x[600:], x[600:])
    assert result.noise_std.item() == pytest.approx(0.1, rel=0.25)
    assert (result.x - signal)[:600].square().nanmean() < 0.3 * 0.1**2


@pytest.mark.parametrize("edges", [[[], []], [[0], [0]], [[0, 2, 3, 4], [1, 3, 4, 2]], [[0, 0], [1, 2]]])
def test_small_graphs_and_constant_columns(edges):
    x = torch.stack([torch.randn(5), torch.full((5,), 0.1), torch.zeros(5), torch.full((5,), torch.nan)], 1)
    denoised = denoise(x, Laplacian(torch.tensor(edges, dtype=torch.long), 5))
    assert denoised[:, 0].isfinite().all()
    torch.testing.assert_close(denoised[:, 1:], x[:, 1:], equal_nan=True)


@pytest.mark.parametrize(
    ("x", "noise_std", "message"),
    [
        (torch.ones(9, 2), None, "with 10 nodes"),
        (torch.full((10, 2), torch.inf), None, "infinite"),
        (torch.ones(10, 2), -1.0, "not negative, got -1"),
        (torch.ones(10, 2), torch.inf, "finite"),
        (torch.ones(10, 2), torch.ones(3), "1 or 2 numbers"),
    ],
)
def test_invalid_input_raises(x, noise_std, message):
    with pytest.raises(InputError, match=message):
        denoise(x, make_ring_and_signal(10)[0], noise_std)
