import math

import pytest
import torch
from torch.func import functional_call
from torch_geometric.data import Batch, Data
from torch_geometric.nn import GCNConv, Sequential

from qufg_lightning.errors import InputError
from qufg_lightning.layers import QUFGConv, apply_shrinkage
from qufg_lightning.spectral import ChebyshevFramelet, Entropy, ExactFramelet, Laplacian, Linear, Sigmoid
from tests.dense import (
    GRAPHS,
    assert_equal,
    build_band_matrices,
    make_random_edges,
    make_signal,
    truncate_bank,
)

parametrize_shrinkage = pytest.mark.parametrize("shrinkage", [None, "soft", "hard"])
parametrize_gains = pytest.mark.parametrize("gains", ["band", "node"])


def compute_dense_output(layer, matrices, x):
    """Evaluate equation 15 with shrinkage, for a bank of three functions on two levels."""
    matrices = matrices[{None: [0, 1, 2, 3, 4], "partial": [0, 1, 3, 4], "full": [0, 1, 3]}[layer.cutoff]]
    bands = layer.gains[..., None] * (matrices @ (x @ layer.projection.weight))
    threshold = layer.sigma * math.sqrt(2 * math.log(len(x)) / len(x))
    details = {
        None: bands,
        "soft": bands.sign() * (bands.abs() - threshold).relu(),
        "hard": bands * (bands.abs() > threshold),
    }[layer.shrinkage]
    return (matrices @ torch.cat([bands[:1], details[1:]])).sum(0) + layer.bias


def assert_same_outputs_and_gradients(layer, edges, matrices):
    torch.nn.init.normal_(layer.bias)
    torch.nn.init.normal_(layer.gains)
    x = make_signal(edges.num_nodes, layer.projection.weight.shape[0]).requires_grad_()
    actual, expected = layer(x, Laplacian(*edges)), compute_dense_output(layer, matrices, x)
    assert_equal(actual, expected)
    inputs, grad = [x, *layer.parameters()], torch.randn_like(actual)
    assert_equal(torch.autograd.grad(actual, inputs, grad), torch.autograd.grad(expected, inputs, grad))
    with torch.inference_mode():
        assert_equal(layer(x, Laplacian(*edges)), expected)


@pytest.fixture(scope="module")
def default_polynomials():
    return truncate_bank(Entropy(0.5), 1)


@parametrize_gains
@parametrize_shrinkage
@pytest.mark.parametrize("cutoff", [None, "partial", "full"])
def test_conv_matches_dense_reference(gains, shrinkage, cutoff, default_polynomials):
    for edges in GRAPHS.values():
        for framelet, functions in [(None, default_polynomials), (ExactFramelet(Linear(), 2, 2.5), Linear())]:
            layer = QUFGConv(4, 3, framelet, gains, edges.num_nodes, shrinkage, 0.3, cutoff).double()
            assert_same_outputs_and_gradients(layer, edges, build_band_matrices(edges, functions, [1, 0.4]))


@parametrize_gains
@parametrize_shrinkage
@pytest.mark.parametrize(("num_channels", "degree"), [(1, 1), (37, 3), (700, 1)])
def test_conv_narrow_and_wide_channels(gains, shrinkage, num_channels, degree):
    edges, framelet = make_random_edges(0, 203, 500), ChebyshevFramelet(Linear(), degree=degree)
    layer = QUFGConv(8, num_channels, framelet, gains, 203, shrinkage, 0.3).double()
    matrices = build_band_matrices(edges, truncate_bank(Linear(), degree), [1, 0.5])
    assert_same_outputs_and_gradients(layer, edges, matrices)


@pytest.mark.parametrize("num_threads", [1, 2, 3, 16])
@pytest.mark.parametrize("num_nodes", [3, 67, 204])
def test_conv_thread_tiling(num_threads, num_nodes, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: num_threads)
    edges, bank = make_random_edges(0, num_nodes, 2 * num_nodes), Entropy(0.5, learnable=True)
    layer = QUFGConv(4, 3, ChebyshevFramelet(Linear(), degree=2), "node", num_nodes, sigma=0.3).double()
    assert_same_outputs_and_gradients(
        layer, edges, build_band_matrices(edges, truncate_bank(Linear(), 2), [1, 0.5])
    )

    layer = QUFGConv(4, 3, ChebyshevFramelet(bank, degree=2), "node", num_nodes, sigma=0.3).double()
    x, laplacian = make_signal(num_nodes, 4), Laplacian(*edges)

    def compute_output(alpha):
        return functional_call(layer, {"framelet.bank.unconstrained": alpha}, (x, laplacian)).square().sum()

    assert torch.autograd.gradcheck(compute_output, [bank.unconstrained])


@parametrize_gains
@parametrize_shrinkage
@pytest.mark.parametrize(("bank_class", "level_order"), [(Entropy, "qufg"), (Sigmoid, "zoom")])
def test_gradcheck_with_learnable_alpha(gains, shrinkage, bank_class, level_order):
    framelet = ChebyshevFramelet(bank_class(learnable=True), degree=2, level_order=level_order)
    layer = QUFGConv(2, 2, framelet, gains, 5, shrinkage, 0.1, "partial").double()
    laplacian, parameters = (
        Laplacian(*make_random_edges(1, 5, 8, weighted=True)),
        dict(layer.named_parameters()),
    )
    assert "framelet.bank.unconstrained" in parameters

    def compute_output(x, *values):
        return functional_call(layer, dict(zip(parameters, values, strict=True)), (x, laplacian))

    assert torch.autograd.gradcheck(
        compute_output, [make_signal(5, 2).requires_grad_(), *parameters.values()]
    )


@parametrize_gains
@parametrize_shrinkage
@pytest.mark.parametrize(("num_nodes", "num_channels"), [(20, 5), (9000, 128)])
def test_float32_matches_float64(gains, shrinkage, num_nodes, num_channels):
    laplacian = Laplacian(*make_random_edges(0, num_nodes, 2 * num_nodes))
    layer, x = QUFGConv(6, num_channels, None, gains, num_nodes, shrinkage), torch.randn(num_nodes, 6)
    results = []
    for dtype in (torch.float32, torch.float64):
        output = layer.to(dtype)(x.to(dtype), laplacian)
        results.append([output, *torch.autograd.grad(output.square().sum(), list(layer.parameters()))])
    for single, double in zip(*results, strict=True):
        assert (single - double).norm() < 1e-3 * double.norm()  # a few coefficients cross the threshold


def test_bfloat16_output_dtype():
    layer, x, laplacian = QUFGConv(6, 5), torch.randn(20, 6), Laplacian(*make_random_edges(0))
    assert_equal(layer(x, laplacian).bfloat16(), layer.bfloat16()(x.bfloat16(), laplacian), 0.1)


def test_tight_frame_with_unit_gains_is_identity():
    layer, x = QUFGConv(4, 3, ExactFramelet(Entropy()), shrinkage=None).double(), make_signal(20, 4)
    torch.nn.init.ones_(layer.gains)
    assert_equal(layer(x, Laplacian(*make_random_edges(0))), x @ layer.projection.weight)


def test_gradients_in_pyg_sequential():
    signature = "x, edge_index, weight -> x"
    model = Sequential(
        "x, edge_index, weight", [(QUFGConv(4, 8), signature), (GCNConv(8, 2), signature)]
    ).double()
    edges = make_random_edges(0, weighted=True)
    model(make_signal(20, 4), edges.edge_index, edges.edge_weight).square().sum().backward()
    assert all(parameter.grad.any() for parameter in model.parameters())


def test_laplacian_cache_detects_in_place_changes():
    layer, x = QUFGConv(4, 3).double(), make_signal(20, 4)
    edge_index, _, weight = make_random_edges(0, weighted=True)
    for mutate_graph in (lambda: None, lambda: edge_index[0].fill_(3), lambda: weight.numpy()[:9].fill(7)):
        mutate_graph()
        assert_equal(layer(x, edge_index, weight), layer(x, Laplacian(edge_index, 20, weight)))
    assert_equal(layer(x, edge_index), layer(x, Laplacian(edge_index, 20)))


@parametrize_shrinkage
def test_batched_output_matches_single_graphs(shrinkage):
    layer = QUFGConv(4, 3, shrinkage=shrinkage, sigma=0.3).double()
    graphs = [Data(make_signal(edges.num_nodes, 4), edges.edge_index) for edges in GRAPHS.values()]
    batch = Batch.from_data_list(graphs)
    expected = torch.cat([layer(graph.x, graph.edge_index) for graph in graphs])
    assert_equal(layer(batch.x, batch.edge_index, batch=batch.batch), expected)


def test_dropout_only_in_training_mode():
    layer, x, laplacian = QUFGConv(4, 3, dropout=0.5), torch.randn(20, 4), Laplacian(*make_random_edges(0))
    assert not torch.equal(layer(x, laplacian), layer(x, laplacian))
    assert torch.equal(layer.eval()(x, laplacian), layer(x, laplacian))


@pytest.mark.parametrize(
    ("operation", "message"),
    [
        (lambda x, graph: QUFGConv(4, 3, gains="node"), "needs num_nodes"),
        (lambda x, graph: QUFGConv(4, 3, gains="node", num_nodes=9)(x, graph), "per-node gains for 9 nodes"),
        (lambda x, graph: QUFGConv(5, 3)(x, graph), "expected 5 features per node, got 4"),
        (lambda x, graph: QUFGConv(4, 3)(x[:9], graph), "with 20 nodes"),
        (lambda x, graph: QUFGConv(4, 3)(x, graph, torch.ones(40)), "edge_weight must be None"),
        (lambda x, graph: QUFGConv(4, 3, sigma=-1), "sigma must be"),
        (lambda x, graph: QUFGConv(4, 3, cutoff="half"), "cutoff must be"),
        (lambda x, graph: QUFGConv(4, 3, dropout=1), "dropout must"),
        (lambda x, graph: apply_shrinkage(x, "sfot", 1.0), "shrinkage must be"),
    ],
)
def test_invalid_arguments_raise(operation, message):
    with pytest.raises(InputError, match=message):
        operation(torch.ones(20, 4), Laplacian(*make_random_edges(0)))
