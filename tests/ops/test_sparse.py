import subprocess
import sys

import pytest
import scipy.sparse
import torch

from qufg_lightning.errors import InputError
from qufg_lightning.spectral import SparseMatrix
from tests.dense import assert_equal, make_signal

parametrize_dtypes = pytest.mark.parametrize(
    ("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.float64, 1e-10)]
)


def make_sparse_and_dense(row_count=7, column_count=5, density=0.4):
    dense = make_signal(row_count, column_count) * (torch.rand(row_count, column_count) < density)
    return SparseMatrix(scipy.sparse.csr_array(dense.numpy())), dense


@pytest.mark.parametrize("density", [0.0, 0.4])
def test_product_and_derivatives(density):
    (matrix, dense), x = make_sparse_and_dense(density=density), make_signal(5, 3).requires_grad_()
    assert_equal(matrix @ x, dense @ x)
    assert_equal(matrix.T @ dense, dense.T @ dense)
    assert torch.autograd.gradcheck(matrix.__matmul__, x)
    assert torch.autograd.gradgradcheck(matrix.__matmul__, x)


@pytest.mark.parametrize(
    ("row_count", "num_channels", "density"), [(7, 1, 0.0), (7, 19, 0.4), (1100, 1000, 0.1)]
)
@pytest.mark.parametrize(("alpha", "weights"), [(1, []), (2, [1]), (-0.5, [-1]), (2, [torch.tensor(0.5), 3])])
@parametrize_dtypes
def test_multiply_in_place(row_count, num_channels, density, alpha, weights, dtype, tolerance):
    (matrix, dense), x = make_sparse_and_dense(row_count, 9, density), make_signal(9, num_channels)
    signals = [make_signal(row_count, num_channels) for _ in weights]
    expected = sum(map(torch.mul, signals, weights), alpha * dense @ x)
    addends = [(weight, signal.to(dtype)) for weight, signal in zip(weights, signals, strict=True)]
    out = addends[0][1] if addends else torch.full((row_count, num_channels), torch.nan, dtype=dtype)
    assert matrix.multiply(x.to(dtype), alpha, addends, out) is out
    assert_equal(out.double(), expected, tolerance)


@parametrize_dtypes
def test_dropout_gradient_uses_forward_mask(dtype, tolerance):
    matrix, dense = make_sparse_and_dense(600, 500, 0.02)
    identity, grad = torch.eye(500, dtype=dtype, requires_grad=True), torch.randn(600, 500, dtype=dtype)
    dropped = matrix.multiply_with_dropout(identity, 0.25)
    assert_equal(dropped.double(), dense * (dropped != 0) / 0.75, tolerance)
    assert dropped.count_nonzero() / dense.count_nonzero() == pytest.approx(0.75, abs=0.03)
    dropped.backward(grad)
    assert_equal(identity.grad, dropped.T @ grad, tolerance)


def test_shape_mismatch_raises():
    with pytest.raises(InputError, match=r"\[7, 5\] and \[6, 2\]"):
        make_sparse_and_dense()[0] @ torch.ones(6, 2)


@pytest.mark.slow
def test_csr_beta_warning_suppressed_without_global_filter():
    script = """
import warnings, scipy.sparse, torch
filters = list(warnings.filters)
from qufg_lightning.ops.sparse import SparseMatrix
SparseMatrix(scipy.sparse.eye_array(2)) @ torch.ones(2, 1)
assert warnings.filters == filters
"""
    subprocess.run([sys.executable, "-W", "error:Sparse CSR", "-c", script], check=True)
