"""The interface of `ops.reference` on top of the compiled kernels."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from qufg_lightning.ops import reference
from qufg_lightning.ops.numba import kernels
from qufg_lightning.ops.numba.runtime import get_thread_count, run_kernel
from qufg_lightning.ops.numba.simd import encode_width
from qufg_lightning.ops.reference import Addends, BandMixing

# A tile fills half of AVX2's registers.
MAX_TILE_BYTES = 256
# A square matrix that is used repeatedly processes its rows by community, so that most neighbours are in the
# CPU cache, and within each by degree, so that the end of a row is predicted. Finding that order costs about
# as much as a few products.
PRODUCTS_BEFORE_REORDERING, LABEL_PROPAGATION_ITERATIONS = 4, 3
# A row costs about as much as this many stored entries.
ROW_COST = 4


class CsrMatrix:
    """A SciPy CSR array, prepared for products with CPU tensors of the dtype of `like`."""

    def __init__(self, matrix: Any, like: Tensor) -> None:
        self._matrix, self._product_count = matrix, 0
        self._rows = np.arange(matrix.shape[0], dtype=matrix.indices.dtype)
        self._values = matrix.data.astype(_to_array(like).dtype, copy=False)
        self._bounds: dict[int, np.ndarray] = {}
        self._reordered: CsrMatrix | None = None

    def multiply(
        self, x: Tensor, alpha: float, addends: Addends, out: Tensor, values: Tensor | None = None
    ) -> None:
        # The kernel checks no bounds.
        assert out.is_contiguous() and all(addend.shape == out.shape for _, addend in addends)
        assert out.shape == (len(self._rows), x.shape[1]) and (
            values is None or values.shape == self._values.shape
        )
        if values is None and x.shape == out.shape:
            self._product_count += 1
            if self._reordered is None and self._product_count > PRODUCTS_BEFORE_REORDERING:
                self._reordered = self._reorder_rows(x)
        source = self._reordered if self._reordered and values is None else self
        source._multiply_array(_to_array(x), alpha, addends, out, values)

    def _multiply_array(
        self, x: np.ndarray, alpha: float, addends: Addends, out: Tensor, values: Tensor | None
    ) -> None:
        matrix, thread_count, result = self._matrix, get_thread_count(), out.detach().numpy()
        if thread_count not in self._bounds:
            costs = matrix.indptr + ROW_COST * np.arange(len(matrix.indptr))
            self._bounds[thread_count] = costs.searchsorted(np.linspace(0, costs[-1], thread_count + 1))
        entries = matrix.indptr, matrix.indices, self._values if values is None else _to_array(values)
        weights = np.array([alpha, *(float(weight) for weight, _ in addends)], x.dtype)
        first, second = [*(_to_array(addend) for _, addend in addends), result, result][:2]
        arguments = *entries, self._rows, x, weights, len(addends), first, second, result
        _run_in_tiles(kernels.multiply_sparse, self._bounds[thread_count], x, arguments)

    def _reorder_rows(self, like: Tensor) -> "CsrMatrix":
        """Return this matrix with its rows stored by community. Products keep their exact values."""
        graph = self._matrix.indptr, self._matrix.indices
        labels = run_kernel(kernels.propagate_labels, graph[1].dtype, *graph, LABEL_PROPAGATION_ITERATIONS)
        order = np.lexsort((np.diff(graph[0]), labels)).astype(self._rows.dtype)
        reordered = CsrMatrix(
            type(self._matrix)((self._values, *graph[::-1]), self._matrix.shape)[order], like
        )
        reordered._rows = order
        return reordered


def mix_bands(terms: Tensor, mixing: BandMixing, out: Tensor) -> None:
    arguments = *_get_band_arguments(terms, mixing), out.detach().flatten(0, 1).numpy()
    kernel = kernels.mix_complex_bands if mixing.is_complex else kernels.mix_bands
    _run_in_tiles(kernel, _partition_nodes(mixing), arguments[0], arguments)


def backpropagate_bands(
    terms: Tensor, mixing: BandMixing, grad_terms: Tensor, needs_coefficients: bool
) -> tuple[Tensor, Tensor | None]:
    bounds, grad_gains = _partition_nodes(mixing), terms.new_zeros(mixing.gains.shape)
    partial_sums = np.zeros((len(bounds) - 1, len(grad_gains), len(terms) * needs_coefficients))
    gradients = grad_terms.flatten(0, 1).numpy(), grad_gains.numpy(), partial_sums
    arguments = *_get_band_arguments(terms, mixing), *gradients
    kernel = kernels.backpropagate_complex_bands if mixing.is_complex else kernels.backpropagate_bands
    _run_in_tiles(kernel, bounds, arguments[0], arguments)
    return grad_gains, torch.from_numpy(partial_sums.sum(0)).to(terms) if needs_coefficients else None


def combine_rows(weights: Tensor, stack: Tensor, out: Tensor, accumulate: bool = False) -> None:
    width, thread_count = MAX_TILE_BYTES // stack.element_size(), get_thread_count()
    bounds = np.arange(thread_count + 1) * (stack.shape[1] // width) // thread_count * width
    arguments = _to_array(weights), _to_array(stack), accumulate, out.detach().numpy()
    run_kernel(kernels.combine_rows, stack.dtype, bounds, encode_width(width), arguments)
    reference.combine_rows(weights, stack[:, bounds[-1] :], out[:, bounds[-1] :], accumulate)


def apply_mask(x: Tensor, mask: Tensor, scale: float, out: Tensor) -> None:
    values = _to_array(x).ravel()
    arguments = values, mask.numpy().ravel(), values.dtype.type(scale), out.detach().numpy().ravel()
    run_kernel(kernels.apply_mask, values.dtype, *arguments)


def _get_band_arguments(terms: Tensor, mixing: BandMixing) -> tuple[np.ndarray, ...]:
    coefficients = _to_array(mixing.coefficients)
    # No magnitude is below a negative threshold.
    thresholds = np.full(len(coefficients), mixing.threshold if mixing.shrinkage else -1, coefficients.dtype)
    thresholds[0] = -1
    reductions = thresholds.clip(0) * (mixing.shrinkage == "soft")
    stack, gains = _to_array(terms.flatten(0, 1)), _to_array(mixing.gains)
    return stack, coefficients, coefficients.T.copy(), gains, thresholds, reductions


def _partition_nodes(mixing: BandMixing) -> np.ndarray:
    thread_count = get_thread_count()
    return np.arange(thread_count + 1) * mixing.gains.shape[1] // thread_count


def _run_in_tiles(kernel: Any, bounds: np.ndarray, x: np.ndarray, arguments: tuple[Any, ...]) -> None:
    """Run `kernel` on the full tiles of the channels of `x`, and then on the remaining channels."""
    channel_count, max_width = x.shape[1], MAX_TILE_BYTES // x.itemsize
    remainder_start = channel_count - channel_count % max_width
    for start, stop in ((0, remainder_start), (remainder_start, channel_count)):
        if width := min(stop - start, max_width):
            specialization = width, x.dtype, arguments[0].dtype
            run_kernel(
                kernel, specialization, bounds, np.array([start, stop]), encode_width(width), arguments
            )


def _to_array(x: Tensor) -> np.ndarray:
    return x.detach().contiguous().numpy()
