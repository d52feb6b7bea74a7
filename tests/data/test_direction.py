import pytest
import scipy.sparse
import torch
from torch_geometric.utils import to_dense_adj

from qufg_lightning.datamodules import PyGData, PyGSetData
from qufg_lightning.errors import InputError
from qufg_lightning.noise import AddEdges, Gaussian, RemoveEdges, SuppliedEdges
from tests.toy import make_toy_graph
from tests.toy_graphs import make_toy_graphs
from tests.toy_typed import make_toy_typed_graph


def make_adjacency(weighted=False):
    values = torch.rand(30, 30, generator=torch.Generator().manual_seed(0))
    return (values < 0.2) * (1 + values if weighted else 1.0)


def make_data(adjacency, **options):
    weight = adjacency[adjacency > 0]
    edges = {"edge_index": adjacency.nonzero().T, "edge_weight": None if (weight == 1).all() else weight}
    return PyGData(make_toy_graph().update(edges), **options)


def get_matrices(graph):
    """Return the dense directed and symmetrised adjacency matrices."""
    forms = (graph.directed_edge_index, graph.directed_edge_weight), (graph.edge_index, graph.edge_weight)
    return [to_dense_adj(index, None, weight, 30)[0] for index, weight in forms]


@pytest.mark.parametrize(
    ("transform", "directed", "expected"),
    [
        (lambda matrix: matrix, None, True),
        (lambda matrix: matrix, False, False),
        (torch.triu, "auto", False),  # a self-loop is not a reverse edge
        (torch.triu, True, True),
        (lambda matrix: matrix + 2 * matrix.T, None, False),
    ],
)
def test_direction_is_inferred_and_logged(transform, directed, expected, caplog):
    caplog.set_level("INFO", "qufg_lightning")
    data = make_data(transform(make_adjacency()), directed=directed)
    assert data.is_directed == (data.train_graph.directed_edge_index is not None) == expected
    assert ("Direction: directed" in caplog.text) == expected
    assert "edges have their reverse" in caplog.text


@pytest.mark.parametrize("weighted", [False, True])
def test_graph_has_both_forms(weighted):
    adjacency = make_adjacency(weighted)
    directed, symmetric = get_matrices(make_data(adjacency, noise=[Gaussian(1.0)]).train_graph)
    assert torch.equal(directed, adjacency)
    assert torch.equal(symmetric, adjacency.maximum(adjacency.T))


def test_data_hash_depends_on_direction_only_if_directed():
    adjacency = make_adjacency()
    symmetric_hash = make_data(adjacency.maximum(adjacency.T)).data_hash
    assert make_data(adjacency, directed=False).data_hash == symmetric_hash
    assert len({symmetric_hash, make_data(adjacency).data_hash, make_data(adjacency.T).data_hash}) == 3


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("noise", [RemoveEdges(0.5), RemoveEdges(1.0), AddEdges(1.0)], ids=repr)
def test_edge_noise_changes_both_forms(noise, weighted):
    adjacency = make_adjacency(weighted)
    data = make_data(adjacency, noise=[noise])
    directed, symmetric = get_matrices(data.train_graph)
    assert torch.equal(directed.maximum(directed.T), symmetric)
    assert torch.equal(directed, get_matrices(make_data(adjacency, noise=[noise]).train_graph)[0])
    is_original = adjacency + adjacency.T > 0
    assert torch.equal(directed * is_original, adjacency * (symmetric > 0))
    if isinstance(noise, AddEdges):
        added = (directed > 0) & ~is_original
        assert (added & added.T).sum() < 0.4 * added.sum()
        assert 0.35 < added.triu().sum() / added.sum() < 0.65


def test_supplied_edges_replace_direction():
    adjacency = make_adjacency(weighted=True)
    scipy.sparse.save_npz("reversed.npz", scipy.sparse.csr_array(adjacency.T.numpy()))
    graph = make_data(adjacency, noise=[SuppliedEdges("reversed.npz")]).train_graph
    assert torch.equal(get_matrices(graph)[0], adjacency.T)


@pytest.mark.parametrize("directed", [False, True])
def test_restored_state_keeps_direction(directed):
    state = make_data(make_adjacency(), directed=directed).state_dict()
    newer = make_data(make_adjacency().triu() if directed else make_adjacency().T)
    newer.load_state_dict(state)
    assert newer.is_directed == directed
    conflicting = make_data(make_adjacency(), directed=not directed)
    conflicting.load_state_dict(state)
    with pytest.raises(InputError, match=f"trained with {directed}"):
        _ = conflicting.data


def test_typed_graph_and_graph_set_reject_direction():
    for data in PyGData(make_toy_typed_graph(), directed=True), PyGSetData(make_toy_graphs(), directed=True):
        with pytest.raises(InputError, match="directed cannot be true"):
            _ = data.data
