import copy
import pickle

import pytest
import torch

from qufg_lightning.data import Graph
from qufg_lightning.errors import InputError
from tests.toy import make_toy_graph


def make_graph():
    data = make_toy_graph()
    return Graph(data.x, data.edge_index, y=data.y.where(data.train_mask, -1))


def test_get_operator_caches_each_setting():
    graph = make_graph()
    assert graph.laplacian is graph.get_operator() is graph.operators[0]
    assert graph.get_operator(self_loops=True) is not graph.laplacian
    assert copy.copy(graph).laplacian is not graph.laplacian


def test_to_casts_only_floating_point_tensors():
    graph = make_graph()
    double = graph.to("cpu", torch.float64)
    assert (double.x.dtype, double.y.dtype, graph.x.dtype) == (torch.float64, torch.long, torch.float32)
    assert graph.to("cpu", torch.float64) is double
    assert graph.to("cpu") is graph
    assert torch.equal(double.train_mask, make_toy_graph().train_mask)


def test_cached_preserves_random_state():
    state = torch.get_rng_state()
    make_graph().cached("noise", lambda: torch.rand(3))
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
def test_sparse_features_match_dense(layout):
    x = torch.randn(30, 12) * (torch.rand(30, 12) < 0.1)
    original = Graph(x.to_sparse(layout=layout), make_graph().edge_index)
    for graph in (original, copy.deepcopy(original), pickle.loads(pickle.dumps(original))):
        assert graph.to("cpu", torch.float64).stored_x.is_sparse
        torch.testing.assert_close(graph.features @ torch.eye(12), x)
        assert torch.equal(graph.x, x)
        assert graph.x is graph.x


def test_x_checks_memory_before_densifying():
    x = torch.sparse_coo_tensor([[0], [0]], [1.0], (10**6, 10**8), check_invariants=True)
    graph = Graph(x, torch.tensor([[0], [1]]))
    assert (graph.num_nodes, graph.features.shape, graph.dtype) == (10**6, x.shape, torch.float32)
    with pytest.raises(InputError, match=r"sparse features to dense for graph\.x needs"):
        _ = graph.x


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_trim_cache_evicts_least_recently_used(monkeypatch, dtype):
    monkeypatch.setattr("qufg_lightning.data.cache.MAX_CACHE_BYTES", 1000)
    graph = make_graph()

    def get_rebuilt_keys(keys):
        rebuilt = []
        graph.trim_cache()
        for key in keys:
            graph.to("cpu", dtype).cached(key, lambda key=key: rebuilt.append(key) or [torch.zeros(100)])
        return "".join(rebuilt)

    # The limit holds two entries, but those of the current and the previous fit are never evicted.
    assert get_rebuilt_keys("abcdabcd") == "abcd"
    assert get_rebuilt_keys("dcba") == ""
    assert get_rebuilt_keys("c") == ""
    assert get_rebuilt_keys("abcd") == "bd"
