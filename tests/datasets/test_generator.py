import pytest
import torch
from torch_geometric.utils import contains_self_loops, degree, homophily, to_undirected

from qufg_lightning.datamodules.generated import GeneratedData
from qufg_lightning.datasets.generator import generate_graph
from qufg_lightning.errors import InputError


@pytest.mark.parametrize("edge_homophily", [0.0, 0.25, 0.8, 1.0])
@pytest.mark.parametrize(("num_nodes", "num_edges"), [(2001, 10_000), (50, 140)])
def test_generate_graph_size_and_homophily(num_nodes, num_edges, edge_homophily):
    graph = generate_graph(
        num_nodes, num_edges, num_features=5, num_classes=4, homophily=edge_homophily, skew=0.8
    )
    assert graph.x.shape == (num_nodes, 5)
    assert graph.num_edges == 2 * num_edges
    assert torch.equal(graph.edge_index, to_undirected(graph.edge_index))
    assert not contains_self_loops(graph.edge_index)
    assert homophily(graph.edge_index, graph.y) == pytest.approx(edge_homophily)
    assert graph.y.bincount().max() - graph.y.bincount().min() <= 1


def test_skew_increases_maximum_degree():
    uniform, skewed = (degree(generate_graph(4000, skew=skew).edge_index[0]) for skew in (0, 0.6))
    assert uniform.max() < 3 * uniform.mean()
    assert skewed.max() > 20 * skewed.mean()


def test_signal_sets_centroid_norm():
    graph = generate_graph(8000, 0, num_features=4, num_classes=2, signal=3)
    assert graph.x[graph.y == 1].mean(0).norm() == pytest.approx(3, abs=0.1)


def test_graph_depends_only_on_graph_seed():
    expected_hash = GeneratedData(200).data_hash
    torch.manual_seed(5)
    assert GeneratedData(200).data_hash == expected_hash
    assert GeneratedData(200, graph_seed=1).data_hash != expected_hash


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_nodes": 20, "num_edges": 100}, "too many"),
        ({"num_nodes": 10**9, "num_features": 10**5}, "GiB of memory"),
        ({"num_nodes": 10**400}, "num_nodes must be at most"),
        ({"num_edges": 10**400}, "num_edges must be at most"),
        ({"num_features": 10**6 + 1}, "num_features must be at most"),
        ({"num_nodes": 10**5, "num_classes": 10**4 + 1}, "num_classes must be at most"),
        ({"homophily": 1.5}, "homophily"),
        ({"skew": 1.0}, "skew"),
    ],
)
def test_generate_graph_rejects_invalid_options(options, message):
    with pytest.raises(InputError, match=message):
        generate_graph(**options)
