"""The lowest or highest eigenpairs of a graph, without a dense eigendecomposition."""

import math
from itertools import pairwise
from typing import Literal, get_args

import torch
from torch import Tensor

from qufg_lightning.errors import InputError, require, validate_choice, validate_count
from qufg_lightning.ops.chebyshev import apply_chebyshev_filter
from qufg_lightning.ops.reference import Addends
from qufg_lightning.spectral.fourier import FourierBasis
from qufg_lightning.spectral.operator import GraphOperator
from qufg_lightning.utils.memory import require_memory

SpectrumEnd = Literal["lowest", "highest"]

# For residuals and for equality of eigenvalues, on the scale of S, whose spectrum is in [-1, 1].
TOLERANCE = 1e-9
# A gain of e^18 leaves half of the float64 significand for orthogonalisation.
MAX_LOG_GAIN = 18
MAX_FILTER_DEGREE = 48
MAX_ITERATIONS = 1000
MAX_ITERATIVE_COUNT = 5000
FILTER_BATCH_COLUMNS = 8


@torch.inference_mode(False)
@torch.no_grad()
def partial_basis(operator: GraphOperator, count: int, end: SpectrumEnd = "lowest") -> FourierBasis:
    """Compute the eigenpairs at one end of the spectrum, and cache them on disk.

    Repeated eigenvalues are found with their multiplicity. Their eigenvectors, and the subset returned if
    `count` splits an eigenspace, follow a deterministic rule that is independent of rounding errors.

    Args:
        operator: A symmetric operator.
        count: Number of eigenpairs. Up to about an eighth of the nodes an iterative solver runs, which
            accepts at most 5,000; above that a dense solver runs.
        end: "lowest" or "highest".

    Returns:
        `count` eigenpairs, in ascending order.

    >>> from qufg_lightning.spectral import Laplacian
    >>> two_pairs = Laplacian(torch.tensor([[0, 2], [1, 3]]), 4)
    >>> partial_basis(two_pairs, 2, "highest").eigenvalues.round(decimals=9).tolist()
    [2.0, 2.0]
    """
    validate_choice("end", end, get_args(SpectrumEnd))
    num_nodes, lambda_max = operator.num_nodes, operator.lambda_max
    require(1 <= count <= num_nodes, f"cannot compute {count} eigenvectors of a graph with {num_nodes} nodes")
    sign, block_size = 1 if end == "highest" else -1, count + max(count // 3, 24)
    if 6 * block_size > num_nodes:
        values, vectors = operator.fourier_basis.eigenvalues, operator.fourier_basis.eigenvectors
        return FourierBasis(*_canonicalize_eigenbasis(values, vectors, count, sign, lambda_max))
    validate_count(f"the eigenpair count for {num_nodes:,} nodes", count, maximum=MAX_ITERATIVE_COUNT)

    def compute_eigenpairs() -> tuple[Tensor, Tensor]:
        values, vectors = _run_subspace_iteration(operator, count, block_size, sign)
        return _canonicalize_eigenbasis(values, vectors, count, sign, lambda_max)

    return operator.load_or_compute_basis(f"{end}-{count}", compute_eigenpairs)


class _RescaledOperator(GraphOperator):
    """`sign * S`, mapped affinely so that the interval [-1, `cutoff`] becomes [-1, 1]."""

    def __init__(self, operator: GraphOperator, sign: int, cutoff: float) -> None:
        self.operator, self.num_nodes = operator, operator.num_nodes
        self.slope, self.offset = 2 * sign / (1 + cutoff), (1 - cutoff) / (1 + cutoff)

    def apply_shifted(
        self, x: Tensor, alpha: float = 1.0, addends: Addends = (), out: Tensor | None = None
    ) -> Tensor:
        out = self.operator.apply_shifted(x, alpha * self.slope, addends, out)
        return out.add_(x, alpha=alpha * self.offset)


def _run_subspace_iteration(
    operator: GraphOperator, count: int, block_size: int, sign: int
) -> tuple[Tensor, Tensor]:
    """Find the largest eigenpairs of `sign * S` by Chebyshev-filtered subspace iteration (Zhou et al. 2006).

    Unlike single-vector Lanczos, a block method resolves the multiplicity of each eigenvalue.
    """
    description = f"computing {count:,} eigenvectors of a graph with {operator.num_nodes:,} nodes"
    require_memory(5 * 8 * operator.num_nodes * block_size, description, f"Reduce `count` (got {count}).")
    block = torch.randn(operator.num_nodes, block_size, generator=torch.Generator().manual_seed(0)).double()
    cutoff, degree = 0.0, 10
    for _ in range(MAX_ITERATIONS):
        rescaled_operator, coefficients = _RescaledOperator(operator, sign, cutoff), torch.eye(degree + 1)[-1]
        for columns in block.split(FILTER_BATCH_COLUMNS, dim=1):
            columns.copy_(apply_chebyshev_filter(columns, rescaled_operator, coefficients))
        block = torch.linalg.qr(block).Q.contiguous()
        product = operator.apply_shifted(block, sign)
        values, rotation = torch.linalg.eigh(block.T @ product)
        block = block @ rotation
        start = int((values < values[-count] - TOLERANCE).sum())  # includes the whole boundary eigenspace
        residuals = (product @ rotation[:, start:]).addcmul_(block[:, start:], values[start:], value=-1)
        if residuals.norm(dim=0).max() < TOLERANCE:
            return (sign * values[start:] + 1) * operator.lambda_max / 2, block[:, start:]
        cutoff, degree = _select_filter(float(values[0]), float(values[-count]))
    raise InputError(
        f"{count} eigenvectors did not converge in {MAX_ITERATIONS} iterations: the eigenvalues at this end "
        "of the spectrum are tightly clustered, as on a long path graph. Increase `count`."
    )


def _select_filter(min_ritz_value: float, min_target_value: float) -> tuple[float, int]:
    """Return the cutoff and degree of a filter that attenuates the spectrum below the Ritz values."""
    cutoff = min(max(min_ritz_value, -0.99), 1 - 1e-6)
    degree = min(MAX_FILTER_DEGREE, int(MAX_LOG_GAIN / math.acosh((3 - cutoff) / (1 + cutoff))))
    # Keep the cutoff below a repeated eigenvalue that spans the rest of the block, or its gain would be 1.
    return max(min(cutoff, (1 + min_target_value) / math.cosh(1.5 / degree) ** 2 - 1), -0.99), degree


def _canonicalize_eigenbasis(
    values: Tensor, vectors: Tensor, count: int, sign: int, lambda_max: float
) -> tuple[Tensor, Tensor]:
    """Sort the eigenpairs, choose a canonical basis of each eigenspace, and return `count` at one end.

    The basis diagonalises a seeded random weighting of the nodes, so it does not mix connected components.
    """
    values, order = values.sort()
    vectors = vectors[:, order]
    selection = slice(len(values) - count, len(values)) if sign > 0 else slice(0, count)
    weights = torch.rand(len(vectors), 1, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    boundaries = ((values.diff() > TOLERANCE * lambda_max / 2).nonzero().flatten() + 1).tolist()
    for start, stop in pairwise([0, *boundaries, len(values)]):
        if stop - start > 1 and start < selection.stop and stop > selection.start:
            eigenspace = vectors[:, start:stop]
            eigenspace.copy_(eigenspace @ torch.linalg.eigh(eigenspace.T @ (weights * eigenspace))[1])
    return values[selection].clone(), vectors[:, selection].contiguous()
