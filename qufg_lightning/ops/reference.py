"""The kernels in plain PyTorch. They run on any device, without autograd, and define the results."""

import warnings
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor

Shrinkage = Literal["soft", "hard"]
SHRINKAGE_FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    "soft": torch.nn.functional.softshrink,
    "hard": torch.hardshrink,
}
#: At most two pairs of a weight, which may be a scalar tensor, and a signal.
Addends = Sequence[tuple[float | Tensor, Tensor]]
# Added to squared magnitudes, so that their inverse square roots are finite in float32.
MIN_SQUARED_MAGNITUDE = 1e-36


class BandMixing(NamedTuple):
    """The per-node part of a framelet layer.

    Attributes:
        coefficients: The Chebyshev coefficients of the bands, `[bands, terms]`.
        gains: `[bands, nodes]`.
        shrinkage: Applied to all bands except the first.
        threshold: The threshold of the shrinkage.
        is_complex: Whether rows `2 n` and `2 n + 1` of the terms are the real and imaginary part of node n.
            Shrinkage then acts on the magnitude.
    """

    coefficients: Tensor
    gains: Tensor
    shrinkage: str | None
    threshold: float
    is_complex: bool = False


class CsrMatrix:
    """A SciPy CSR array, prepared for products with tensors of the dtype and device of `like`."""

    def __init__(self, matrix: Any, like: Tensor) -> None:
        self._shape = matrix.shape
        index_dtype = torch.int32 if max(matrix.nnz, *matrix.shape) < 2**31 else torch.int64
        self._indices = [
            torch.from_numpy(array).to(like.device, index_dtype) for array in (matrix.indptr, matrix.indices)
        ]
        self.tensor = self._build_tensor(torch.from_numpy(matrix.data).to(like.device, like.dtype))

    def multiply(
        self, x: Tensor, alpha: float, addends: Addends, out: Tensor, values: Tensor | None = None
    ) -> None:
        """Write `alpha * (self @ x)` plus the weighted `addends` to `out`, which only the first may alias.

        `values` replace the stored entries.
        """
        matrix = self.tensor if values is None else self._build_tensor(values)
        (beta, first), *other_addends = addends or [(0, out)]
        if isinstance(beta, Tensor):
            beta, first = 1, torch.mul(first, beta, out=out)
        torch.addmm(first, matrix, x, beta=beta, alpha=alpha, out=out)
        add_weighted_(out, other_addends)

    def _build_tensor(self, values: Tensor) -> Tensor:
        _suppress_csr_warning()
        offsets, columns = self._indices
        return torch.sparse_csr_tensor(offsets, columns, values, self._shape, check_invariants=False)


def add_weighted_(out: Tensor, addends: Addends) -> Tensor:
    """Add the weighted `addends` to `out` and return it. This is differentiable."""
    for weight, addend in addends:
        out = out.addcmul_(addend, weight) if isinstance(weight, Tensor) else out.add_(addend, alpha=weight)
    return out


def combine_rows(weights: Tensor, stack: Tensor, out: Tensor, accumulate: bool = False) -> None:
    """Write or add `weights @ stack` to the contiguous `out`, for matrices with few rows and many columns."""
    out.addmm_(weights, stack, beta=int(accumulate))


def mix_bands(terms: Tensor, mixing: BandMixing, out: Tensor) -> None:
    """Write `C^T shrink(gains * (C terms))` to `out`, which may alias `terms` `[terms, nodes, channels]`."""
    bands = _shrink_details_(_compute_bands(terms, mixing).mul_(mixing.gains[..., None]), mixing)
    torch.mm(mixing.coefficients.T, bands.flatten(1), out=out.flatten(1))


def backpropagate_bands(
    terms: Tensor, mixing: BandMixing, grad_terms: Tensor, needs_coefficients: bool
) -> tuple[Tensor, Tensor | None]:
    """Replace `grad_terms`, the gradient of the output of `mix_bands`, by that of `terms`.

    Returns:
        The gradient of the gains, and that of the coefficients if `needs_coefficients`.
    """
    bands, grad_bands = _compute_bands(terms, mixing), _compute_bands(grad_terms, mixing)
    gains, grad_coefficients = mixing.gains[..., None], None
    if mixing.shrinkage is not None and mixing.is_complex:
        details, scaled = _split_parts(grad_bands[1:]), _split_parts(bands[1:] * gains[1:])
        factor, inverse = _compute_shrinkage_factor(scaled, mixing)
        radial = _sum_parts(scaled * details)
        details.mul_(factor)
        if mixing.shrinkage == "soft":
            inverse.mul_(factor.sign_())
            details.addcmul_(scaled, radial.mul_(inverse).mul_(inverse).mul_(inverse), value=mixing.threshold)
    elif mixing.shrinkage is not None:
        # Soft and hard shrinkage have the same derivative: 1 above the threshold and 0 below it.
        details, scaled = grad_bands[1:], bands[1:] * gains[1:]
        torch.ops.aten.softshrink_backward.grad_input(details, scaled, mixing.threshold, grad_input=details)
    if needs_coefficients:
        grad_coefficients = _shrink_details_(bands * gains, mixing).flatten(1) @ grad_terms.flatten(1).T
        grad_coefficients.addmm_((grad_bands * gains).flatten(1), terms.flatten(1).T)
    grad_gains = bands.mul_(grad_bands) @ bands.new_ones(bands.shape[2])
    torch.mm(mixing.coefficients.T, grad_bands.mul_(gains).flatten(1), out=grad_terms.flatten(1))
    return grad_gains, grad_coefficients


def apply_mask(x: Tensor, mask: Tensor, scale: float, out: Tensor) -> None:
    """Write `x * mask * scale` to `out`, for a `mask` of bytes that are 0 or 1."""
    out.copy_(mask).mul_(scale).mul_(x)


def _compute_bands(terms: Tensor, mixing: BandMixing) -> Tensor:
    """Return `[bands, nodes, channels]`; if complex, with the imaginary parts as further channels."""
    return (mixing.coefficients @ terms.flatten(1)).view(*mixing.gains.shape, -1)


def _split_parts(bands: Tensor) -> Tensor:
    return bands.unflatten(2, (2, -1))


def _sum_parts(parts: Tensor) -> Tensor:
    return parts[:, :, :1] + parts[:, :, 1:]


def _compute_shrinkage_factor(parts: Tensor, mixing: BandMixing) -> tuple[Tensor, Tensor]:
    """Return the factor by which shrinkage scales each complex coefficient, and its inverse magnitude."""
    inverse = _sum_parts(parts.square()).add_(MIN_SQUARED_MAGNITUDE).rsqrt_()
    factor = torch.rsub(inverse, 1, alpha=mixing.threshold).relu_()
    return factor if mixing.shrinkage == "soft" else factor.sign_(), inverse


def _shrink_details_(bands: Tensor, mixing: BandMixing) -> Tensor:
    if mixing.shrinkage is not None and mixing.is_complex:
        parts = _split_parts(bands[1:])
        parts.mul_(_compute_shrinkage_factor(parts, mixing)[0])
    elif mixing.shrinkage is not None:
        details = bands[1:]
        SHRINKAGE_FUNCTIONS[mixing.shrinkage](details, mixing.threshold, out=details)
    return bands


@cache
def _suppress_csr_warning() -> None:
    """Trigger PyTorch's once-per-process beta warning for CSR tensors under a temporary filter."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        torch.zeros(1, 1, device="cpu").to_sparse_csr()
