"""The compiled loops. `ops.reference` defines their results.

A kernel processes the `columns` from `columns[0]` to `columns[1]`, in tiles of one `width`. Thread t takes
the rows from `bounds[t]` to `bounds[t + 1]`. A stack `[n, nodes, channels]` has `n * nodes` rows.
"""

# mypy: disable-error-code="call-arg, var-annotated"

from typing import Any

import numpy as np
from numba import njit, prange

from qufg_lightning.ops.buffers import CACHE_LINE_BYTES
from qufg_lightning.ops.numba.simd import (
    add_tiles,
    create_zero_tile,
    dot_tiles,
    invert_sqrt_tile,
    load_tile,
    mask_tile,
    multiply_tiles,
    prefetch_tile,
    reduce_magnitude,
    scale_tile,
    store_tile,
)
from qufg_lightning.ops.reference import MIN_SQUARED_MAGNITUDE

type Array = np.ndarray
type Arguments = tuple[Any, ...]

# Rows of `x` are requested this many cache lines before their use, and rows of `out` this many rows.
LINE_PREFETCH_DISTANCE, ROW_PREFETCH_DISTANCE = 96, 4
# Functions that only kernels call compile faster without wrappers for Python and C.
INTERNAL_JIT_OPTIONS: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


@njit(parallel=True)
def multiply_sparse(bounds: Array, columns: Array, width: Array, arguments: Arguments) -> None:
    """Compute `out = weights[0] * (A @ x) + weights[1] * first + weights[2] * second`."""
    for thread in prange(len(bounds) - 1):
        _multiply_rows(bounds[thread], bounds[thread + 1], columns, width, arguments)


@njit(parallel=True)
def mix_bands(bounds: Array, columns: Array, width: Array, arguments: Arguments) -> None:
    """Map terms to bands, apply the gains and the shrinkage, and map back to terms."""
    for thread in prange(len(bounds) - 1):
        _mix_rows(bounds[thread], bounds[thread + 1], columns, width, arguments)


@njit(parallel=True)
def backpropagate_bands(bounds: Array, columns: Array, width: Array, arguments: Arguments) -> None:
    """Compute the gradients of `mix_bands`, recomputing the bands."""
    for thread in prange(len(bounds) - 1):
        _backpropagate_rows(thread, bounds[thread], bounds[thread + 1], columns, width, arguments)


@njit(parallel=True)
def mix_complex_bands(bounds: Array, columns: Array, width: Array, arguments: Arguments) -> None:
    """Compute `mix_bands` for terms with a real and an imaginary row per node."""
    for thread in prange(len(bounds) - 1):
        _mix_complex_rows(bounds[thread], bounds[thread + 1], columns, width, arguments)


@njit(parallel=True)
def backpropagate_complex_bands(bounds: Array, columns: Array, width: Array, arguments: Arguments) -> None:
    """Compute the gradients of `mix_complex_bands`, recomputing the bands."""
    for thread in prange(len(bounds) - 1):
        _backpropagate_complex_rows(thread, bounds[thread], bounds[thread + 1], columns, width, arguments)


@njit(parallel=True)
def combine_rows(bounds: Array, width: Array, arguments: Arguments) -> None:
    """Compute `out = weights @ stack`, plus `out` if accumulating. Here `bounds` divide the columns."""
    for thread in prange(len(bounds) - 1):
        _combine_columns(bounds[thread], bounds[thread + 1], width, arguments)


@njit(parallel=True)
def apply_mask(x: Array, mask: Array, scale: Any, out: Array) -> None:
    """Compute `out = x * mask * scale` for flat arrays."""
    for index in prange(len(x)):
        out[index] = x[index] * (scale * mask[index])


@njit
def propagate_labels(offsets: Array, indices: Array, iteration_count: int) -> Array:
    """Return a community for each node of a CSR graph, by label propagation (Raghavan et al. 2007)."""
    labels = np.arange(len(offsets) - 1).astype(indices.dtype)
    votes = np.zeros_like(labels)
    for _ in range(iteration_count):
        for node in range(len(labels)):
            neighbors, best_label, best_count = indices[offsets[node] : offsets[node + 1]], labels[node], 0
            for neighbor in neighbors:
                label = labels[neighbor]
                votes[label] += 1
                if votes[label] > best_count:
                    best_label, best_count = label, votes[label]
            for neighbor in neighbors:
                votes[labels[neighbor]] = 0
            labels[node] = best_label
    return labels


@njit(**INTERNAL_JIT_OPTIONS)
def _multiply_rows(start: int, stop: int, columns: Array, width: Array, arguments: Arguments) -> None:
    offsets, indices, values, rows, x, weights, addend_count, first, second, out = arguments
    last_entry, last_position = len(indices) - 1, len(rows) - 1
    distance = LINE_PREFETCH_DISTANCE // -(-width.itemsize * x.itemsize // CACHE_LINE_BYTES)
    for position in range(start, stop):
        row, prefetch_row = rows[position], rows[min(position + ROW_PREFETCH_DISTANCE, last_position)]
        for column in range(columns[0], columns[1], width.itemsize):
            prefetch_tile(out, prefetch_row, column, width)
            total = create_zero_tile(x, width)
            for entry in range(offsets[position], offsets[position + 1]):
                prefetch_entry = np.uintp(min(entry + distance, last_entry))
                prefetch_tile(x, indices[prefetch_entry], column, width)
                neighbor = load_tile(x, indices[np.uintp(entry)], column, width)
                total = add_tiles(scale_tile(neighbor, values[np.uintp(entry)]), total)
            total = scale_tile(total, weights[0])
            if addend_count > 0:
                prefetch_tile(first, prefetch_row, column, width)
                total = add_tiles(scale_tile(load_tile(first, row, column, width), weights[1]), total)
            if addend_count > 1:
                prefetch_tile(second, prefetch_row, column, width)
                total = add_tiles(scale_tile(load_tile(second, row, column, width), weights[2]), total)
            store_tile(out, row, column, total)


@njit(forceinline=True, **INTERNAL_JIT_OPTIONS)
def _combine_tiles(
    weights: Array, index: int, stack: Array, row: int, stride: int, column: int, width: Array
) -> Any:
    """Return the sum over j of `weights[index, j]` times the tile in row `row + j * stride` of `stack`."""
    total = create_zero_tile(stack, width)
    for j in range(weights.shape[1]):
        tile = load_tile(stack, row + j * stride, column, width)
        total = add_tiles(scale_tile(tile, weights[np.uintp(index), j]), total)
    return total


@njit(**INTERNAL_JIT_OPTIONS)
def _combine_columns(start: int, stop: int, width: Array, arguments: Arguments) -> None:
    weights, stack, accumulate, out = arguments
    for column in range(start, stop, width.itemsize):
        for row in range(len(out)):
            tile = _combine_tiles(weights, row, stack, 0, 1, column, width)
            store_tile(
                out, row, column, add_tiles(tile, load_tile(out, row, column, width)) if accumulate else tile
            )


@njit(**INTERNAL_JIT_OPTIONS)
def _mix_rows(start: int, stop: int, columns: Array, width: Array, arguments: Arguments) -> None:
    terms, coefficients, transposed, gains, thresholds, reductions, out = arguments
    (band_count, term_count), node_count = coefficients.shape, gains.shape[1]
    bands = np.empty((band_count, width.itemsize), terms.dtype)
    for node in range(start, stop):
        for column in range(columns[0], columns[1], width.itemsize):
            for band in range(band_count):
                tile = _combine_tiles(coefficients, band, terms, node, node_count, column, width)
                tile = scale_tile(tile, gains[band, node])
                store_tile(
                    bands,
                    band,
                    0,
                    mask_tile(reduce_magnitude(tile, reductions[band]), tile, thresholds[band]),
                )
            for term in range(term_count):
                tile = _combine_tiles(transposed, term, bands, 0, 1, 0, width)
                store_tile(out, term * node_count + node, column, tile)


@njit(**INTERNAL_JIT_OPTIONS)
def _backpropagate_rows(
    thread: int, start: int, stop: int, columns: Array, width: Array, arguments: Arguments
) -> None:
    terms, coefficients, transposed, gains, thresholds, reductions = arguments[:6]
    grad_terms, grad_gains, grad_coefficients = arguments[6:]
    (band_count, term_count), node_count = coefficients.shape, gains.shape[1]
    grad_bands = np.empty((band_count, width.itemsize), terms.dtype)
    for node in range(start, stop):
        for column in range(columns[0], columns[1], width.itemsize):
            for band in range(band_count):
                tile = _combine_tiles(coefficients, band, terms, node, node_count, column, width)
                grad = _combine_tiles(coefficients, band, grad_terms, node, node_count, column, width)
                scaled = scale_tile(tile, gains[band, node])
                grad = mask_tile(grad, scaled, thresholds[band])
                grad_gains[band, node] += dot_tiles(tile, grad)
                grad = scale_tile(grad, gains[band, node])
                store_tile(grad_bands, band, 0, grad)
                for term in range(grad_coefficients.shape[2]):  # none if the coefficients are constant
                    row = term * node_count + node
                    shrunk = mask_tile(reduce_magnitude(scaled, reductions[band]), scaled, thresholds[band])
                    product = dot_tiles(shrunk, load_tile(grad_terms, row, column, width))
                    product += dot_tiles(grad, load_tile(terms, row, column, width))
                    grad_coefficients[thread, band, term] += product
            for term in range(term_count):
                grad = _combine_tiles(transposed, term, grad_bands, 0, 1, 0, width)
                store_tile(grad_terms, term * node_count + node, column, grad)


@njit(forceinline=True, **INTERNAL_JIT_OPTIONS)
def _measure_magnitude(real: Any, imaginary: Any) -> tuple[Any, Any]:
    """Return the magnitude of a complex tile, and its inverse."""
    square = add_tiles(multiply_tiles(real, real), multiply_tiles(imaginary, imaginary))
    inverse = invert_sqrt_tile(square, MIN_SQUARED_MAGNITUDE)
    return multiply_tiles(square, inverse), inverse


@njit(**INTERNAL_JIT_OPTIONS)
def _mix_complex_rows(start: int, stop: int, columns: Array, width: Array, arguments: Arguments) -> None:
    terms, coefficients, transposed, gains, thresholds, reductions, out = arguments
    (band_count, term_count), row_count = coefficients.shape, 2 * gains.shape[1]
    bands = np.empty((2 * band_count, width.itemsize), terms.dtype)
    for node in range(start, stop):
        for column in range(columns[0], columns[1], width.itemsize):
            for band in range(band_count):
                real = _combine_tiles(coefficients, band, terms, 2 * node, row_count, column, width)
                imaginary = _combine_tiles(coefficients, band, terms, 2 * node + 1, row_count, column, width)
                parts = scale_tile(real, gains[band, node]), scale_tile(imaginary, gains[band, node])
                magnitude, inverse = _measure_magnitude(parts[0], parts[1])
                scale_offset = scale_tile(inverse, -reductions[band])
                for part in range(2):
                    shrunk = add_tiles(multiply_tiles(scale_offset, parts[part]), parts[part])
                    store_tile(bands, 2 * band + part, 0, mask_tile(shrunk, magnitude, thresholds[band]))
            for term in range(term_count):
                for part in range(2):
                    tile = _combine_tiles(transposed, term, bands, part, 2, 0, width)
                    store_tile(out, term * row_count + 2 * node + part, column, tile)


@njit(**INTERNAL_JIT_OPTIONS)
def _backpropagate_complex_rows(
    thread: int, start: int, stop: int, columns: Array, width: Array, arguments: Arguments
) -> None:
    terms, coefficients, transposed, gains, thresholds, reductions = arguments[:6]
    grad_terms, grad_gains, grad_coefficients = arguments[6:]
    (band_count, term_count), row_count = coefficients.shape, 2 * gains.shape[1]
    grad_bands = np.empty((2 * band_count, width.itemsize), terms.dtype)
    for node in range(start, stop):
        for column in range(columns[0], columns[1], width.itemsize):
            for band in range(band_count):
                gain, threshold, row = gains[band, node], thresholds[band], 2 * node
                tiles = (
                    _combine_tiles(coefficients, band, terms, row, row_count, column, width),
                    _combine_tiles(coefficients, band, terms, row + 1, row_count, column, width),
                )
                grads = (
                    _combine_tiles(coefficients, band, grad_terms, row, row_count, column, width),
                    _combine_tiles(coefficients, band, grad_terms, row + 1, row_count, column, width),
                )
                parts = scale_tile(tiles[0], gain), scale_tile(tiles[1], gain)
                magnitude, inverse = _measure_magnitude(parts[0], parts[1])
                scale_offset = scale_tile(inverse, -reductions[band])
                phases = multiply_tiles(parts[0], inverse), multiply_tiles(parts[1], inverse)
                radial = add_tiles(multiply_tiles(phases[0], grads[0]), multiply_tiles(phases[1], grads[1]))
                for part in range(2):
                    # Soft shrinkage scales only the tangential component of the gradient.
                    tangential = add_tiles(grads[part], scale_tile(multiply_tiles(phases[part], radial), -1))
                    grad = add_tiles(multiply_tiles(scale_offset, tangential), grads[part])
                    grad = mask_tile(grad, magnitude, threshold)
                    grad_gains[band, node] += dot_tiles(tiles[part], grad)
                    grad = scale_tile(grad, gain)
                    store_tile(grad_bands, 2 * band + part, 0, grad)
                    for term in range(grad_coefficients.shape[2]):  # none if the coefficients are constant
                        term_row = term * row_count + row + part
                        shrunk = add_tiles(multiply_tiles(scale_offset, parts[part]), parts[part])
                        shrunk = mask_tile(shrunk, magnitude, threshold)
                        product = dot_tiles(shrunk, load_tile(grad_terms, term_row, column, width))
                        product += dot_tiles(grad, load_tile(terms, term_row, column, width))
                        grad_coefficients[thread, band, term] += product
            for term in range(term_count):
                for part in range(2):
                    grad = _combine_tiles(transposed, term, grad_bands, part, 2, 0, width)
                    store_tile(grad_terms, term * row_count + 2 * node + part, column, grad)
