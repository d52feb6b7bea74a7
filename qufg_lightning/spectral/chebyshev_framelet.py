"""The matrix-free framelet transform."""

import math
from functools import partial

import torch
from torch import Tensor

from qufg_lightning.errors import InputError, require, validate_count
from qufg_lightning.ops import chebyshev
from qufg_lightning.spectral import series
from qufg_lightning.spectral.banks import FilterBank
from qufg_lightning.spectral.framelet import Framelet, LevelOrder
from qufg_lightning.spectral.magnetic import stack_signal, unstack_signal
from qufg_lightning.spectral.operator import GraphOperator

CANDIDATE_DEGREES = (*range(1, 16), 16, 20, 24, 32, 40, 48, 64, 96)
# The limit on `degree * num_levels`; a squared response has twice that degree.
MAX_TOTAL_DEGREE = chebyshev.MAX_DEGREE // 2


class ChebyshevFramelet(Framelet):
    """A transform that replaces each bank function by its truncated Chebyshev series (equations 12 to 14).

    Each direction costs `degree * num_levels` sparse products, independent of the number of bands.

    Args:
        bank: The functions to approximate.
        num_levels: Number of levels, at most 32; the paper's L + 1.
        dilation: Frequency ratio of consecutive levels, greater than 1.
        degree: Degree of each function; the paper's order n minus 1. `degree * num_levels` is at most
            1,024. None selects the lowest candidate from 1 to 96 that meets `tolerance`.
        level_order: "qufg", "ufg" or "zoom"; see `Framelet`. With "zoom", each band's complete response
            is approximated by one series of degree `degree * num_levels`.
        tolerance: Maximum `frame_error()` when `degree` is None.

    >>> from qufg_lightning.spectral import Linear
    >>> ChebyshevFramelet(Linear(), degree=8).frame_error() < 1e-4
    True
    """

    def __init__(
        self,
        bank: FilterBank,
        num_levels: int = 2,
        dilation: float = 2.0,
        degree: int | None = None,
        level_order: LevelOrder = "qufg",
        tolerance: float = 1e-4,
    ) -> None:
        super().__init__(bank, num_levels, dilation, level_order)
        require(tolerance > 0, f"tolerance must be positive, got {tolerance}")
        self.degree = self._select_degree(tolerance) if degree is None else degree
        validate_count("degree", self.degree, maximum=MAX_TOTAL_DEGREE)
        validate_count("degree * num_levels", self.degree * num_levels, maximum=MAX_TOTAL_DEGREE)
        self._constant_series = None if bank.state_dict() else self._compute_series(self.degree)
        self._coefficient_cache: dict[tuple[bool, torch.dtype, torch.device], Tensor] = {}

    def compute_coefficients(self, like: Tensor, squared: bool = False) -> Tensor:
        """Compute the Chebyshev coefficients of every band. They are cached unless the bank is learnable.

        Args:
            like: Supplies the dtype and device.
            squared: Describe the squared responses, which doubles the degree.

        Returns:
            The coefficients `[bands, D + 1]`, or `[bands, 2 D + 1]` if `squared`; D is `degree * num_levels`.
        """
        if self._constant_series is None:
            return self._compute_series(self.degree, squared).to(like)
        if torch.compiler.is_compiling() and not squared:  # a traced tensor must not enter the cache
            return self._constant_series.to(like)
        key = (squared, like.dtype, like.device)
        if key not in self._coefficient_cache:
            with torch.inference_mode(False):
                self._coefficient_cache[key] = self._compute_series(self.degree, squared).to(like)
        return self._coefficient_cache[key]

    def compute_responses(self, frequency: Tensor) -> Tensor:
        return _evaluate_responses(self.compute_coefficients(frequency), frequency)

    def decompose(self, x: Tensor, operator: GraphOperator) -> Tensor:
        x = stack_signal(x, operator)
        terms = chebyshev.compute_chebyshev_terms(x, operator, self.degree * self.num_levels)
        bands = chebyshev.combine_terms(self.compute_coefficients(terms), terms)
        return unstack_signal(bands.to(x.dtype), operator)

    def reconstruct(self, bands: Tensor, operator: GraphOperator) -> Tensor:
        bands = stack_signal(bands, operator)
        self._check_bands(bands, operator)
        terms = chebyshev.combine_terms(self.compute_coefficients(bands).T, bands)
        return unstack_signal(
            chebyshev.sum_chebyshev_terms(terms, operator.adjoint).to(bands.dtype), operator
        )

    def frame_error(self) -> float:
        """Measure the deviation from a tight frame.

        Returns:
            The maximum over frequencies of `|sum of squared responses - 1|`. It bounds the relative
            reconstruction error for every symmetric operator.
        """
        return self._compute_frame_error(self.degree)

    def _compute_series(self, degree: int, squared: bool = False) -> Tensor:
        bank: series.Function = self.bank
        fit_series, total_degree = series.project_function, degree * self.num_levels
        if self.level_order != "zoom":
            # A cascade of polynomials is a polynomial, so interpolation is exact.
            bank_series = series.project_function(
                lambda point: self.bank(_to_frequency(point)), degree, self.device
            )
            bank, fit_series = partial(_evaluate_responses, bank_series), series.interpolate_polynomial
        coefficients = fit_series(
            lambda point: self._compute_cascade(_to_frequency(point), bank), total_degree, self.device
        )
        return series.square_polynomial(coefficients) if squared else coefficients

    @torch.no_grad()
    def _compute_frame_error(self, degree: int) -> float:
        angles = torch.linspace(0, math.pi, 4097, dtype=torch.float64)
        responses = series.evaluate_polynomial(self._compute_series(degree).cpu(), angles.cos())
        return (responses.square().sum(0) - 1).abs().max().item()

    def _select_degree(self, tolerance: float) -> int:
        errors = {}
        for degree in CANDIDATE_DEGREES:
            if degree * self.num_levels > MAX_TOTAL_DEGREE:
                break
            errors[degree] = self._compute_frame_error(degree)
            if errors[degree] <= tolerance:
                return degree
        best_degree = min(errors, key=errors.__getitem__)
        raise InputError(
            f"no degree up to {max(errors)} meets the tolerance {tolerance:g} for {self.bank}: the best "
            f"frame error is {errors[best_degree]:.3g}, at degree {best_degree}. Polynomials converge slowly "
            "for non-smooth responses; set degree, increase tolerance, or use ExactFramelet."
        )

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, degree={self.degree}"


def _evaluate_responses(coefficients: Tensor, frequency: Tensor) -> Tensor:
    return series.evaluate_polynomial(coefficients, frequency * (2 / math.pi) - 1)


def _to_frequency(point: Tensor) -> Tensor:
    return (point + 1) * (math.pi / 2)
