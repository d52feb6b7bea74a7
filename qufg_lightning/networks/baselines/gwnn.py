"""The graph wavelet neural network."""

import math
from collections.abc import Callable
from functools import partial
from typing import Literal, get_args

import scipy.sparse
import torch
from torch import Tensor, nn

from qufg_lightning.data import Graph
from qufg_lightning.errors import require, validate_choice
from qufg_lightning.layers import Features, Projection
from qufg_lightning.networks.base import FirstLayerDecayStack, NodeGuard
from qufg_lightning.spectral import GraphOperator, SparseMatrix, apply_chebyshev_filter
from qufg_lightning.spectral.series import project_function

Synthesis = Literal["released", "inverse"]
Filter = Callable[[Tensor], Tensor]

# Up to this scale, a series of `MAX_DEGREE` reaches `SERIES_TOLERANCE` for each kernel.
MAX_SCALE = 5.0
MAX_DEGREE = 64
SERIES_TOLERANCE = 1e-7
# Thresholding reads every entry of a kernel, which takes quadratic time.
MAX_NODES_TO_THRESHOLD = 25_000
COLUMNS_PER_BLOCK = 32


class WaveletLayer(nn.Module):
    """`Psi diag(theta) Psi^-1 X W`; `theta` is initialised to 1."""

    def __init__(self, in_channels: int, out_channels: int, dropout: float, num_nodes: int) -> None:
        super().__init__()
        self.projection = Projection(in_channels, out_channels, bias=False, dropout=dropout)
        self.gains = nn.Parameter(torch.ones(num_nodes, 1))

    def forward(self, x: Features, analyze: Filter, synthesize: Filter) -> Tensor:
        return synthesize(self.gains * analyze(self.projection(x)))


class GWNN(FirstLayerDecayStack):
    """GWNN (Xu et al. 2019): per-node gains between the heat kernel `exp(-sL)` and a synthesis kernel.

    Args:
        in_channels: The number of input features.
        num_classes: The number of classes.
        num_nodes: The number of nodes.
        hidden_channels: The width of the hidden layers.
        num_layers: The number of layers.
        scale: The time s of the heat kernel.
        threshold: Build both kernel matrices and set the entries below this value to zero, including
            negative ones. None applies the kernels as polynomials, in linear time.
        synthesis: The synthesis kernel: exp(s exp(-sL)) as in the "released" code, or the paper's "inverse"
            exp(sL), with which the initial network equals an MLP.
        dropout: The input dropout rate of every layer.
    """

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        num_nodes: int,
        hidden_channels: int = 16,
        num_layers: int = 2,
        scale: float = 1.0,
        threshold: float | None = None,
        synthesis: Synthesis = "released",
        dropout: float = 0.5,
    ) -> None:
        require(0 < scale <= MAX_SCALE, f"scale must be in (0, {MAX_SCALE:g}], got {scale}")
        validate_choice("synthesis", synthesis, get_args(Synthesis))
        if threshold is not None:
            require(0 < threshold < math.inf, f"threshold must be positive or null, got {threshold}")
            require(
                num_nodes <= MAX_NODES_TO_THRESHOLD,
                f"a threshold takes quadratic time and is limited to {MAX_NODES_TO_THRESHOLD:,} nodes, but "
                f"the graph has {num_nodes:,}. Set threshold to null.",
            )
        sizes = (in_channels, num_classes, hidden_channels, num_layers)
        super().__init__(partial(WaveletLayer, num_nodes=num_nodes), *sizes, "relu", dropout, dropout)
        self.scale, self.threshold, self.synthesis = scale, threshold, synthesis
        self.guard = NodeGuard()

    def apply_layer(self, layer: nn.Module, x: Features, graph: Graph) -> Tensor:
        key = ("wavelets", self.scale, self.threshold, self.synthesis)
        return layer(x, *graph.cached(key, lambda: self._build_kernels(graph)))

    def _build_kernels(self, graph: Graph) -> list[Filter]:
        def compute_heat(eigenvalues: Tensor) -> Tensor:
            return torch.exp(-self.scale * eigenvalues)

        def compute_synthesis(eigenvalues: Tensor) -> Tensor:
            exponent = compute_heat(eigenvalues) if self.synthesis == "released" else eigenvalues
            return torch.exp(self.scale * exponent)

        return [self._build_kernel(response, graph) for response in (compute_heat, compute_synthesis)]

    def _build_kernel(self, response: Filter, graph: Graph) -> Filter:
        operator = graph.laplacian
        series = project_function(lambda s: response((s + 1) * operator.lambda_max / 2), MAX_DEGREE)
        series = series[: int((series.abs() > SERIES_TOLERANCE * series[0]).nonzero().max()) + 1]
        if self.threshold is None:
            return partial(apply_chebyshev_filter, operator=operator, coefficients=series.to(graph.device))
        return _build_thresholded_matrix(series, operator, self.threshold).__matmul__


def _build_thresholded_matrix(series: Tensor, operator: GraphOperator, threshold: float) -> SparseMatrix:
    nodes, blocks = torch.arange(operator.num_nodes), []
    for columns in nodes.split(COLUMNS_PER_BLOCK):
        block = apply_chebyshev_filter((nodes[:, None] == columns).float(), operator, series).T.numpy()
        blocks.append(scipy.sparse.csr_array(block * (block >= threshold)))
    return SparseMatrix(scipy.sparse.vstack(blocks), symmetric=True)
