"""The Chebyshev recurrence that evaluates every polynomial graph filter."""

from collections.abc import Iterable, Iterator
from itertools import cycle, islice, repeat
from typing import Any, Protocol

import torch
from torch import Tensor

from qufg_lightning.errors import validate_count
from qufg_lightning.ops.backends import select_backend
from qufg_lightning.ops.buffers import allocate_buffer
from qufg_lightning.ops.memory import require_tensor_memory
from qufg_lightning.ops.reference import Addends
from qufg_lightning.ops.sparse import promote_precision

MAX_DEGREE = 2048
# The number of terms that the gradient of a filter's coefficients stores at a time.
NUM_GRADIENT_BUFFERS = 6


class ShiftOperator(Protocol):
    """The members of `GraphOperator` through which the recurrence applies a matrix S."""

    requires_grad: bool

    @property
    def adjoint(self) -> "ShiftOperator": ...

    def apply_shifted(
        self, x: Tensor, alpha: float = 1.0, addends: Addends = (), out: Tensor | None = None
    ) -> Tensor: ...

    def check_signal(self, x: Tensor, dim: int = 2) -> None: ...


def compute_chebyshev_terms(x: Tensor, operator: ShiftOperator, degree: int) -> Tensor:
    """Compute `T_0(S) x, ..., T_degree(S) x` in `degree` sparse products.

    Args:
        x: Signal `[nodes, channels]`.
        operator: The `GraphOperator` that applies S.
        degree: Highest polynomial degree, at most 2,048.

    Returns:
        The terms `[degree + 1, nodes, channels]`, in at least single precision.
    """
    operator.check_signal(x)
    validate_count("degree", degree, 0, MAX_DEGREE)
    x = promote_precision(x)
    if operator.requires_grad:
        return torch.stack(list(_run_recurrence(x, operator, repeat(None, degree + 1))))
    return _Terms.apply(x, operator, degree)


def sum_chebyshev_terms(terms: Tensor, operator: ShiftOperator) -> Tensor:
    """Compute `sum_d T_d(S) terms[d]` by Clenshaw's recurrence.

    With `operator.adjoint`, this is the adjoint of `compute_chebyshev_terms`.

    Args:
        terms: One signal per degree, `[degree + 1, nodes, channels]`.
        operator: The `GraphOperator` that applies S.

    Returns:
        The sum `[nodes, channels]`, in at least single precision.
    """
    operator.check_signal(terms, dim=3)
    terms = promote_precision(terms)
    return collapse_terms(terms, operator) if operator.requires_grad else _Sum.apply(terms, operator)


def apply_chebyshev_filter(x: Tensor, operator: ShiftOperator, coefficients: Tensor) -> Tensor:
    """Compute `sum_d coefficients[d] T_d(S) x`, storing only two terms at a time.

    Args:
        x: Signal `[nodes, channels]`.
        operator: The `GraphOperator` that applies S.
        coefficients: Chebyshev coefficients `[degree + 1]`; differentiable.

    Returns:
        The filtered signal `[nodes, channels]`, in at least single precision.
    """
    operator.check_signal(x)
    x = promote_precision(x)
    return (_filter_signal if operator.requires_grad else _Filter.apply)(x, coefficients.to(x), operator)


def combine_terms(weights: Tensor, stack: Tensor) -> Tensor:
    """Apply `weights` `[m, n]` to the first axis of `stack` `[n, nodes, channels]`, in `stack.dtype`."""
    require_tensor_memory(stack, (len(weights), *stack.shape[1:]), "bands or Chebyshev terms")
    with torch.autocast(stack.device.type, enabled=False):
        return _Combine.apply(weights.to(stack), stack)


def expand_terms(x: Tensor, operator: ShiftOperator, degree: int) -> Tensor:
    """Evaluate `compute_chebyshev_terms` without autograd."""
    require_tensor_memory(x, (degree + 1, *x.shape), "Chebyshev terms")
    terms = allocate_buffer(x, degree + 1, *x.shape)
    list(_run_recurrence(x, operator, terms.unbind()))
    return terms


def collapse_terms(terms: Tensor, operator: ShiftOperator) -> Tensor:
    """Evaluate `sum_chebyshev_terms`; without autograd unless the operator requires gradients."""
    *lower_terms, last_term = terms.unbind()
    if not lower_terms:
        return last_term.clone()
    return _run_clenshaw(last_term, [(1.0, term) for term in lower_terms], operator)


def apply_filters_streaming(
    x: Tensor, operator: ShiftOperator, coefficients: Tensor, num_buffers: int
) -> Tensor:
    """Apply the filters `coefficients` `[bands, degree + 1]` without autograd, in `num_buffers` >= 2."""
    out = allocate_buffer(x, len(coefficients), *x.shape)
    for orders, terms in _iterate_term_groups(x, operator, coefficients.shape[1], num_buffers):
        select_backend(x, len(x)).combine_rows(
            coefficients[:, orders], terms, out.flatten(1), orders.start > 0
        )
    return out


def iterate_terms(x: Tensor, operator: ShiftOperator, num_terms: int) -> Iterator[Tensor]:
    """Yield the first `num_terms` terms without autograd. Term d + 2 overwrites term d."""
    return _run_recurrence(x, operator, islice(cycle(allocate_buffer(x, 2, *x.shape)), num_terms))


def _iterate_term_groups(
    x: Tensor, operator: ShiftOperator, num_terms: int, num_buffers: int
) -> Iterator[tuple[slice, Tensor]]:
    """Yield the orders and the flattened values of consecutive terms. Each group overwrites the last."""
    buffers = allocate_buffer(x, min(num_buffers, num_terms), *x.shape)
    terms = _run_recurrence(x, operator, islice(cycle(buffers), num_terms))
    for start in range(0, num_terms, num_buffers):
        term_count = len(list(islice(terms, num_buffers)))
        yield slice(start, start + term_count), buffers[:term_count].flatten(1)


def _run_recurrence(x: Tensor, operator: ShiftOperator, buffers: Iterable[Tensor | None]) -> Iterator[Tensor]:
    """Yield `T_d(S) x` in the d-th of `buffers`, which may be the same as the one two before it."""
    previous, current = x, x
    for order, buffer in enumerate(buffers):
        if order == 0:
            current = x if buffer is None else buffer.copy_(x)
        else:
            alpha, addends = (1, []) if order == 1 else (2, [(-1.0, previous)])
            previous, current = current, operator.apply_shifted(current, alpha, addends, buffer)
        yield current


def _run_clenshaw(last_term: Tensor, lower_terms: Addends, operator: ShiftOperator) -> Tensor:
    """Return `sum_d T_d(S) y_d`, where the last y is `last_term` and the others are weighted signals."""
    previous, current = None, last_term
    for order in reversed(range(len(lower_terms))):
        addends = [lower_terms[order]] if previous is None else [(-1.0, previous), lower_terms[order]]
        out = None if previous is last_term or operator.requires_grad else previous
        previous, current = current, operator.apply_shifted(current, 2 if order else 1, addends, out)
    return current


def _filter_signal(x: Tensor, coefficients: Tensor, operator: ShiftOperator) -> Tensor:
    # Reading the coefficients of a GPU tensor would wait for the device.
    x, is_constant = x.contiguous(), x.is_cpu and not operator.requires_grad
    *lower_weights, last_weight = coefficients.tolist() if is_constant else coefficients.unbind()
    last_term = torch.mul(x, last_weight, out=allocate_buffer(x, *x.shape) if is_constant else None)
    return _run_clenshaw(last_term, [(weight, x) for weight in lower_weights], operator)


class _Combine(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weights: Tensor, stack: Tensor) -> Tensor:
        ctx.save_for_backward(weights, stack if ctx.needs_input_grad[0] else None)
        out = allocate_buffer(stack, len(weights), *stack.shape[1:])
        select_backend(stack, stack.shape[1]).combine_rows(weights, stack.flatten(1), out.flatten(1))
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:  # type: ignore[override]
        weights, stack = ctx.saved_tensors
        grad_weights = None if stack is None else grad.flatten(1) @ stack.flatten(1).T
        return grad_weights, _Combine.apply(weights.T, grad) if ctx.needs_input_grad[1] else None


class _Filter(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, coefficients: Tensor, operator: ShiftOperator) -> Tensor:
        ctx.operator = operator
        ctx.save_for_backward(x if ctx.needs_input_grad[1] else None, coefficients)
        return _filter_signal(x, coefficients, operator)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor | None, None]:  # type: ignore[override]
        (x, coefficients), adjoint = ctx.saved_tensors, ctx.operator.adjoint
        if x is None:
            return _Filter.apply(grad, coefficients, adjoint), None, None
        # The gradient of coefficient d is <grad, T_d(S) x> = <T_d(S^T) grad, x>.
        if torch.is_grad_enabled():  # second derivatives require all terms
            terms = _Terms.apply(grad, adjoint, len(coefficients) - 1)
            return combine_terms(coefficients[None], terms)[0], terms.flatten(1) @ x.flatten(), None
        grad_x, grad_coefficients = allocate_buffer(x, *x.shape), torch.empty_like(coefficients)
        backend = select_backend(x, len(x))
        for orders, terms in _iterate_term_groups(grad, adjoint, len(coefficients), NUM_GRADIENT_BUFFERS):
            backend.combine_rows(coefficients[None, orders], terms, grad_x.view(1, -1), orders.start > 0)
            torch.mv(terms, x.flatten(), out=grad_coefficients[orders])
        return grad_x, grad_coefficients, None


class _Terms(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, operator: ShiftOperator, degree: int) -> Tensor:
        ctx.operator = operator
        return expand_terms(x, operator, degree)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:  # type: ignore[override]
        return _Sum.apply(grad, ctx.operator.adjoint), None, None


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, terms: Tensor, operator: ShiftOperator) -> Tensor:
        ctx.operator, ctx.degree = operator, len(terms) - 1
        return collapse_terms(terms, operator)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:  # type: ignore[override]
        return _Terms.apply(grad, ctx.operator.adjoint, ctx.degree), None
