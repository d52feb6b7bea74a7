import math

import pygsp
import pytest
import torch
from torch.func import functional_call

from qufg_lightning.errors import InputError
from qufg_lightning.layers import QUFGConv
from qufg_lightning.spectral import Entropy, ExactFramelet, Haar, Laplacian, Linear, Sigmoid
from tests.dense import (
    BANKS,
    GRAPHS,
    LEVEL_ORDERS,
    assert_equal,
    build_band_matrices,
    build_dense_laplacian,
    make_random_edges,
    make_signal,
    parametrize_banks,
    parametrize_graphs,
)


@parametrize_graphs
@pytest.mark.parametrize("level_order", LEVEL_ORDERS)
def test_reconstruction_and_energy_conservation(edges, level_order):
    x = make_signal(edges.num_nodes, 3)
    for laplacian in (Laplacian(*edges), Laplacian(*edges, normalized=False, lambda_max="estimate")):
        for bank in BANKS:
            framelet = ExactFramelet(bank, 3, 1.7, level_order)
            bands = framelet.decompose(x, laplacian)
            assert_equal(framelet.reconstruct(bands, laplacian), x)
            assert_equal(bands.square().sum(), x.square().sum())


@parametrize_graphs
@pytest.mark.parametrize("level_order", LEVEL_ORDERS)
def test_permutation_equivariance(edges, level_order):
    x, order = make_signal(edges.num_nodes, 2), torch.randperm(edges.num_nodes)
    laplacian, shuffled = Laplacian(*edges), Laplacian(order.argsort()[edges.edge_index], *edges[1:])
    for bank in BANKS:
        framelet = ExactFramelet(bank, 3, 2.0, level_order)
        assert_equal(framelet.decompose(x[order], shuffled), framelet.decompose(x, laplacian)[:, order])


@parametrize_banks
@pytest.mark.parametrize(
    ("level_order", "scales"), [("qufg", [1, 0.4, 0.16]), ("ufg", [0.16, 0.4, 1]), ("zoom", [1, 2.5, 6.25])]
)
def test_bands_match_dense_reference(bank, level_order, scales):
    edges, x = GRAPHS["random 3"], make_signal(27, 2)
    bands = ExactFramelet(bank, 3, 2.5, level_order).decompose(x, Laplacian(*edges))
    assert_equal(bands, build_band_matrices(edges, bank, scales) @ x)


def test_decompose_matches_pygsp():
    graph = pygsp.graphs.Sensor(30, seed=1, lap_type="normalized")
    graph.compute_fourier_basis()
    weights, x = torch.from_numpy(graph.W.toarray()), make_signal(30, 2)
    kernels = [lambda values, k=k: Linear()(torch.from_numpy(values) * math.pi / 2)[k] for k in range(3)]
    expected = pygsp.filters.Filter(graph, kernels).filter(x.numpy(), method="exact")
    laplacian = Laplacian(weights.nonzero().T, 30, weights[weights > 0])
    bands = ExactFramelet(Linear(), num_levels=1).decompose(x, laplacian)
    assert_equal(bands, torch.from_numpy(expected).permute(2, 0, 1))


def test_atoms_match_dense_reference():
    edges = make_random_edges(0)
    values, vectors = torch.linalg.eigh(build_dense_laplacian(edges))
    expected = Haar()(values * math.pi / 2) * vectors[4] @ vectors.T
    assert_equal(ExactFramelet(Haar(), num_levels=1).compute_atoms(4, Laplacian(*edges)), expected)


def test_atom_inner_product_equals_coefficient():
    framelet, laplacian, x = ExactFramelet(Entropy()), Laplacian(*make_random_edges(1)), make_signal(20, 3)
    assert_equal(framelet.compute_atoms(7, laplacian) @ x, framelet.decompose(x, laplacian)[:, 7])
    with pytest.raises(InputError, match="node 20"):
        framelet.compute_atoms(20, laplacian)


@pytest.mark.parametrize("bank_class", [Entropy, Sigmoid])
@pytest.mark.parametrize("name", ["star", "even cycle"])
def test_alpha_gradient_at_breakpoints(bank_class, name):
    edges = GRAPHS[name]
    layer = QUFGConv(2, 2, ExactFramelet(bank_class(learnable=True)), shrinkage=None).double()
    inputs = make_signal(edges.num_nodes, 2), Laplacian(*edges)
    assert torch.autograd.gradcheck(
        lambda alpha: functional_call(layer, {"framelet.bank.unconstrained": alpha}, inputs),
        torch.tensor(0.4, dtype=torch.float64, requires_grad=True),
    )


def test_eigendecomposition_memory_checked_before_allocation(monkeypatch):
    laplacian = Laplacian(torch.tensor([[0], [1]]), 1_000_000)
    monkeypatch.setattr(Laplacian, "to_dense", lambda self: pytest.fail("the matrix was built"))
    with pytest.raises(InputError, match=r"1,000,000 nodes needs about .* GiB"):
        ExactFramelet(Haar()).decompose(torch.ones(1_000_000, 1), laplacian)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dilation": 0.5}, "dilation must exceed 1, got 0.5"),
        ({"dilation": math.nan}, "dilation must exceed 1"),
        ({"num_levels": 0}, "num_levels must be at least 1"),
        ({"level_order": "up"}, "level_order must be one of"),
    ],
)
def test_invalid_options_raise(options, message):
    with pytest.raises(InputError, match=message):
        ExactFramelet(Haar(), **options)
