"""Each baseline's logits and gradients, against PyG's layers or its formula on dense matrices."""

import math

import pytest
import torch
import torch_geometric.nn as pyg
from torch.linalg import matrix_exp, matrix_power

from qufg_lightning.data import Graph
from qufg_lightning.networks import baselines
from qufg_lightning.networks.baselines.gwnn import MAX_SCALE
from qufg_lightning.networks.baselines.lanczosnet import compute_ritz_pairs
from qufg_lightning.spectral import Laplacian
from tests.dense import GRAPHS, Edges, assert_equal, build_dense_laplacian, make_random_edges, make_signal
from tests.toy import make_toy_graph

NUM_NODES, NUM_FEATURES, NUM_CLASSES = 31, 12, 3


@pytest.fixture(params=["sparse", "dense and weighted"])
def graph(request):
    """The last node is isolated."""
    data, sparse = make_toy_graph(), request.param == "sparse"
    x = make_signal(NUM_NODES, NUM_FEATURES) * (torch.rand(NUM_NODES, NUM_FEATURES) < (0.15 if sparse else 1))
    y = torch.cat([data.y.where(data.train_mask, -1), torch.tensor([-1])])
    return Graph(x, data.edge_index, None if sparse else data.edge_index.sum(0).double() / 9 + 1, y)


def make_network(name, *args, **options):
    """Randomise all parameters, because zero biases and unit gains can mask errors."""
    network = getattr(baselines, name)(NUM_FEATURES, NUM_CLASSES, *args, **options).double().eval()
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.4)
    return network


def build_laplacian(graph, self_loops=False):
    return build_dense_laplacian(Edges(graph.edge_index, NUM_NODES, graph.edge_weight), self_loops=self_loops)


def build_adjacency(graph):
    return torch.eye(NUM_NODES) - build_laplacian(graph, self_loops=True)


def apply_two_layers(network, graph, apply_reference):
    first, last = network.layers
    return apply_reference(last, apply_reference(first, graph.x).relu())


def apply_mlp(network, graph):
    return apply_two_layers(network.mlp, graph, lambda layer, x: x @ layer.weight + layer.bias)


def call_reference_layer(reference_layer, parameters, *inputs):
    """Call a PyG layer with the network's parameters, so that gradients propagate to them."""
    return torch.func.functional_call(reference_layer, parameters, inputs, strict=True)


def assert_logits_and_gradients_equal(network, graph, expected, tolerance=1e-9):
    actual, direction = network(graph), make_signal(NUM_NODES, NUM_CLASSES)
    assert_equal(actual, expected, tolerance * expected.abs().max().item())
    gradients, expected_gradients = (
        torch.autograd.grad(out, network.parameters(), direction) for out in (actual, expected)
    )
    for gradient, reference in zip(gradients, expected_gradients, strict=True):
        assert_equal(gradient, reference, tolerance * (1 + reference.abs().max().item()))


@pytest.mark.parametrize("degree", [1, 3])
def test_chebnet_matches_pyg(graph, degree):
    def apply_reference(layer, x):
        weights = layer.projection.weight.chunk(degree + 1, dim=1)
        parameters = {f"lins.{k}.weight": weight.T for k, weight in enumerate(weights)} | {"bias": layer.bias}
        reference_layer = pyg.ChebConv(*weights[0].shape, K=degree + 1)
        return call_reference_layer(
            reference_layer, parameters, x, graph.edge_index, graph.edge_weight, None, 2.0
        )

    network = make_network("ChebNet", degree=degree)
    assert_logits_and_gradients_equal(network, graph, apply_two_layers(network, graph, apply_reference))


def test_graphsage_matches_pyg(graph):
    # PyG's layer takes no weights, but an edge of weight k counts as k edges.
    repeats = 1 if graph.edge_weight is None else graph.edge_weight.round().long()
    edge_index = graph.edge_index.repeat_interleave(repeats, dim=1)
    graph.edge_weight = None if graph.edge_weight is None else repeats.double()

    def apply_reference(layer, x):
        root, neighbors = layer.projection.weight.chunk(2, dim=1)
        parameters = {"lin_r.weight": root.T, "lin_l.weight": neighbors.T, "lin_l.bias": layer.bias}
        return call_reference_layer(pyg.SAGEConv(*root.shape), parameters, x, edge_index)

    network = make_network("GraphSAGE")
    assert_logits_and_gradients_equal(network, graph, apply_two_layers(network, graph, apply_reference))


@pytest.mark.parametrize("feature_scale", [1, 500], ids=["small_scores", "exp_overflow"])
def test_gat_matches_pyg(graph, feature_scale):
    def apply_reference(layer, x):
        parameters = {
            "lin.weight": layer.projection.weight.T,
            "att_dst": layer.own[None],
            "att_src": layer.other[None],
            "bias": layer.bias,
        }
        heads, width = layer.own.shape
        return call_reference_layer(pyg.GATConv(x.shape[1], width, heads), parameters, x, graph.edge_index)

    graph.x = graph.x * feature_scale
    network = make_network("GAT", hidden_channels=4, heads=3, output_heads=2)
    heads = apply_reference(network.last, torch.nn.functional.elu(apply_reference(network.first, graph.x)))
    assert_logits_and_gradients_equal(network, graph, heads.view(NUM_NODES, 2, NUM_CLASSES).mean(1), 1e-7)


def test_attention_dropout_mean_and_gradient(graph):
    edges = baselines.neighborhoods.Neighborhoods(graph.adjacency.scipy, graph.x.device)
    inputs = [make_signal(NUM_NODES, 2, 2), make_signal(NUM_NODES, 2), make_signal(NUM_NODES, 2)]
    samples = torch.stack([edges.apply_attention(*inputs, dropout_rate=0.5) for _ in range(400)])
    assert samples.std(0).min() > 0
    assert ((samples.mean(0) - edges.apply_attention(*inputs)).abs() < 5 * samples.std(0) / 20).all()

    def apply_with_fixed_mask(*tensors):
        torch.manual_seed(1)
        return edges.apply_attention(*tensors, dropout_rate=0.5)

    assert torch.autograd.gradcheck(
        apply_with_fixed_mask, [x.requires_grad_() for x in inputs], fast_mode=True
    )


def test_appnp_matches_pyg(graph):
    network = make_network("APPNP", num_steps=7, alpha=0.2)
    expected = pyg.APPNP(7, 0.2)(apply_mlp(network, graph), graph.edge_index, graph.edge_weight)
    assert_logits_and_gradients_equal(network, graph, expected, 1e-6)


def test_gprgnn_matches_dense_reference(graph):
    network = make_network("GPRGNN", num_steps=5)
    polynomial = sum(w * matrix_power(build_adjacency(graph), k) for k, w in enumerate(network.step_weights))
    assert_logits_and_gradients_equal(network, graph, polynomial @ apply_mlp(network, graph))


def test_airgnn_matches_dense_reference(graph):
    network = make_network("AirGNN", num_steps=4, fidelity=0.7)
    z = prediction = apply_mlp(network, graph)
    for _ in range(4):
        residual = build_adjacency(graph) @ z - prediction
        shrunk = (residual.norm(dim=1, keepdim=True) - 0.7 / 0.6).relu()
        z = prediction + shrunk * torch.nn.functional.normalize(residual)
    assert 0 < shrunk.count_nonzero() < NUM_NODES
    assert_logits_and_gradients_equal(network, graph, z)


def test_gcnii_matches_pyg(graph):
    network = make_network("GCNII", hidden_channels=8, num_layers=4, alpha=0.2, theta=0.7)
    x = initial = (graph.x @ network.first.weight + network.first.bias).relu()
    for depth, weight in enumerate(network.weights, 1):
        reference_layer = pyg.GCN2Conv(8, alpha=0.2, theta=0.7, layer=depth)
        x = call_reference_layer(
            reference_layer, {"weight1": weight}, x, initial, graph.edge_index, graph.edge_weight
        ).relu()
    assert_logits_and_gradients_equal(network, graph, x @ network.last.weight + network.last.bias, 1e-6)


def test_label_propagation_matches_pyg(graph):
    reference_layer = pyg.LabelPropagation(num_layers=20, alpha=0.8)
    edge_index, weight = pyg.conv.gcn_conv.gcn_norm(
        graph.edge_index, graph.edge_weight, NUM_NODES, add_self_loops=False, dtype=torch.float64
    )
    seeds = (graph.y[:, None] == torch.arange(NUM_CLASSES)).double()
    scores = reference_layer(seeds, edge_index, edge_weight=weight, post_step=lambda scores: scores)
    assert not scores[-1].any()
    scores[scores.sum(1) == 0] = seeds.sum(0)
    actual = make_network("LabelPropagation", num_steps=20, alpha=0.8)(graph).softmax(1)
    assert_equal(actual, scores / scores.sum(1, keepdim=True))


def test_label_propagation_on_long_path():
    y = torch.tensor([1] + [-1] * 99 + [0, 0])
    path = torch.stack([torch.arange(99), torch.arange(1, 100)])
    logits = baselines.LabelPropagation(1, 2, num_steps=100)(Graph(torch.ones(102, 1), path, y=y))
    assert (logits[:100].argmax(1) == 1).all()


@pytest.mark.parametrize("num_modes", [None, 6])
def test_spectral_cnn_matches_dense_reference(num_modes):
    edges = make_random_edges(0, NUM_NODES, 200, weighted=True)
    graph = Graph(make_signal(NUM_NODES, NUM_FEATURES), edges.edge_index, edges.edge_weight)
    vectors = torch.linalg.eigh(build_laplacian(graph)).eigenvectors[:, :num_modes]

    def apply_reference(layer, x):
        return vectors @ layer.gains.flatten().diag() @ vectors.T @ x @ layer.projection.weight

    network = make_network("SpectralCNN", NUM_NODES, num_modes=num_modes)
    assert_logits_and_gradients_equal(network, graph, apply_two_layers(network, graph, apply_reference))


@pytest.mark.parametrize("synthesis", ["released", "inverse"])
@pytest.mark.parametrize(("scale", "threshold"), [(0.7, None), (0.7, 1e-2), (MAX_SCALE, None)])
def test_gwnn_matches_dense_reference(graph, synthesis, scale, threshold):
    heat = matrix_exp(-scale * build_laplacian(graph))
    synthesis_kernel = matrix_exp(scale * (heat if synthesis == "released" else build_laplacian(graph)))
    if threshold:
        heat, synthesis_kernel = (
            heat * (heat >= threshold),
            synthesis_kernel * (synthesis_kernel >= threshold),
        )

    def apply_reference(layer, x):
        return synthesis_kernel @ layer.gains.flatten().diag() @ heat @ x @ layer.projection.weight

    network = make_network("GWNN", NUM_NODES, scale=scale, threshold=threshold, synthesis=synthesis)
    assert_logits_and_gradients_equal(network, graph, apply_two_layers(network, graph, apply_reference), 1e-5)


def test_lanczosnet_matches_dense_reference(graph):
    values, vectors = compute_ritz_pairs(graph.get_operator(self_loops=True), 6)

    def apply_reference(layer, x):
        gains = layer.filter(torch.stack([values**5, values**9], dim=1))
        short_range = [matrix_power(build_adjacency(graph), power) for power in (0, 1, 3)]
        long_range = [vectors * gain @ vectors.T for gain in gains.T]
        mixed = torch.cat([matrix @ x for matrix in short_range + long_range], dim=1)
        return mixed @ torch.cat(layer.projection.weight.chunk(5, dim=1)) + layer.bias

    network = make_network(
        "LanczosNet", hidden_channels=4, short_scales=(0, 1, 3), long_scales=(5, 9), num_steps=6
    )
    assert_logits_and_gradients_equal(network, graph, apply_two_layers(network, graph, apply_reference))


@pytest.mark.parametrize("name", GRAPHS)
def test_ritz_vectors_are_orthonormal_krylov_basis(name):
    matrix = torch.eye(GRAPHS[name].num_nodes) - build_dense_laplacian(GRAPHS[name])
    values, vectors = compute_ritz_pairs(Laplacian(*GRAPHS[name]), 6)
    num_distinct_eigenvalues = len(torch.linalg.eigvalsh(matrix).round(decimals=9).unique())
    assert len(values) == min(6, num_distinct_eigenvalues)
    assert_equal(vectors.T @ vectors, torch.eye(len(values)).double())
    assert_equal(vectors.T @ matrix @ vectors, values.diag())
    residual = matrix @ vectors - vectors * values
    assert torch.linalg.matrix_rank(residual, atol=1e-9) == (num_distinct_eigenvalues > 6)


def test_gprgnn_initial_weights_match_appnp():
    weights = baselines.GPRGNN(NUM_FEATURES, NUM_CLASSES, num_steps=2, alpha=0.2).step_weights
    assert weights.requires_grad
    assert all(map(math.isclose, weights.double().round(decimals=6).tolist(), [0.2, 0.16, 0.64]))
