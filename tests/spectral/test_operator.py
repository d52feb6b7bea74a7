import math
from functools import cached_property

import pytest
import torch
from torch.func import functional_call

from qufg_lightning.errors import InputError
from qufg_lightning.layers import BandPooling, QUFGConv, apply_shrinkage
from qufg_lightning.spectral import (
    ChebyshevFramelet,
    ExactFramelet,
    GraphOperator,
    Laplacian,
    Linear,
    Sigmoid,
    apply_chebyshev_filter,
    compute_chebyshev_terms,
    denoise,
    sum_chebyshev_terms,
)
from qufg_lightning.spectral.moments import compute_chebyshev_moments
from qufg_lightning.spectral.partial_basis import partial_basis
from tests.dense import assert_equal, make_random_edges, make_signal

NUM_NODES = 5


class DenseOperator(GraphOperator):
    """An asymmetric operator defined by its dense matrix S."""

    def __init__(self, shifted):
        self.shifted, self.num_nodes, self.lambda_max = shifted, len(shifted), 2.0

    def apply_shifted(self, x, alpha=1.0, addends=(), out=None):
        result = sum((weight * addend for weight, addend in addends), alpha * self.shifted @ x)
        return result if out is None else out.copy_(result)

    @cached_property
    def adjoint(self):
        return DenseOperator(self.shifted.T)


def make_operator(num_nodes=NUM_NODES):
    return DenseOperator(make_signal(num_nodes, num_nodes) / num_nodes)


def build_dense_terms(operator, degree):
    terms = [torch.eye(operator.num_nodes, dtype=torch.float64), operator.shifted]
    for _ in range(degree - 1):
        terms.append(2 * operator.shifted @ terms[-1] - terms[-2])
    return torch.stack(terms)


def build_dense_bands(framelet, operator):
    coefficients = framelet.compute_coefficients(operator.shifted)
    return torch.tensordot(coefficients, build_dense_terms(operator, coefficients.shape[1] - 1), 1)


def test_laplacian_is_self_adjoint():
    laplacian = Laplacian(*make_random_edges(0))
    assert laplacian.adjoint is laplacian


def test_asymmetric_recurrences_match_dense_polynomials():
    operator, stack, weights = make_operator(), make_signal(4, NUM_NODES, 2), make_signal(4)
    terms, x = build_dense_terms(operator, 3), stack[0]
    assert_equal(compute_chebyshev_terms(x, operator, 3), terms @ x)
    assert_equal(sum_chebyshev_terms(stack, operator), (terms @ stack).sum(0))
    assert_equal(apply_chebyshev_filter(x, operator, weights), torch.tensordot(weights, terms @ x, 1))


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (lambda operator, x: operator @ x, [(NUM_NODES, 2)]),
        (lambda operator, x: compute_chebyshev_terms(x, operator, 3), [(NUM_NODES, 2)]),
        (lambda operator, terms: sum_chebyshev_terms(terms, operator), [(4, NUM_NODES, 2)]),
        (lambda operator, x, weights: apply_chebyshev_filter(x, operator, weights), [(NUM_NODES, 2), (4,)]),
    ],
)
def test_asymmetric_first_and_second_derivatives(function, shapes):
    inputs = [make_operator(), *(make_signal(*shape).requires_grad_() for shape in shapes)]
    assert torch.autograd.gradcheck(function, inputs)
    assert torch.autograd.gradgradcheck(function, inputs)
    # `create_graph` selects a separate backward implementation, which must give the same gradients.
    loss = function(*inputs).sin().sum()
    expected = torch.autograd.grad(loss, inputs[1:], retain_graph=True)
    assert_equal(torch.autograd.grad(loss, inputs[1:], create_graph=True), expected)


def test_asymmetric_reconstruct_is_adjoint_of_decompose():
    operator, framelet = make_operator(), ChebyshevFramelet(Linear(), degree=2)
    matrices, bands = build_dense_bands(framelet, operator), make_signal(framelet.num_bands, NUM_NODES, 2)
    assert_equal(framelet.decompose(bands[0], operator), matrices @ bands[0])
    assert_equal(framelet.reconstruct(bands, operator), (matrices.mT @ bands).sum(0))
    assert_equal(framelet.compute_atoms(3, operator), matrices[:, 3])


@pytest.mark.parametrize("gains", ["band", "node"])
@pytest.mark.parametrize("shrinkage", [None, "soft", "hard"])
def test_asymmetric_conv_output_and_gradients(gains, shrinkage):
    operator, x = make_operator(), make_signal(NUM_NODES, 2).requires_grad_()
    framelet = ChebyshevFramelet(Sigmoid(learnable=True), degree=2)
    layer = QUFGConv(2, 2, framelet, gains, NUM_NODES, shrinkage, sigma=0.1).double()
    matrices = build_dense_bands(framelet, operator)
    bands = layer.gains[..., None] * (matrices @ x @ layer.projection.weight)
    if shrinkage is not None:
        threshold = 0.1 * (2 * math.log(NUM_NODES) / NUM_NODES) ** 0.5
        bands = torch.cat([bands[:1], apply_shrinkage(bands[1:], shrinkage, threshold)])
    expected = (matrices.mT @ bands).sum(0)
    assert_equal(layer(x, operator), expected)
    with torch.no_grad():
        assert_equal(layer(x, operator), expected)

    parameters = dict(layer.named_parameters())

    def compute_output(x, *values):
        return functional_call(layer, dict(zip(parameters, values, strict=True)), (x, operator))

    assert torch.autograd.gradcheck(compute_output, [x, *parameters.values()])


@pytest.mark.parametrize(("pooling", "power"), [("sum", 1), ("energy", 2)])
def test_asymmetric_band_pooling(pooling, power):
    operator, framelet, x = make_operator(), ChebyshevFramelet(Linear(), degree=2), make_signal(NUM_NODES, 2)
    pooled = BandPooling(framelet, pooling)(x, operator, torch.zeros(NUM_NODES, dtype=torch.long), 1)
    assert_equal(pooled[0], (build_dense_bands(framelet, operator) @ x).pow(power).sum(1).flatten())


@pytest.mark.parametrize(
    "operation",
    [
        lambda x, operator: operator.fourier_basis,
        lambda x, operator: ExactFramelet(Linear()).decompose(x, operator),
        lambda x, operator: partial_basis(operator, 2),
        lambda x, operator: partial_basis(operator, 100),
        lambda x, operator: compute_chebyshev_moments(x, operator, 4),
        denoise,
    ],
)
def test_symmetric_only_operation_rejects_asymmetric_operator(operation):
    with pytest.raises(InputError, match="requires a symmetric operator, got DenseOperator"):
        operation(make_signal(200, 2), make_operator(200))
