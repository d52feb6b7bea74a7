"""The graph Fourier transform."""

from dataclasses import dataclass, field

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class FourierBasis:
    """Eigenpairs of a symmetric operator, in float64.

    Args:
        eigenvalues: `[modes]`, ascending.
        eigenvectors: The orthonormal columns U, `[nodes, modes]`.
    """

    eigenvalues: Tensor
    eigenvectors: Tensor
    _converted: dict[tuple[torch.dtype, torch.device], Tensor] = field(default_factory=dict, repr=False)

    def transform(self, x: Tensor) -> Tensor:
        """Compute the Fourier transform `U^T x`.

        Args:
            x: Signal `[..., nodes, channels]`.

        Returns:
            The spectrum `[..., modes, channels]`.
        """
        return _multiply_matrices(self._get_eigenvectors(x).T, x)

    def inverse_transform(self, spectrum: Tensor) -> Tensor:
        """Compute the inverse Fourier transform `U spectrum`.

        Args:
            spectrum: Fourier coefficients `[..., modes, channels]`.

        Returns:
            The signal `[..., nodes, channels]`.
        """
        return _multiply_matrices(self._get_eigenvectors(spectrum), spectrum)

    def _get_eigenvectors(self, like: Tensor) -> Tensor:
        key = (like.dtype, like.device)
        if key not in self._converted:
            with torch.inference_mode(False):
                self._converted[key] = self.eigenvectors.to(like)
        return self._converted[key]


def _multiply_matrices(matrix: Tensor, x: Tensor) -> Tensor:
    # With few channels, the transposed product is up to three times as fast.
    return (x.mT @ matrix.T).mT.contiguous() if x.shape[-1] < 16 else matrix @ x
