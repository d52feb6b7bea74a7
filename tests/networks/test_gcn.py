import pytest
import torch
from torch_geometric.nn import GCNConv

from qufg_lightning.data import Graph
from qufg_lightning.networks import GCN, MLP
from tests.dense import assert_equal, make_signal
from tests.toy import make_toy_graph


@pytest.mark.parametrize("density", [0.1, 1.0])
@pytest.mark.parametrize("weighted", [False, True])
def test_gcn_logits_and_gradients_match_pyg(density, weighted):
    # Node 4 has a self-loop, and node 30 is isolated.
    edge_index = torch.cat([make_toy_graph().edge_index, torch.tensor([[4], [4]])], 1)
    weight = edge_index.sum(0).double() + 1 if weighted else None
    x = make_signal(31, 12) * (torch.rand(31, 12) < density)
    network, expected, reference_layers = GCN(12, 3, num_layers=3).double().eval(), x, []
    for depth, layer in enumerate(network.layers):
        reference_layers.append(GCNConv(*layer.projection.weight.shape).double())
        torch.nn.init.normal_(layer.bias)
        reference_layers[-1].load_state_dict({"lin.weight": layer.projection.weight.T, "bias": layer.bias})
        expected = reference_layers[-1](expected.relu() if depth else expected, edge_index, weight)
    actual = network(Graph(x, edge_index, weight))
    assert_equal(actual, expected)
    (actual.square().sum() + expected.square().sum()).backward()
    for layer, reference_layer in zip(network.layers, reference_layers, strict=True):
        assert_equal(layer.projection.weight.grad, reference_layer.lin.weight.grad.T)


def test_mlp_ignores_edges():
    data, network = make_toy_graph(), MLP(12, 3).eval()
    first, second = network.layers
    expected = (data.x @ first.weight + first.bias).relu() @ second.weight + second.bias
    assert_equal(network(Graph(data.x, data.edge_index)), expected, 1e-6)
