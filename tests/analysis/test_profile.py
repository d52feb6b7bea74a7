import numpy as np
import pytest
import torch

from qufg_lightning.analysis.profile import compute_spectral_profile
from qufg_lightning.datamodules import generate_graph
from qufg_lightning.noise import HighFrequency
from qufg_lightning.spectral import ExactFramelet, Haar, Laplacian
from qufg_lightning.spectral.moments import compute_chebyshev_moments


def make_graph_and_laplacian(homophily=0.9, classes=4, seed=0):
    data = generate_graph(400, num_features=70, num_classes=classes, homophily=homophily, seed=seed)
    return data, Laplacian(data.edge_index, 400)


def test_chebyshev_moments_match_eigendecomposition():
    data, laplacian = make_graph_and_laplacian()
    values, vectors = np.linalg.eigh(laplacian.to_dense().numpy())
    expected = np.polynomial.chebyshev.chebvander(values - 1, 12).T @ (vectors.T @ data.x.numpy()) ** 2
    np.testing.assert_allclose(compute_chebyshev_moments(data.x.double(), laplacian, 12), expected, atol=1e-8)


def test_profile_matches_exact_transform():
    data, laplacian = make_graph_and_laplacian()
    y = data.y.where(torch.arange(400) % 2 == 0, -1)
    profile = compute_spectral_profile(laplacian, data.x + 5, y)
    assert "fourier_basis" not in vars(laplacian)

    one_hot = torch.eye(4, dtype=torch.float64)[y]
    labels = (one_hot - one_hot[y >= 0].mean(0)) * (y >= 0)[:, None]
    framelet = ExactFramelet(Haar(), 5, level_order="zoom")
    for distribution, signal in (
        (profile.features, (data.x - data.x.mean(0)).double()),
        (profile.labels, labels),
    ):
        energies = framelet.decompose(signal, laplacian).square().sum((1, 2))[[0, 5, 4, 3, 2, 1]]
        torch.testing.assert_close(distribution.bands, energies / signal.square().sum(), atol=1e-3, rtol=0)
    expected_fractions = (
        np.linalg.eigvalsh(laplacian.to_dense()) < profile.eigenvalues[:, None].numpy()
    ).mean(1)
    np.testing.assert_allclose(profile.white_noise.cumulative, expected_fractions, atol=0.02)


@pytest.mark.parametrize(
    ("homophily", "noisy", "trend", "cutoff"),
    [(0.9, False, "smooth", None), (0.9, True, "smooth", "full"), (0.05, True, "rough", None)],
)
def test_profile_trend_and_cutoff(homophily, noisy, trend, cutoff):
    data, laplacian = make_graph_and_laplacian(homophily, classes=2)
    profile = compute_spectral_profile(laplacian, HighFrequency(50, 5.0 * noisy)(data).x, data.y)
    assert (profile.features_are_rough, profile.label_trend, profile.cutoff) == (noisy, trend, cutoff)
    assert profile.label_bandwidth < 0.5 if trend == "smooth" else profile.label_bandwidth is None


def test_profile_of_random_signals():
    _, laplacian = make_graph_and_laplacian()
    for _ in range(10):
        y = torch.randint(4, (400,)).where(torch.rand(400) < 0.3, -1)
        profile = compute_spectral_profile(laplacian, torch.randn(400, 1), y)
        assert (profile.label_trend, profile.cutoff) == ("neither", None)


def test_profile_of_constant_signals():
    profile = compute_spectral_profile(
        make_graph_and_laplacian()[1], torch.full((400, 2), 0.1), torch.zeros(400, dtype=torch.long)
    )
    assert (profile.features, profile.labels, profile.cutoff) == (None, None, None)
