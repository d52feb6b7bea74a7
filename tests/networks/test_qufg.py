import copy

import pytest
import torch

from qufg_lightning.data import Graph
from qufg_lightning.errors import InputError
from qufg_lightning.networks import GCN, MLP, QUFG, UFG
from qufg_lightning.spectral import Entropy, Haar
from tests.dense import Edges, assert_equal, build_band_matrices, make_signal, truncate_bank
from tests.toy import make_toy_graph


def make_graph(node_key="a", seed=0, size=30):
    data = make_toy_graph(size, seed=seed)
    return Graph(data.x.double(), data.edge_index, node_key=node_key)


@pytest.mark.parametrize(
    ("network_class", "bank", "scales", "activation"),
    [(QUFG, Entropy(0.5), [1, 0.4], lambda x: x), (UFG, Haar(), [0.5, 1], torch.relu)],
)
def test_defaults_match_original_code(network_class, bank, scales, activation):
    network, graph = network_class(12, 3, 30, shrinkage=None).double().eval(), make_graph()
    matrices = build_band_matrices(Edges(graph.edge_index, 30), truncate_bank(bank, 1), scales)

    def apply_layer(layer, x):
        return (matrices @ (layer.gains[..., None] * (matrices @ x @ layer.projection.weight))).sum(0)

    hidden = activation(apply_layer(network.layers[0], graph.x))
    assert_equal(network.embed(graph), hidden)
    assert_equal(network(graph), apply_layer(network.layers[1], hidden))


@pytest.mark.parametrize("network_class", [QUFG, UFG, GCN, MLP])
@pytest.mark.parametrize("num_layers", [1, 2, 4])
def test_gradients_and_shapes_at_each_depth(network_class, num_layers):
    network, graph = network_class(12, 3, hidden_channels=9, num_layers=num_layers).double(), make_graph()
    logits = network(graph)
    logits.square().sum().backward()
    assert logits.shape == (30, 3)
    assert network.embed(graph).shape == (30, 9 if num_layers > 1 else 12)
    assert all(parameter.grad.any() for parameter in network.parameters())
    assert copy.deepcopy(network)(make_graph("b", size=45)).shape == (45, 3)


@pytest.mark.parametrize("network_class", [QUFG, GCN, MLP])
def test_sparse_features_match_dense(network_class):
    network, edge_index = network_class(12, 3).double().eval(), make_graph().edge_index
    x = make_signal(30, 12) * (torch.rand(30, 12) < 0.1)
    sparse, dense = Graph(x, edge_index), Graph(x.clone().requires_grad_(), edge_index)
    assert not isinstance(sparse.features, torch.Tensor)
    assert_equal(network(sparse), network(dense))
    assert torch.autograd.grad(network(dense).sum(), dense.x)[0].any()


def test_per_node_gains_accept_other_edges_only():
    network, restored = QUFG(12, 3, 30).double().eval(), QUFG(12, 3, 30).double()
    original_logits = network(make_graph())
    assert not torch.equal(
        network(Graph(make_graph().x, make_graph(seed=1).edge_index, node_key="a")), original_logits
    )
    restored.load_state_dict(network.state_dict())
    for guarded in (network, restored):
        with pytest.raises(InputError, match="trained on other nodes"):
            guarded(make_graph("b"))
