"""Graph operators, filter banks and framelet transforms."""

from qufg_lightning.ops.chebyshev import apply_chebyshev_filter, compute_chebyshev_terms, sum_chebyshev_terms
from qufg_lightning.ops.sparse import SparseMatrix
from qufg_lightning.spectral.banks import AlphaBank, Entropy, FilterBank, Haar, Linear, Quadratic, Sigmoid
from qufg_lightning.spectral.chebyshev_framelet import ChebyshevFramelet
from qufg_lightning.spectral.checks import check_filter_bank
from qufg_lightning.spectral.denoising import FrameletDenoiser, denoise
from qufg_lightning.spectral.exact_framelet import ExactFramelet
from qufg_lightning.spectral.fourier import FourierBasis
from qufg_lightning.spectral.framelet import Framelet
from qufg_lightning.spectral.hetero.meta_path_laplacian import MetaPathLaplacian
from qufg_lightning.spectral.laplacian import Laplacian
from qufg_lightning.spectral.magnetic import MagneticLaplacian
from qufg_lightning.spectral.operator import GraphOperator

__all__ = [
    "AlphaBank",
    "ChebyshevFramelet",
    "Entropy",
    "ExactFramelet",
    "FilterBank",
    "FourierBasis",
    "Framelet",
    "FrameletDenoiser",
    "GraphOperator",
    "Haar",
    "Laplacian",
    "Linear",
    "MagneticLaplacian",
    "MetaPathLaplacian",
    "Quadratic",
    "Sigmoid",
    "SparseMatrix",
    "apply_chebyshev_filter",
    "check_filter_bank",
    "compute_chebyshev_terms",
    "denoise",
    "sum_chebyshev_terms",
]
