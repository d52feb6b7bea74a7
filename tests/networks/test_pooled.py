from functools import partial

import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.nn import GINConv

from qufg_lightning.data import Graph
from qufg_lightning.data.joining import GraphCollator, join_graphs
from qufg_lightning.networks import GraphGCN, GraphGIN, GraphQUFG
from tests.toy_graphs import make_toy_graphs

NETWORKS = {
    "energy": GraphQUFG,
    "sum": partial(GraphQUFG, pooling="sum", scale="total"),
    "soft": partial(GraphQUFG, shrinkage="soft", sigma=0.3, scale="mean"),
    "hard": partial(GraphQUFG, shrinkage="hard", sigma=0.3),
    "gcn": GraphGCN,
    "gin": GraphGIN,
}
parametrize_networks = pytest.mark.parametrize("make_network", NETWORKS.values(), ids=NETWORKS)


@pytest.fixture
def collate():
    """A collator over 12 graphs of different sizes. The last graph is a single node."""
    union = join_graphs([*make_toy_graphs(11), Data(torch.ones(1, 3), torch.empty(2, 0, dtype=torch.long))])
    return GraphCollator(Graph(union.x.double(), union.edge_index, batch=union.batch))


@parametrize_networks
def test_logits_are_independent_of_batch(make_network, collate):
    network = make_network(3, 2).double()
    for _ in range(20):
        network(collate(torch.arange(12)))  # updates the running statistics
    network.eval()
    single_graph_logits = torch.cat([network(collate(torch.tensor([index]))) for index in range(12)])
    assert len(single_graph_logits.unique(dim=0)) == 12
    for indices in (torch.arange(12), torch.tensor([11, 9, 0, 4])):
        torch.testing.assert_close(network(collate(indices)), single_graph_logits[indices])


@parametrize_networks
@pytest.mark.parametrize("indices", [[0, 1, 2], [11]])
def test_every_parameter_has_finite_gradient(make_network, collate, indices):
    network = make_network(3, 2).double()
    network(collate(torch.tensor(indices))).square().sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())


@pytest.mark.parametrize("options", [(), (True, "bound", True), (False, 30.0)])
def test_batch_matrices_match_standalone_graph(collate, options):
    graphs = collate(torch.tensor([11, 9, 0, 4]))
    standalone = Graph(graphs.x, graphs.edge_index)
    torch.testing.assert_close(
        graphs.get_operator(*options).to_dense(), standalone.get_operator(*options).to_dense()
    )
    torch.testing.assert_close(graphs.adjacency @ graphs.x, standalone.adjacency @ graphs.x)


def test_gin_layer_matches_pyg(collate):
    graphs, network = collate(torch.arange(12)), GraphGIN(3, 2).double()
    layer = network.layers[0]
    expected = GINConv(layer).double()(graphs.x, graphs.edge_index)
    torch.testing.assert_close(network.apply_layer(layer, graphs.x, graphs), expected)


@pytest.mark.cuda
@parametrize_networks
def test_cuda_matches_cpu(make_network, collate):
    network, results = make_network(3, 2, dropout=0.0).double(), []
    for device in ("cpu", "cuda"):
        logits = network.to(device)(collate(torch.arange(12)).to(device))
        gradients = torch.autograd.grad(logits.square().sum(), list(network.parameters()))
        results.append([logits, *gradients])
    torch.testing.assert_close(*results, check_device=False, atol=1e-6, rtol=1e-6)
