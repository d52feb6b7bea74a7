"""The framelet transform computed by eigendecomposition."""

import math

import torch
from torch import Tensor

from qufg_lightning.ops.memory import require_tensor_memory
from qufg_lightning.spectral.framelet import Framelet
from qufg_lightning.spectral.magnetic import stack_signal, unstack_signal
from qufg_lightning.spectral.operator import GraphOperator

# Well above an eigensolver's rounding error, and well below the spacing of distinct eigenvalues.
BREAKPOINT_TOLERANCE = 1e-10


class ExactFramelet(Framelet):
    """A tight frame for every bank, from a dense eigendecomposition (equations 5 to 7).

    The operator must be symmetric.

    Args:
        bank: The filter bank.
        num_levels: Number of levels, at most 32; the paper's L + 1.
        dilation: Frequency ratio of consecutive levels, greater than 1.
        level_order: "qufg", "ufg" or "zoom"; see `Framelet`.

    >>> from qufg_lightning.spectral import Entropy, Laplacian
    >>> laplacian = Laplacian(torch.tensor([[0, 1], [1, 2]]), 3)
    >>> ExactFramelet(Entropy()).decompose(torch.ones(3, 4), laplacian).shape
    torch.Size([5, 3, 4])
    """

    def compute_responses(self, frequency: Tensor) -> Tensor:
        return self._compute_cascade(frequency.to(self.device), self._evaluate_bank).to(frequency.device)

    def decompose(self, x: Tensor, operator: GraphOperator) -> Tensor:
        x = stack_signal(x, operator)
        operator.check_signal(x)
        weights, basis = self._compute_spectral_weights(operator, x), operator.fourier_basis
        return unstack_signal(basis.inverse_transform(weights * basis.transform(x)), operator)

    def reconstruct(self, bands: Tensor, operator: GraphOperator) -> Tensor:
        bands = stack_signal(bands, operator)
        self._check_bands(bands, operator)
        weights, basis = self._compute_spectral_weights(operator, bands), operator.fourier_basis
        return unstack_signal(basis.inverse_transform((weights * basis.transform(bands)).sum(0)), operator)

    def _compute_spectral_weights(self, operator: GraphOperator, like: Tensor) -> Tensor:
        # Both directions store two tensors with all bands. Check this before the eigendecomposition runs.
        require_tensor_memory(like, (2, self.num_bands, *like.shape[-2:]), "framelet bands")
        frequency = operator.fourier_basis.eigenvalues * (math.pi / operator.lambda_max)
        return self.compute_responses(frequency).to(like)[..., None]

    def _evaluate_bank(self, frequency: Tensor) -> Tensor:
        # Round to the breakpoints. Otherwise rounding errors split a repeated eigenvalue across a
        # discontinuity, and the result depends on the node order.
        for point in self.bank.breakpoints:
            frequency = torch.where((frequency - point).abs() < BREAKPOINT_TOLERANCE, point, frequency)
        return self.bank(frequency)
