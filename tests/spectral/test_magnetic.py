import math

import pytest
import torch

from qufg_lightning.errors import InputError
from qufg_lightning.layers import QUFGConv
from qufg_lightning.ops.shrinkage import apply_shrinkage
from qufg_lightning.spectral import (
    ChebyshevFramelet,
    Entropy,
    ExactFramelet,
    Laplacian,
    Linear,
    MagneticLaplacian,
)
from tests.dense import Edges, assert_equal, make_random_edges, make_signal, parametrize_graphs

FRAMELETS = [ExactFramelet(Entropy()), ChebyshevFramelet(Linear(), degree=3)]
parametrize_framelets = pytest.mark.parametrize("framelet", FRAMELETS, ids=["exact", "chebyshev"])
parametrize_shrinkage = pytest.mark.parametrize("shrinkage", [None, "soft", "hard"])


def build_hermitian_laplacian(edges, charge, normalized=True):
    adjacency = torch.zeros(edges.num_nodes, edges.num_nodes, dtype=torch.float64)
    for edge, (source, target) in enumerate(edges.edge_index.T.tolist()):
        weight = 1 if edges.edge_weight is None else adjacency[source, target] + edges.edge_weight[edge]
        adjacency[source, target] = weight
    symmetric = (adjacency + adjacency.T) / 2
    phase = 2 * math.pi * charge * ((adjacency - adjacency.T) / (2 * symmetric)).nan_to_num()
    hermitian, degree = torch.polar(symmetric, phase), symmetric.sum(1)
    if not normalized:
        return degree.diag() - hermitian
    scale = degree.rsqrt().nan_to_num(posinf=0)
    return torch.eye(edges.num_nodes) - scale[:, None] * hermitian * scale


def build_complex_band_matrices(framelet, edges, charge=0.25):
    values, vectors = torch.linalg.eigh(build_hermitian_laplacian(edges, charge))
    responses = framelet.compute_responses(values * (math.pi / 2))
    return (vectors * responses[:, None]) @ vectors.mH


def make_symmetric_edges():
    edge_index, num_nodes, weight = make_random_edges(0, weighted=True)
    return Edges(torch.cat([edge_index, edge_index.flip(0)], 1), num_nodes, weight.repeat(2))


def make_layer(framelet, **options):
    torch.manual_seed(0)
    return QUFGConv(2, 3, framelet, sigma=0.3, **options).double()


@parametrize_graphs
@pytest.mark.parametrize("normalized", [True, False])
def test_product_matches_hermitian_matrix(edges, normalized):
    operator = MagneticLaplacian(*edges, charge=0.2, normalized=normalized)
    x = torch.randn(edges.num_nodes, 2, dtype=torch.complex128)
    expected = build_hermitian_laplacian(edges, 0.2, normalized) @ x
    assert_equal(operator.unstack_parts(operator @ operator.stack_parts(x)), expected)
    assert_equal(operator.to_dense(), operator.to_dense().T)


@parametrize_graphs
@parametrize_framelets
@pytest.mark.parametrize("charge", [0.1, 0.25])
def test_transform_matches_hermitian_eigendecomposition(edges, framelet, charge):
    operator, matrices = (
        MagneticLaplacian(*edges, charge),
        build_complex_band_matrices(framelet, edges, charge),
    )
    x = torch.randn(edges.num_nodes, 2, dtype=torch.complex128)
    bands = framelet.decompose(x, operator)
    assert_equal(bands, matrices @ x)
    assert_equal(framelet.decompose(x.real, operator), matrices @ x.real.to(x))
    assert_equal(framelet.reconstruct(bands, operator), (matrices.mH @ bands).sum(0))
    assert_equal(framelet.compute_atoms(0, operator).conj() @ x, bands[:, 0])


@parametrize_graphs
def test_exact_transform_is_tight(edges):
    operator, framelet, x = MagneticLaplacian(*edges), FRAMELETS[0], make_signal(edges.num_nodes, 2)
    assert_equal(framelet.reconstruct(framelet.decompose(x, operator), operator), x + 0j)


@parametrize_framelets
def test_transform_passes_gradcheck(framelet):
    operator = MagneticLaplacian(*make_random_edges(1, 6, 10, weighted=True), charge=0.2)
    x = torch.randn(6, 1, dtype=torch.complex128, requires_grad=True)
    bands = torch.randn(framelet.num_bands, 6, 1, dtype=torch.complex128, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: framelet.decompose(x, operator), x)
    assert torch.autograd.gradcheck(lambda bands: framelet.reconstruct(bands, operator), bands)


@parametrize_framelets
@pytest.mark.parametrize(
    "options", [{}, {"normalized": False}, {"self_loops": True, "lambda_max": "estimate"}]
)
def test_transform_on_symmetric_graph_matches_laplacian(framelet, options):
    edges, x = make_symmetric_edges(), make_signal(20, 2)
    expected = framelet.decompose(x, Laplacian(*edges, **options))
    assert_equal(framelet.decompose(x, MagneticLaplacian(*edges, **options)), expected + 0j)


@pytest.mark.parametrize(("kind", "expected"), [("soft", 2.4 + 3.2j), ("hard", 3 + 4j)])
def test_shrinkage_thresholds_magnitude(kind, expected):
    x = torch.tensor([3 + 4j, 0.6 + 0.6j, 0], requires_grad=True)
    out = apply_shrinkage(x, kind, 1.0)
    torch.testing.assert_close(out, torch.tensor([expected, 0, 0]))
    out.real.sum().backward()
    assert x.grad.isfinite().all()


@parametrize_framelets
@parametrize_shrinkage
@pytest.mark.parametrize("gains", ["band", "node"])
def test_layer_matches_dense_reference(framelet, shrinkage, gains):
    edges, x = make_random_edges(2, weighted=True), make_signal(20, 2)
    layer = make_layer(framelet, shrinkage=shrinkage, gains=gains, num_nodes=20, directed=True)
    torch.nn.init.normal_(layer.imaginary_weight)
    matrices, threshold = build_complex_band_matrices(framelet, edges), 0.3 * math.sqrt(2 * math.log(20) / 20)
    bands = layer.gains[..., None] * (matrices @ (x @ layer.projection.weight + 0j))
    magnitude = bands.abs()
    factor = {None: torch.ones_like(magnitude), "soft": 1 - threshold / magnitude.clamp(min=threshold)}
    factor["hard"] = (magnitude > threshold).double()
    factor[shrinkage][0] = 1
    out = (matrices.mH @ (bands * factor[shrinkage])).sum(0)
    assert_equal(layer(x, MagneticLaplacian(*edges)), out.real + out.imag @ layer.imaginary_weight)


@parametrize_framelets
@parametrize_shrinkage
def test_layer_passes_gradcheck(framelet, shrinkage):
    operator = MagneticLaplacian(*make_random_edges(1, 6, 10))
    layer = make_layer(framelet, shrinkage=shrinkage, gains="node", num_nodes=6, directed=True)
    parameters = dict(layer.named_parameters())

    def apply_layer(x, *values):
        return torch.func.functional_call(layer, dict(zip(parameters, values, strict=True)), (x, operator))

    inputs = (make_signal(6, 2).requires_grad_(), *parameters.values())
    assert torch.autograd.gradcheck(apply_layer, inputs, fast_mode=True)


@parametrize_framelets
@parametrize_shrinkage
def test_layer_on_symmetric_graph_matches_undirected_layer(framelet, shrinkage):
    edges, x, batch = make_symmetric_edges(), make_signal(4, 20, 2), torch.arange(20) // 12
    expected = make_layer(framelet, shrinkage=shrinkage)(x, Laplacian(*edges), batch=batch)
    layer = make_layer(framelet, shrinkage=shrinkage, directed=True)
    assert_equal(layer(x, MagneticLaplacian(*edges), batch=batch), expected)


def test_layer_distinguishes_reversed_edges():
    edge_index, layer, x = make_random_edges(0).edge_index, make_layer(None), make_signal(20, 2)
    forward, backward = (layer(x, MagneticLaplacian(edges, 20)) for edges in (edge_index, edge_index.flip(0)))
    assert (forward - backward).abs().max() > 0.01


def test_invalid_inputs_raise():
    edges = make_random_edges(0)
    for charge in (-0.1, 0.3, math.nan):
        with pytest.raises(InputError, match=r"charge must be in \[0, 0.25\]"):
            MagneticLaplacian(*edges, charge)
    with pytest.raises(InputError, match=r"with 20 nodes, got shape \[40, 2\]"):
        FRAMELETS[1].decompose(make_signal(40, 2), MagneticLaplacian(*edges))
    with pytest.raises(InputError, match="directed=True needs a MagneticLaplacian"):
        make_layer(None, directed=True)(make_signal(20, 2), edges.edge_index)


@pytest.mark.slow
@parametrize_shrinkage
def test_numba_layer_matches_reference(monkeypatch, shrinkage):
    operator, x, results = MagneticLaplacian(*make_random_edges(0)), make_signal(20, 2), []
    x[::2] = 0
    for backend in ("reference", "numba"):
        monkeypatch.setenv("QUFG_BACKEND", backend)
        framelet = ChebyshevFramelet(Entropy(learnable=True), degree=2)
        layer = make_layer(framelet, shrinkage=shrinkage, gains="node", num_nodes=20, directed=True)
        out = layer(x, operator)
        results.append([out, *torch.autograd.grad(out.square().sum(), list(layer.parameters()))])
    assert_equal(*results)
