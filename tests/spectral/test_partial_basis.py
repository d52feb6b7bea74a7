import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest
import torch

from qufg_lightning.datamodules import PlanetoidData
from qufg_lightning.errors import InputError
from qufg_lightning.spectral import Laplacian
from qufg_lightning.spectral.partial_basis import partial_basis
from tests.dense import Edges, assert_equal, build_dense_laplacian, make_random_edges, parametrize_graphs
from tests.toy_typed import ToyTypedData

parametrize_ends = pytest.mark.parametrize("end", ["lowest", "highest"])


def make_edges_with_pairs(num_pairs, num_nodes=400):
    """Add `num_pairs` two-node components, each of which contributes the eigenvalues 0 and 2."""
    pairs = torch.arange(2 * num_pairs).view(-1, 2).T
    random_edges = make_random_edges(0, num_nodes - 2 * num_pairs, 2 * num_nodes).edge_index + 2 * num_pairs
    return Edges(torch.cat([pairs, random_edges], 1), num_nodes)


LARGE_GRAPHS = {
    "distinct": make_random_edges(1, 400, 1200, weighted=True),
    "multiplicity below count": make_edges_with_pairs(8),
    "multiplicity above count": make_edges_with_pairs(25),
    "multiplicity above block size": make_edges_with_pairs(120),
    "ring": Edges(torch.stack([torch.arange(400), torch.arange(400).roll(1)]), 400),
    "star": Edges(torch.stack([torch.zeros(399).long(), torch.arange(1, 400)]), 400),
    "no edges": Edges(torch.empty(2, 0).long(), 400),
}


def assert_valid_eigenpairs(basis, matrix, count, end):
    values, vectors, spectrum = basis.eigenvalues, basis.eigenvectors, torch.linalg.eigvalsh(matrix)
    assert_equal(values, spectrum[:count] if end == "lowest" else spectrum[-count:], 1e-8)
    assert_equal(vectors.T @ vectors, torch.eye(count).double())
    assert_equal(matrix @ vectors, vectors * values, 1e-7)


@parametrize_ends
@parametrize_graphs
def test_small_graph_eigenpairs(edges, end):
    count = (edges.num_nodes + 1) // 2
    assert_valid_eigenpairs(
        partial_basis(Laplacian(*edges), count, end), build_dense_laplacian(edges), count, end
    )


@parametrize_ends
@pytest.mark.parametrize("name", LARGE_GRAPHS)
def test_large_graph_eigenpairs_without_dense_matrix(name, end, monkeypatch):
    monkeypatch.setattr(Laplacian, "to_dense", None)
    assert_valid_eigenpairs(
        partial_basis(Laplacian(*LARGE_GRAPHS[name]), 15, end),
        build_dense_laplacian(LARGE_GRAPHS[name]),
        15,
        end,
    )


@parametrize_ends
def test_unnormalized_and_meta_path_operators(end):
    unnormalized = Laplacian(*LARGE_GRAPHS["distinct"], normalized=False)
    for operator in (unnormalized, ToyTypedData(300).train_graph.laplacian):
        assert_valid_eigenpairs(partial_basis(operator, 15, end), operator.to_dense(), 15, end)


@parametrize_ends
def test_iterative_and_dense_solvers_select_same_eigenbasis(end):
    laplacian = Laplacian(*LARGE_GRAPHS["multiplicity above count"])
    iterated, dense = (partial_basis(laplacian, count, end).eigenvectors for count in (15, 400))
    overlaps = iterated * (dense[:, :15] if end == "lowest" else dense[:, -15:])
    assert_equal(overlaps.sum(0).abs(), torch.ones(15).double(), 1e-6)


def test_global_rng_state_unchanged():
    state = torch.get_rng_state()
    partial_basis(Laplacian(*LARGE_GRAPHS["distinct"]), 3)
    assert torch.equal(torch.get_rng_state(), state)


def run_instrumented_solver(seed=0, count=4, end="lowest"):
    operator, calls = Laplacian(*make_random_edges(seed, 600, 2000)), []
    product = operator.apply_shifted
    operator.apply_shifted = lambda *arguments: calls.append(1) or product(*arguments)
    vectors = partial_basis(operator, count, end).eigenvectors.numpy()
    return bool(calls), vectors.tobytes()


def make_process_pool(num_workers):
    return ProcessPoolExecutor(num_workers, multiprocessing.get_context("spawn"))


@pytest.mark.parametrize(
    "make_executor", [ThreadPoolExecutor, pytest.param(make_process_pool, marks=pytest.mark.slow)]
)
def test_concurrent_workers_solve_once(make_executor, tmp_path, monkeypatch):
    monkeypatch.setenv("QUFG_CACHE", str(tmp_path))
    with make_executor(2) as workers:
        solved, vectors = zip(*workers.map(run_instrumented_solver, [0] * 6), strict=True)
    assert sum(solved) == 1 and len(set(vectors)) == 1


def test_cache_key_includes_graph_count_and_end(tmp_path, monkeypatch):
    monkeypatch.setenv("QUFG_CACHE", str(tmp_path))
    requests = [{}, {"seed": 1}, {"count": 5}, {"end": "highest"}]
    assert [run_instrumented_solver(**request)[0] for request in requests * 2] == [True] * 4 + [False] * 4


def test_invalid_requests_raise(monkeypatch):
    laplacian = Laplacian(*LARGE_GRAPHS["ring"])
    with pytest.raises(InputError, match="401 eigenvectors of a graph with 400 nodes"):
        partial_basis(laplacian, 401)
    with pytest.raises(InputError, match="lowest, highest"):
        partial_basis(laplacian, 4, "middle")
    with pytest.raises(InputError, match="GiB of memory"):
        partial_basis(Laplacian(torch.empty(2, 0).long(), 2_000_000), 5000)
    with pytest.raises(InputError, match="at most 5000, got 5001"):
        partial_basis(Laplacian(torch.empty(2, 0).long(), 50_000), 5001)
    monkeypatch.setattr("qufg_lightning.spectral.partial_basis.MAX_ITERATIONS", 2)
    with pytest.raises(InputError, match="did not converge"):
        partial_basis(laplacian, 4)


@pytest.mark.real_data
def test_cora_zero_eigenvalue_multiplicity():
    values = partial_basis(PlanetoidData("Cora").train_graph.laplacian, 100).eigenvalues
    assert (values < 1e-9).sum() == 78


@parametrize_ends
@pytest.mark.parametrize("name", ["multiplicity above block size", "star", "ring"])
def test_eigenvectors_stable_under_rounding_errors(name, end):
    edges = Edges(LARGE_GRAPHS[name].edge_index.unique(dim=1), 400)
    perturbed = edges._replace(edge_weight=1 + 1e-14 * torch.rand(edges.edge_index.shape[1]).double())
    first, second = (partial_basis(Laplacian(*graph), 15, end).eigenvectors for graph in (edges, perturbed))
    assert_equal((first * second).sum(0).abs(), torch.ones(15).double(), 1e-4)
