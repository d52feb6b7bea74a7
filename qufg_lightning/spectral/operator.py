"""The interface through which transforms access a graph."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse.linalg
import torch
from torch import Tensor

from qufg_lightning.errors import InputError, require
from qufg_lightning.ops.chebyshev import apply_chebyshev_filter
from qufg_lightning.ops.reference import Addends
from qufg_lightning.spectral.fourier import FourierBasis
from qufg_lightning.utils.cache import load_or_compute
from qufg_lightning.utils.memory import require_memory

# For smaller graphs, an eigendecomposition is faster than reading a cache file.
MIN_NODES_TO_CACHE = 500


class GraphOperator(ABC):
    """A linear operator L on node signals; if symmetric, its spectrum is in `[0, lambda_max]`.

    Polynomial filters access L only through `S = 2 L / lambda_max - I`, so it need not be stored.
    A subclass implements `apply_shifted`. An asymmetric subclass must also override `adjoint`.

    Attributes:
        num_nodes: Number of nodes.
        lambda_max: The eigenvalue that maps to the frequency pi.
        null_vector: A vector `[nodes]` that a Laplacian maps to zero: the square roots of the degrees if
            it is normalised, otherwise ones, with 0 at isolated nodes. None if unknown.
        requires_grad: Whether autograd must record `apply_shifted`, since the entries of L are learned.
    """

    num_nodes: int
    lambda_max: float
    null_vector: np.ndarray | None = None
    requires_grad = False

    @abstractmethod
    def apply_shifted(
        self, x: Tensor, alpha: float = 1.0, addends: Addends = (), out: Tensor | None = None
    ) -> Tensor:
        """Compute `alpha * S x` plus weighted addends; without autograd unless `requires_grad` is set.

        Args:
            x: Signal `[nodes, channels]`, in float32 or float64.
            alpha: Factor of `S x`.
            addends: At most two pairs of a weight and a tensor like `x`.
            out: A contiguous tensor for the result. It may be the first addend, but no other input.

        Returns:
            The result, which is `out` if that is given.
        """

    @property
    def adjoint(self) -> "GraphOperator":
        """The transpose of L, with the same `lambda_max`; `self` if and only if L is symmetric.

        Backward passes and `Framelet.reconstruct` apply it, so an override should cache its result.
        """
        return self

    def require_symmetric(self, operation: str) -> None:
        """Raise `InputError` unless the operator is its own adjoint.

        Args:
            operation: Name of the operation that requires symmetry, for the error message.
        """
        require(self.adjoint is self, f"{operation} requires a symmetric operator, got {type(self).__name__}")

    def check_signal(self, x: Tensor, dim: int = 2) -> None:
        """Raise `InputError` unless `x` is a floating-point tensor `[..., nodes, channels]`.

        Args:
            x: The tensor to check.
            dim: Its expected number of dimensions, 2 or 3.
        """
        if x.dim() != dim or x.shape[-2] != self.num_nodes or not x.is_floating_point():
            expected = "[bands, nodes, channels]" if dim == 3 else "[nodes, channels]"
            raise InputError(
                f"expected a floating-point tensor of shape {expected} with {self.num_nodes} nodes, "
                f"got {x.dtype} of shape {list(x.shape)}"
            )

    def compute_fingerprint(self) -> str | None:
        """Hash the operator.

        Returns:
            The key of its eigenpairs in the disk cache, or None to disable caching.
        """
        return None

    def __matmul__(self, x: Tensor) -> Tensor:
        """Compute `L x` for `x` of shape `[nodes, channels]`."""
        return apply_chebyshev_filter(x, self, x.new_full((2,), self.lambda_max / 2))

    def to_dense(self) -> Tensor:
        """Convert the operator to a dense matrix.

        Returns:
            L as a float64 tensor `[nodes, nodes]`.
        """
        return self @ torch.eye(self.num_nodes, dtype=torch.float64)

    def to_scipy(self) -> Any:
        """Convert the operator for SciPy's iterative solvers.

        Returns:
            L as a float64 `LinearOperator` or sparse array.
        """

        def apply_operator(x: np.ndarray) -> np.ndarray:
            return (self @ torch.from_numpy(x.reshape(self.num_nodes, -1))).numpy()

        shape = (self.num_nodes, self.num_nodes)
        return scipy.sparse.linalg.LinearOperator(shape, apply_operator, matmat=apply_operator, dtype=float)

    @cached_property
    def fourier_basis(self) -> FourierBasis:
        """The full eigendecomposition of a symmetric operator: cubic time, quadratic memory, cached."""
        return self.load_or_compute_basis("all", self._compute_eigenpairs)

    def load_or_compute_basis(self, name: str, solver: Callable[[], tuple[Tensor, ...]]) -> FourierBasis:
        """Load eigenpairs from the disk cache, or compute them once across all processes.

        Args:
            name: Identifies the part of the spectrum in the cache key.
            solver: Returns the eigenvalues and eigenvectors on a cache miss.

        Returns:
            The eigenpairs.
        """
        self.require_symmetric("an eigendecomposition")
        require(
            not self.requires_grad,
            "an eigendecomposition gives edge weights no gradient; use ChebyshevFramelet",
        )
        key = self.compute_fingerprint() if self.num_nodes >= MIN_NODES_TO_CACHE else None
        with torch.inference_mode(False):
            values, vectors = load_or_compute("eigenpairs", f"{key}-{name}", solver) if key else solver()
        return FourierBasis(values, vectors)

    def _compute_eigenpairs(self) -> tuple[Tensor, ...]:
        # Four float64 matrices: the operator, its eigenvectors, and two for LAPACK's workspace.
        require_memory(
            4 * 8 * self.num_nodes**2,
            f"the eigendecomposition of a graph with {self.num_nodes:,} nodes",
            "Use ChebyshevFramelet, or reduce num_modes for SpectralCNN.",
        )
        return tuple(torch.linalg.eigh(self.to_dense()))
