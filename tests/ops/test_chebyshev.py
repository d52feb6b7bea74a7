import pytest
import torch
from numpy.polynomial.chebyshev import chebvander

from qufg_lightning.spectral import (
    Laplacian,
    apply_chebyshev_filter,
    compute_chebyshev_terms,
    sum_chebyshev_terms,
)
from tests.dense import (
    assert_equal,
    build_dense_laplacian,
    make_random_edges,
    make_signal,
    parametrize_graphs,
)


@parametrize_graphs
@pytest.mark.parametrize("degree", [0, 1, 2, 3, 7])
def test_recurrences_match_dense_polynomials(edges, degree):
    values, vectors = torch.linalg.eigh(build_dense_laplacian(edges))
    polynomials = vectors * torch.from_numpy(chebvander(values - 1, degree)).T[:, None] @ vectors.T
    laplacian, stack, weights = (
        Laplacian(*edges),
        make_signal(degree + 1, edges.num_nodes, 3),
        make_signal(degree + 1),
    )
    x, original = stack[0], stack.clone()
    assert_equal(compute_chebyshev_terms(x, laplacian, degree), polynomials @ x)
    assert_equal(sum_chebyshev_terms(stack, laplacian), (polynomials @ stack).sum(0))
    assert_equal(apply_chebyshev_filter(x, laplacian, weights), torch.tensordot(weights, polynomials @ x, 1))
    assert torch.equal(stack, original)


@pytest.mark.parametrize("degree", [0, 1, 4])
def test_first_and_second_derivatives(degree):
    laplacian = Laplacian(*make_random_edges(0, 5, 8, weighted=True))
    for function, inputs in [
        (lambda x: compute_chebyshev_terms(x, laplacian, degree), [make_signal(5, 2)]),
        (lambda terms: sum_chebyshev_terms(terms, laplacian), [make_signal(degree + 1, 5, 2)]),
        (
            lambda x, weights: apply_chebyshev_filter(x, laplacian, weights),
            [make_signal(5, 2), make_signal(degree + 1)],
        ),
    ]:
        inputs = [tensor.requires_grad_() for tensor in inputs]
        assert torch.autograd.gradcheck(function, inputs)
        assert torch.autograd.gradgradcheck(function, inputs)
