import pytest
import torch
from torch_geometric.transforms import ToSparseTensor

from qufg_lightning.datamodules import PyGData, PyGSetData
from tests.toy import make_toy_graph
from tests.toy_graphs import make_toy_graphs
from tests.toy_typed import make_toy_typed_graph


def add_weights(store, name, shape=(-1,)):
    store[name] = (0.5 + store.edge_index.sum(0)).reshape(shape)


def compute_hash(kind, name=None, shape=(-1,), transform=lambda graph: graph):
    """Return the data hash of a toy dataset with weights in the attribute `name`."""
    graphs = {"untyped": [make_toy_graph()], "typed": [make_toy_typed_graph()], "set": make_toy_graphs()}[
        kind
    ]
    for graph in graphs if name else []:
        add_weights(graph["writes"] if kind == "typed" else graph, name, shape)
    graphs = list(map(transform, graphs))
    return (PyGSetData(graphs) if kind == "set" else PyGData(graphs[0])).data_hash


@pytest.mark.parametrize("kind", ["untyped", "typed", "set"])
@pytest.mark.parametrize(
    ("name", "shape"), [("edge_attr", [-1]), ("edge_attr", [-1, 1]), ("edge_weight", [-1, 1])]
)
def test_scalar_attribute_is_edge_weight(kind, name, shape):
    assert compute_hash(kind, name, shape) == compute_hash(kind, "edge_weight") != compute_hash(kind)


@pytest.mark.parametrize("kind", ["untyped", "typed", "set"])
def test_adj_t_matches_edge_index(kind):
    transform = ToSparseTensor(layout=torch.sparse_csr)
    assert compute_hash(kind, "edge_weight", transform=transform) == compute_hash(kind, "edge_weight")


@pytest.mark.parametrize(
    ("value", "level"), [([2], "WARNING"), ([-0.5], "WARNING"), ([0.0, 1.0], "INFO"), ([1.0], None)]
)
def test_other_edge_attr_is_ignored(value, level, caplog):
    caplog.set_level("INFO", "qufg_lightning")
    graph = make_toy_graph()
    graph.edge_attr = torch.tensor(value).repeat(graph.num_edges, 1)
    assert PyGData(graph).train_graph.edge_weight is None
    levels = [record.levelname for record in caplog.records if "edge_attr" in record.message]
    assert levels == ([level] if level else [])


def test_edge_weight_takes_precedence():
    graph = make_toy_graph()
    add_weights(graph, "edge_weight")
    graph.edge_attr = torch.rand(graph.num_edges)
    assert PyGData(graph).data_hash == compute_hash("untyped", "edge_weight")
