"""The band filter as PyTorch operators, which `torch.compile` and `torch.export` capture as single nodes.

The Laplacian has a data-dependent size, so it is built and cached inside the operators.
"""

from typing import Any

import torch
from torch import Tensor

from qufg_lightning.layers.edge_inputs import get_cached_laplacian
from qufg_lightning.ops.band_filter import backpropagate_band_filter, compute_band_filter
from qufg_lightning.ops.reference import BandMixing


@torch.library.custom_op("qufg::filter_bands", mutates_args=())
def filter_bands(
    x: Tensor,
    edge_index: Tensor,
    edge_weight: Tensor | None,
    coefficients: Tensor,
    gains: Tensor,
    threshold: Tensor,
    shrinkage: str | None,
) -> tuple[Tensor, Tensor]:
    """Return `ops.band_filter.filter_bands` on the edges' Laplacian, and the Chebyshev terms of `x`."""
    mixing = BandMixing(coefficients, gains, shrinkage, float(threshold))
    with torch.autocast(x.device.type, enabled=False):
        return compute_band_filter(x, get_cached_laplacian(edge_index, len(x), edge_weight), mixing)


@torch.library.custom_op("qufg::backpropagate_bands", mutates_args=())
def backpropagate_bands(
    grad: Tensor,
    terms: Tensor,
    edge_index: Tensor,
    edge_weight: Tensor | None,
    coefficients: Tensor,
    gains: Tensor,
    threshold: Tensor,
    shrinkage: str | None,
    needs_coefficients: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the gradients of `x`, `coefficients` (zero unless `needs_coefficients`) and `gains`."""
    laplacian = get_cached_laplacian(edge_index, len(grad), edge_weight)
    mixing = BandMixing(coefficients, gains, shrinkage, float(threshold))
    grad_x, grad_coefficients, grad_gains = backpropagate_band_filter(
        grad, terms, laplacian, mixing, needs_coefficients
    )
    zeros = coefficients.new_zeros(coefficients.shape)
    return grad_x, zeros if grad_coefficients is None else grad_coefficients, grad_gains


@filter_bands.register_fake
def _infer_filter_shapes(x: Tensor, *arguments: Any) -> tuple[Tensor, Tensor]:
    return x.new_empty(x.shape), x.new_empty(arguments[2].shape[1], *x.shape)


@backpropagate_bands.register_fake
def _infer_gradient_shapes(grad: Tensor, *arguments: Any) -> tuple[Tensor, ...]:
    return tuple(tensor.new_empty(tensor.shape) for tensor in (grad, *arguments[3:5]))


def _save_inputs(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(output[1], *inputs[1:-1])
    ctx.mark_non_differentiable(output[1])
    ctx.shrinkage = inputs[-1]


def _compute_gradients(ctx: Any, grad: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
    grad_x, *grads = backpropagate_bands(grad, *ctx.saved_tensors, ctx.shrinkage, ctx.needs_input_grad[3])
    return grad_x, None, None, *grads, None, None


filter_bands.register_autograd(_compute_gradients, setup_context=_save_inputs)
