"""Decomposition, gains, shrinkage and reconstruction of polynomial bands in one operation."""

from typing import Any

import torch
from torch import Tensor

from qufg_lightning.ops.backends import select_backend
from qufg_lightning.ops.buffers import allocate_buffer
from qufg_lightning.ops.chebyshev import (
    ShiftOperator,
    collapse_terms,
    combine_terms,
    compute_chebyshev_terms,
    expand_terms,
    sum_chebyshev_terms,
)
from qufg_lightning.ops.reference import BandMixing
from qufg_lightning.ops.shrinkage import shrink_details


def filter_bands(x: Tensor, operator: ShiftOperator, mixing: BandMixing) -> Tensor:
    """Compute `reconstruct(shrink(gains * decompose(x)))` for `x` `[nodes, channels]`.

    The operations between the two recurrences are per node, and the backward pass recomputes the bands.
    """
    with torch.autocast(x.device.type, enabled=False):
        if torch.is_grad_enabled():
            return _BandFilter.apply(x, operator, *mixing)
        return compute_band_filter(x, operator, mixing, keep_terms=False)[0]


def compute_band_filter(
    x: Tensor, operator: ShiftOperator, mixing: BandMixing, keep_terms: bool = True
) -> tuple[Tensor, Tensor]:
    """Return `filter_bands` without autograd and, if `keep_terms`, the Chebyshev terms of `x`."""
    terms = expand_terms(x, operator, mixing.coefficients.shape[1] - 1)
    mixed = allocate_buffer(terms, *terms.shape) if keep_terms else terms
    select_backend(x, len(x)).mix_bands(terms, mixing, mixed)
    return collapse_terms(mixed, operator.adjoint), terms


def backpropagate_band_filter(
    grad: Tensor, terms: Tensor, operator: ShiftOperator, mixing: BandMixing, needs_coefficients: bool
) -> tuple[Tensor, Tensor | None, Tensor]:
    """Return the gradients of the signal, the coefficients (if `needs_coefficients`) and the gains."""
    # The adjoint of `reconstruct` is `decompose`, so the gradient is expanded with the operator itself.
    grad_terms, backend = expand_terms(grad, operator, len(terms) - 1), select_backend(grad, len(grad))
    grad_gains, grad_coefficients = backend.backpropagate_bands(terms, mixing, grad_terms, needs_coefficients)
    return collapse_terms(grad_terms, operator.adjoint), grad_coefficients, grad_gains


def _filter_with_autograd(x: Tensor, operator: ShiftOperator, mixing: BandMixing) -> Tensor:
    terms = compute_chebyshev_terms(x, operator, mixing.coefficients.shape[1] - 1)
    bands = combine_terms(mixing.coefficients, terms)
    bands = torch.complex(bands[:, ::2], bands[:, 1::2]) if mixing.is_complex else bands
    bands = shrink_details(bands * mixing.gains[..., None], mixing.shrinkage, mixing.threshold)
    bands = torch.stack([bands.real, bands.imag], 2).flatten(1, 2) if mixing.is_complex else bands
    return sum_chebyshev_terms(combine_terms(mixing.coefficients.T, bands), operator.adjoint)


class _BandFilter(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, operator: ShiftOperator, *mixing: Any) -> Tensor:
        out, terms = compute_band_filter(x, operator, BandMixing(*mixing))
        ctx.save_for_backward(x, terms, *mixing[:2])
        ctx.operator, ctx.shrinkage_options = operator, mixing[2:]
        return out

    @staticmethod
    @torch.autocast("cpu", enabled=False)
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, terms, *parameters = ctx.saved_tensors
        mixing, needs_coefficients = BandMixing(*parameters, *ctx.shrinkage_options), ctx.needs_input_grad[2]
        if torch.is_grad_enabled():  # for a second derivative
            # Views, so that no gradient flows from one input through another.
            inputs = [
                t.view_as(t) if t.requires_grad else t.detach().requires_grad_() for t in (x, *parameters)
            ]
            out = _filter_with_autograd(
                inputs[0], ctx.operator, BandMixing(*inputs[1:], *ctx.shrinkage_options)
            )
            gradients = torch.autograd.grad(out, inputs, grad, create_graph=True)
            return gradients[0], None, *gradients[1:], None, None, None
        grad_x, *grads = backpropagate_band_filter(grad, terms, ctx.operator, mixing, needs_coefficients)
        return grad_x, None, *grads, None, None, None
