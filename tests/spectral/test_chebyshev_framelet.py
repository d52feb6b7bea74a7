import math

import pygsp
import pytest
import torch

from qufg_lightning.errors import InputError
from qufg_lightning.spectral import (
    ChebyshevFramelet,
    Entropy,
    ExactFramelet,
    Haar,
    Laplacian,
    Linear,
    Sigmoid,
)
from tests.dense import (
    GRAPHS,
    assert_equal,
    build_band_matrices,
    build_dense_laplacian,
    make_random_edges,
    make_signal,
    parametrize_banks,
    parametrize_graphs,
    truncate_bank,
)


@parametrize_banks
@pytest.mark.parametrize("degree", [1, 2, 6])
def test_transform_matches_dense_polynomials(bank, degree):
    polynomials = truncate_bank(bank, degree)
    for level_order, scales in [("qufg", [1, 0.4, 0.16]), ("ufg", [0.16, 0.4, 1])]:
        framelet = ChebyshevFramelet(bank, 3, 2.5, degree, level_order)
        for edges in GRAPHS.values():
            matrices, laplacian = build_band_matrices(edges, polynomials, scales), Laplacian(*edges)
            bands = make_signal(framelet.num_bands, edges.num_nodes, 2)
            assert_equal(framelet.decompose(bands[0], laplacian), matrices @ bands[0])
            assert_equal(framelet.reconstruct(bands, laplacian), (matrices @ bands).sum(0))


@parametrize_graphs
def test_zoom_matches_computed_responses(edges):
    framelet, x = (
        ChebyshevFramelet(Linear(), 3, degree=5, level_order="zoom"),
        make_signal(edges.num_nodes, 2),
    )
    values, vectors = torch.linalg.eigh(build_dense_laplacian(edges))
    matrices = vectors * framelet.compute_responses(values * math.pi / 2)[:, None] @ vectors.T
    assert_equal(framelet.decompose(x, Laplacian(*edges)), matrices @ x)


@pytest.mark.parametrize(("level_order", "tolerance"), [("qufg", 1e-10), ("ufg", 1e-10), ("zoom", 2e-2)])
def test_high_degree_converges_to_exact_transform(level_order, tolerance):
    laplacian, x = Laplacian(*make_random_edges(2)), make_signal(20, 2)
    expected = ExactFramelet(Linear(), 3, 2.0, level_order).decompose(x, laplacian)
    assert_equal(
        ChebyshevFramelet(Linear(), 3, 2.0, 20, level_order).decompose(x, laplacian), expected, tolerance
    )


def test_decompose_matches_pygsp():
    graph = pygsp.graphs.Sensor(30, seed=1, lap_type="normalized")
    graph.estimate_lmax("bounds")
    weights, x = torch.from_numpy(graph.W.toarray()), make_signal(30, 2)
    kernels = [
        lambda values, k=k: Linear()(torch.from_numpy(values) * math.pi / 2)[k].numpy() for k in range(3)
    ]
    series = pygsp.filters.compute_cheby_coeff(pygsp.filters.Filter(graph, kernels), 3, 200)
    expected = torch.from_numpy(pygsp.filters.cheby_op(graph, series, x.numpy())).view(3, 30, 2)
    laplacian = Laplacian(weights.nonzero().T, 30, weights[weights > 0])
    assert_equal(ChebyshevFramelet(Linear(), num_levels=1, degree=3).decompose(x, laplacian), expected)


@parametrize_graphs
@pytest.mark.parametrize("degree", [1, 4])
def test_frame_error_bounds_reconstruction_error(edges, degree):
    framelet, laplacian = ChebyshevFramelet(Entropy(), degree=degree), Laplacian(*edges)
    identity = torch.eye(edges.num_nodes, dtype=torch.float64)
    error = framelet.reconstruct(framelet.decompose(identity, laplacian), laplacian) - identity
    assert 0 < torch.linalg.matrix_norm(error, 2) <= framelet.frame_error() + 1e-6


@pytest.mark.parametrize("bank", [Haar(), Linear(), Sigmoid()], ids=repr)
def test_lowest_degree_within_tolerance_selected(bank):
    framelet = ChebyshevFramelet(bank, tolerance=1e-2)
    assert framelet.frame_error() <= 1e-2 < ChebyshevFramelet(bank, degree=framelet.degree - 1).frame_error()


def test_unreachable_tolerance_reports_best_error():
    with pytest.raises(InputError, match=r"best frame error is 0\.\d+, at degree \d+"):
        ChebyshevFramelet(Entropy(0.5))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_output_dtype_matches_input(dtype):
    framelet, laplacian, x = (
        ChebyshevFramelet(Linear()),
        Laplacian(*make_random_edges(0)),
        make_signal(20, 2).to(dtype),
    )
    bands = framelet.decompose(x, laplacian)
    assert bands.dtype == dtype
    assert_equal(framelet.reconstruct(bands, laplacian), x, 1e-3 + 8 * torch.finfo(dtype).eps)


def test_gradient_after_first_call_in_inference_mode():
    framelet, laplacian, x = ChebyshevFramelet(Haar()), Laplacian(*make_random_edges(0)), make_signal(20, 2)
    with torch.inference_mode():
        framelet.decompose(x, laplacian)
    framelet.decompose(x.requires_grad_(), laplacian).square().sum().backward()
    assert_equal(x.grad, 2 * x.detach(), 1e-3)


def test_large_graph_reconstruction():
    nodes = torch.arange(300_000)
    laplacian, x = Laplacian(torch.stack([nodes, nodes.roll(1)]), len(nodes)), torch.randn(len(nodes), 1)
    framelet = ChebyshevFramelet(Haar())
    assert_equal(framelet.reconstruct(framelet.decompose(x, laplacian), laplacian), x, 1e-3)


def test_band_count_mismatch_raises():
    with pytest.raises(InputError, match="expected 3 bands, got 2"):
        ChebyshevFramelet(Haar()).reconstruct(make_signal(2, 20, 1), Laplacian(*make_random_edges(0)))
