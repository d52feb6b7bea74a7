import tracemalloc
from functools import reduce
from itertools import pairwise

import numpy as np
import pytest
import scipy.sparse
import torch

from qufg_lightning.errors import InputError
from qufg_lightning.layers import QUFGConv
from qufg_lightning.spectral import ChebyshevFramelet, ExactFramelet, Laplacian, Linear
from qufg_lightning.spectral.hetero.chains import materialize_chain
from qufg_lightning.spectral.hetero.meta_path_laplacian import MetaPathLaplacian

PATH_KINDS = [
    "gram of one relation",
    "gram of two relations",
    "symmetric middle",
    "asymmetric",
    "one relation",
    "empty",
]


def make_random_path(kind, seed, num_nodes=40):
    """Sample weighted relations that isolate the last node. Hubs prevent simplification of long chains."""
    rng = np.random.default_rng(seed)

    def make_relations(*sizes):
        dense = [rng.random(shape) * (rng.random(shape) < rng.uniform(0.1, 0.6)) for shape in pairwise(sizes)]
        dense[0][-1] = 0
        return dense

    inner_size, outer_size = rng.integers(1, 6), rng.integers(2, 60)
    if kind in ("asymmetric", "one relation"):
        return (
            make_relations(num_nodes, inner_size, outer_size, num_nodes)
            if kind == "asymmetric"
            else make_relations(num_nodes, num_nodes)
        )
    half = (
        make_relations(num_nodes, outer_size, inner_size)
        if kind == "gram of two relations"
        else make_relations(num_nodes, inner_size)
    )
    middle = (
        [matrix + matrix.T for matrix in make_relations(inner_size, inner_size)]
        if kind == "symmetric middle"
        else []
    )
    path = [*half, *middle, *(step.T for step in reversed(half))]
    return [step * 0 for step in path] if kind == "empty" else path


def build_reference_laplacian(*paths, **options):
    counts = torch.from_numpy(sum(reduce(np.matmul, path) for path in paths))
    adjacency = (counts + counts.T) / 2
    return Laplacian(adjacency.nonzero().T, len(adjacency), adjacency[adjacency != 0], **options)


@pytest.mark.parametrize("normalized", [True, False])
@pytest.mark.parametrize("kind", PATH_KINDS)
@pytest.mark.parametrize("seed", range(4))
def test_chain_matches_materialized_graph(kind, seed, normalized):
    path = make_random_path(kind, seed)
    chain_operator = MetaPathLaplacian(path, normalized=normalized)
    reference = build_reference_laplacian(path, normalized=normalized, lambda_max=chain_operator.lambda_max)
    torch.testing.assert_close(chain_operator.to_dense(), reference.to_dense(), atol=1e-10, rtol=1e-10)
    assert torch.linalg.eigvalsh(reference.to_dense())[-1] <= chain_operator.lambda_max * (1 + 1e-10)

    conv = QUFGConv(3, 2, ChebyshevFramelet(Linear(), degree=3), "node", 40, cutoff="partial").double()
    x, direction = torch.randn(40, 3).double().requires_grad_(), torch.randn(40, 2).double()

    def compute_output_and_gradients(operator):
        out = conv(x, operator)
        return out, torch.autograd.grad(out, [x, *conv.parameters()], direction)

    torch.testing.assert_close(
        compute_output_and_gradients(chain_operator),
        compute_output_and_gradients(reference),
        atol=1e-10,
        rtol=1e-10,
    )


def test_multiple_paths_are_summed():
    paths = [make_random_path(kind, 1) for kind in PATH_KINDS]
    torch.testing.assert_close(
        MetaPathLaplacian(*paths).to_dense(), build_reference_laplacian(*paths).to_dense()
    )


@pytest.mark.parametrize(
    ("kind", "bound"), [("gram of two relations", 1), ("symmetric middle", 2), ("asymmetric", 2)]
)
def test_bound_is_one_only_for_gram_paths(kind, bound):
    assert MetaPathLaplacian(make_random_path(kind, 0)).lambda_max == bound


@pytest.mark.parametrize("kind", PATH_KINDS)
def test_estimate_matches_largest_eigenvalue(kind):
    path = make_random_path(kind, 2)
    expected = torch.linalg.eigvalsh(build_reference_laplacian(path).to_dense())[-1].item()
    assert MetaPathLaplacian(path, lambda_max="estimate").lambda_max == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["gram of one relation", "one relation", "empty"])
def test_self_loops_added_where_missing(kind):
    path = make_random_path(kind, 0)
    operator = MetaPathLaplacian(path, self_loops=True)
    torch.testing.assert_close(
        operator.to_dense(), build_reference_laplacian(path, self_loops=True).to_dense()
    )


def test_exact_framelet_reconstruction():
    operator, x = MetaPathLaplacian(make_random_path("gram of two relations", 0)), torch.randn(40, 2).double()
    framelet = ExactFramelet(Linear())
    torch.testing.assert_close(framelet.reconstruct(framelet.decompose(x, operator), operator), x)


def test_fingerprint_depends_on_relations():
    first, repeated, other = (
        MetaPathLaplacian(make_random_path("asymmetric", seed)).compute_fingerprint() for seed in (0, 0, 1)
    )
    assert first == repeated != other


def test_hub_node_uses_linear_memory():
    subject = scipy.sparse.csr_array(np.ones((500_000, 1)))
    tracemalloc.start()
    operator = MetaPathLaplacian([subject, subject.T])
    with pytest.raises(InputError, match=r"paper-subject-paper, with up to 250,000,000,000 edges"):
        materialize_chain([subject, subject.T.tocsr()], "paper-subject-paper")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300 * 500_000
    x = torch.randn(500_000, 1).double()
    torch.testing.assert_close(operator @ x, x - x.mean())


@pytest.mark.parametrize(
    ("path", "message"),
    [([], "at least one"), ([np.ones((3, 2))], "3 x 3 product"), ([-np.ones((2, 2))], "not negative")],
)
def test_invalid_relations_raise(path, message):
    with pytest.raises(InputError, match=message):
        MetaPathLaplacian(path)


@pytest.mark.cuda
def test_cuda_matches_cpu():
    operator, x = MetaPathLaplacian(make_random_path("asymmetric", 0)), torch.randn(40, 3)
    torch.testing.assert_close((operator @ x.cuda()).cpu(), operator @ x)
