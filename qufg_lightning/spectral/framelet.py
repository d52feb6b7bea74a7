"""The base class of the exact and Chebyshev framelet transforms."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Literal, get_args

import torch
from torch import Tensor, nn

from qufg_lightning.errors import require, validate_choice, validate_count
from qufg_lightning.spectral.banks import FilterBank
from qufg_lightning.spectral.magnetic import MagneticLaplacian
from qufg_lightning.spectral.operator import GraphOperator

LevelOrder = Literal["qufg", "ufg", "zoom"]
Cutoff = Literal["partial", "full"]

MAX_LEVELS = 32


class Framelet(nn.Module, ABC):
    """An undecimated framelet transform (equations 4 to 8).

    Level l evaluates the bank at `xi_l`, a multiple of the frequency `xi = pi * eigenvalue / lambda_max`.
    The response of band (k, l) is `g_k(xi_l)` times `g_0` of all earlier levels; that of the low-pass
    band is the product of `g_0` over all levels. Bands are ordered low-pass first, then level by level.

    With a `MagneticLaplacian`, inputs may be real or complex, and results are complex.

    Args:
        bank: The functions g.
        num_levels: Number of levels, at most 32; the paper's L + 1.
        dilation: Frequency ratio of consecutive levels, greater than 1.
        level_order: "qufg" divides the frequency by `dilation` at each level, "ufg" uses the same levels
            in reverse, and "zoom" multiplies it (up to pi), which resolves the low frequencies.
    """

    def __init__(
        self, bank: FilterBank, num_levels: int = 2, dilation: float = 2.0, level_order: LevelOrder = "qufg"
    ) -> None:
        super().__init__()
        validate_count("num_levels", num_levels, maximum=MAX_LEVELS)
        require(1 < dilation < math.inf, f"dilation must exceed 1, got {dilation}")
        require(
            (num_levels - 1) * math.log2(dilation) <= 64,  # scaled frequencies stay finite in float32
            f"dilation ** (num_levels - 1) must be at most 2 ** 64, got {dilation} ** {num_levels - 1}",
        )
        validate_choice("level_order", level_order, get_args(LevelOrder))
        self.bank, self.num_levels, self.dilation, self.level_order = bank, num_levels, dilation, level_order
        self.bands_per_level = len(bank(torch.zeros(1, device=self.device))) - 1
        self.num_bands = 1 + self.bands_per_level * num_levels

    @property
    def device(self) -> torch.device:
        """The device of the bank's parameters, or the CPU if it has none."""
        return next((tensor.device for tensor in self.bank.state_dict().values()), torch.device("cpu"))

    @abstractmethod
    def compute_responses(self, frequency: Tensor) -> Tensor:
        """Evaluate the frequency responses that the transform applies.

        Args:
            frequency: Frequencies `[n]` in [0, pi].

        Returns:
            The responses `[bands, n]`.
        """

    @abstractmethod
    def decompose(self, x: Tensor, operator: GraphOperator) -> Tensor:
        """Compute the framelet coefficients `W x` (equation 4).

        Args:
            x: Signal `[nodes, channels]`.
            operator: The graph.

        Returns:
            The coefficients `[bands, nodes, channels]`, in the dtype of `x`.
        """

    @abstractmethod
    def reconstruct(self, bands: Tensor, operator: GraphOperator) -> Tensor:
        """Compute `W^T bands`: the adjoint of `decompose`, and its inverse for a tight frame (equation 8).

        Args:
            bands: Coefficients `[bands, nodes, channels]`.
            operator: The graph that was passed to `decompose`.

        Returns:
            The signal `[nodes, channels]`, in the dtype of `bands`.
        """

    def compute_atoms(self, node: int, operator: GraphOperator) -> Tensor:
        """Compute the frame elements at one node (equation 11; for one level, equations 9 and 10).

        Args:
            node: Node index.
            operator: The graph.

        Returns:
            Float64 atoms `[bands, nodes]`, whose inner products with a signal are its coefficients at `node`.
        """
        num_nodes = (
            operator.num_graph_nodes if isinstance(operator, MagneticLaplacian) else operator.num_nodes
        )
        require(0 <= node < num_nodes, f"node {node} is out of range for {num_nodes} nodes")
        impulse = (torch.arange(num_nodes) == node).double()
        return self.decompose(impulse[:, None], operator.adjoint).squeeze(-1)

    def get_band_names(self) -> list[str]:
        """Name the bands.

        Returns:
            One label per band: "low-pass", "band 1, level 0", and so on.
        """
        levels, details = range(self.num_levels), range(1, self.bands_per_level + 1)
        return ["low-pass", *(f"band {detail}, level {level}" for level in levels for detail in details)]

    def get_active_bands(self, cutoff: Cutoff | None) -> list[int]:
        """Select the bands that remain after a cutoff.

        Args:
            cutoff: Remove the highest band of the first level ("partial"), of every level ("full"), or none.

        Returns:
            The band indices, ascending.
        """
        validate_choice("cutoff", cutoff, (None, *get_args(Cutoff)))
        level_count = {None: 0, "partial": 1, "full": self.num_levels}[cutoff]
        removed_bands = {(level + 1) * self.bands_per_level for level in range(level_count)}
        return [band for band in range(self.num_bands) if band not in removed_bands]

    def _compute_cascade(self, frequency: Tensor, bank: Callable[[Tensor], Tensor]) -> Tensor:
        """Compute the band responses `[bands, n]` with `bank` applied at every level."""
        low_pass, details = torch.ones_like(frequency), []
        for level in range(self.num_levels):
            exponent = {"qufg": -level, "ufg": level + 1 - self.num_levels, "zoom": level}[self.level_order]
            responses = bank((frequency * self.dilation**exponent).clamp(0, math.pi)) * low_pass
            low_pass = responses[0]
            details.append(responses[1:])
        return torch.cat([low_pass[None], *details])

    def _check_bands(self, bands: Tensor, operator: GraphOperator) -> None:
        operator.check_signal(bands, dim=3)
        require(len(bands) == self.num_bands, f"expected {self.num_bands} bands, got {len(bands)}")

    def extra_repr(self) -> str:
        return f"num_levels={self.num_levels}, dilation={self.dilation}, level_order={self.level_order}"
