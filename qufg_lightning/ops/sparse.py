"""A constant sparse matrix with differentiable products."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from qufg_lightning.errors import InputError
from qufg_lightning.ops import reference
from qufg_lightning.ops.backends import select_backend
from qufg_lightning.ops.buffers import allocate_buffer
from qufg_lightning.ops.dropout import apply_dropout
from qufg_lightning.ops.reference import Addends


def get_product_dtype(dtype: torch.dtype) -> torch.dtype:
    """Promote `dtype` to at least float32, since CPU sparse products do not support half precision."""
    return torch.promote_types(dtype, torch.float32)


def promote_precision(x: Tensor) -> Tensor:
    """Convert `x` to `get_product_dtype(x.dtype)`."""
    return x.to(get_product_dtype(x.dtype))


class SparseMatrix:
    """A CSR matrix that adopts the dtype and device of the tensor that it multiplies.

    `matrix @ x` is differentiable in `x`; the backward pass uses a cached transpose.

    Args:
        matrix: Any input that `scipy.sparse.csr_array` accepts.
        symmetric: Whether `matrix` equals its transpose, which then is not stored.

    >>> SparseMatrix(scipy.sparse.eye_array(2) * 3) @ torch.ones(2, 1)
    tensor([[3.],
            [3.]])
    """

    def __init__(self, matrix: Any, symmetric: bool = False) -> None:
        self.scipy = scipy.sparse.csr_array(matrix)
        self.scipy.sum_duplicates()
        self.shape: tuple[int, int] = self.scipy.shape
        self.symmetric = symmetric
        self._backend_matrices: dict[tuple[Any, torch.dtype, torch.device], Any] = {}
        self._transpose_permutations: dict[torch.device, Tensor] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        # CSR tensors support neither deep copies nor transfer to another process.
        return type(self), (self.scipy, self.symmetric)

    @cached_property
    def _transpose(self) -> "SparseMatrix":
        return SparseMatrix(self.scipy.T)

    @property
    def T(self) -> "SparseMatrix":
        """The transpose."""
        return self if self.symmetric else self._transpose

    def get_tensor(self, like: Tensor) -> Tensor:
        """Convert the matrix to a cached PyTorch CSR tensor.

        Args:
            like: Supplies the dtype and device.

        Returns:
            The CSR tensor `[rows, columns]`.
        """
        return self._get_backend_matrix(reference, like).tensor

    def multiply(
        self,
        x: Tensor,
        alpha: float = 1.0,
        addends: Addends = (),
        out: Tensor | None = None,
        values: Tensor | None = None,
    ) -> Tensor:
        """Compute `alpha * (self @ x)` plus weighted addends in one pass, without autograd.

        Args:
            x: Right operand `[columns, channels]`, in float32 or float64.
            alpha: Factor of the product.
            addends: At most two pairs of a weight and a tensor `[rows, channels]`.
            out: A contiguous tensor for the result. It may be the first addend, but no other input.
            values: Replacement `[nnz]` for the stored values.

        Returns:
            The result `[rows, channels]`.
        """
        if x.dim() != 2 or x.shape[0] != self.shape[1]:
            raise InputError(f"cannot multiply shapes {list(self.shape)} and {list(x.shape)}")
        out = allocate_buffer(x, self.shape[0], x.shape[1]) if out is None else out
        self._get_backend_matrix(select_backend(x, max(self.shape)), x).multiply(
            x, alpha, addends, out, values
        )
        return out

    def __matmul__(self, x: Tensor) -> Tensor:
        return _Product.apply(promote_precision(x), self, None)

    def multiply_with_dropout(self, x: Tensor, rate: float) -> Tensor:
        """Apply dropout to the stored entries, then multiply by `x`.

        Args:
            x: Right operand `[columns, channels]`.
            rate: Dropout probability.

        Returns:
            The product `[rows, channels]`.
        """
        x = promote_precision(x)
        return _Product.apply(x, self, apply_dropout(self.get_tensor(x).values(), rate))

    def transpose_values(self, values: Tensor) -> Tensor:
        """Permute per-entry values into the storage order of the transpose.

        Args:
            values: One value per stored entry, `[nnz]`.

        Returns:
            The permuted values `[nnz]`.
        """
        permutations, indices = self._transpose_permutations, self.scipy.indices
        if values.device not in permutations:
            order = scipy.sparse.csr_array((np.arange(len(indices)), indices, self.scipy.indptr), self.shape)
            permutations[values.device] = torch.from_numpy(order.tocsc().data).to(values.device)
        return values.index_select(0, permutations[values.device])

    def _get_backend_matrix(self, backend: Any, like: Tensor) -> Any:
        key = (backend, like.dtype, like.device)
        if key not in self._backend_matrices:
            with torch.inference_mode(False):
                self._backend_matrices[key] = backend.CsrMatrix(self.scipy, like)
        return self._backend_matrices[key]


Features = Tensor | SparseMatrix


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, matrix: SparseMatrix, values: Tensor | None) -> Tensor:
        ctx.matrix, ctx.values = matrix, values
        return matrix.multiply(x.contiguous(), values=values)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:  # type: ignore[override]
        values = None if ctx.values is None else ctx.matrix.transpose_values(ctx.values)
        return _Product.apply(grad, ctx.matrix.T, values), None, None
