import copy
import math
import pickle

import pytest
import torch
from torch_geometric.utils import get_laplacian, to_dense_adj

from qufg_lightning.errors import InputError
from qufg_lightning.spectral import Laplacian
from tests.dense import (
    assert_equal,
    build_dense_laplacian,
    make_random_edges,
    make_signal,
    parametrize_graphs,
)
from tests.toy import make_toy_graph

PATH_EDGES = torch.tensor([[0, 1], [1, 2]])


@parametrize_graphs
@pytest.mark.parametrize("normalized", [True, False])
@pytest.mark.parametrize("self_loops", [True, False])
def test_laplacian_matches_dense_reference(edges, normalized, self_loops):
    laplacian = Laplacian(*edges, normalized=normalized, self_loops=self_loops)
    expected, x = build_dense_laplacian(edges, normalized, self_loops), make_signal(edges.num_nodes, 3)
    assert_equal(laplacian.to_dense(), expected)
    assert_equal(laplacian @ x, expected @ x)
    assert torch.linalg.eigvalsh(expected)[-1] <= laplacian.lambda_max + 1e-12


@pytest.mark.parametrize("normalization", ["sym", None])
def test_laplacian_matches_pyg(normalization):
    edge_index = make_toy_graph().edge_index
    weight = edge_index.sum(0).double() + 1
    entries, values = get_laplacian(edge_index, weight, normalization, num_nodes=30)
    expected = to_dense_adj(entries, edge_attr=values)[0]
    assert_equal(Laplacian(edge_index, 30, weight, bool(normalization)).to_dense(), expected)


@parametrize_graphs
@pytest.mark.parametrize("normalized", [True, False])
def test_estimate_is_deterministic_largest_eigenvalue(edges, normalized):
    first, second = (Laplacian(*edges, normalized=normalized, lambda_max="estimate") for _ in range(2))
    expected = build_dense_laplacian(edges, normalized)
    assert first.lambda_max == pytest.approx(second.lambda_max, abs=1e-12)
    assert first.lambda_max == pytest.approx(torch.linalg.eigvalsh(expected)[-1].item() or 1.0)
    assert_equal(first.to_dense(), expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_product_dtype_and_strided_input(dtype):
    edges = make_random_edges(0)
    x = make_signal(6, 20).to(dtype).T[:, ::2]
    torch.testing.assert_close(Laplacian(*edges) @ x, build_dense_laplacian(edges).to(dtype) @ x)


def test_copy_and_pickle_after_use():
    laplacian, x = Laplacian(*make_random_edges(0)), make_signal(20, 2)
    expected = laplacian @ x
    for clone in (copy.deepcopy(laplacian), pickle.loads(pickle.dumps(laplacian))):
        assert_equal(clone @ x, expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((PATH_EDGES, 3, torch.tensor([1.0, -2.0])), "edge 1 has -2"),
        ((PATH_EDGES, 3, torch.tensor([math.nan, 1.0])), "edge 0 has nan"),
        ((PATH_EDGES, 3, torch.tensor([1.0, math.inf])), "edge 1 has inf"),
        ((PATH_EDGES, 3, torch.ones(3)), "one weight for each of 2 edges"),
        ((PATH_EDGES, 3, torch.ones(2, requires_grad=True)), "no gradient"),
        ((PATH_EDGES, 2), "edge index 2 is out of range"),
        ((PATH_EDGES - 1, 3), "edge index -1 is out of range"),
        ((PATH_EDGES.float(), 3), "must be an integer tensor"),
        ((PATH_EDGES[:1], 3), r"shape \[2, edges\]"),
        ((PATH_EDGES[:, :0], 0), "number of nodes"),
        ((PATH_EDGES, 3, None, True, "largest"), "lambda_max must be"),
        ((PATH_EDGES, 3, None, True, 0.0), "lambda_max must be"),
    ],
)
def test_invalid_graph_raises(arguments, message):
    with pytest.raises(InputError, match=message):
        Laplacian(*arguments)


@pytest.mark.parametrize("x", [torch.ones(4, 2), torch.ones(3), torch.ones(3, 2, dtype=torch.long)])
def test_invalid_signal_raises(x):
    with pytest.raises(InputError, match=r"\[nodes, channels\] with 3 nodes"):
        Laplacian(PATH_EDGES, 3) @ x
