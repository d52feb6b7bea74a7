"""LanczosNet: short-range diffusion by sparse products, and long-range diffusion by Ritz pairs."""

from functools import partial

import torch
from torch import Tensor, nn

from qufg_lightning.data import Graph
from qufg_lightning.errors import validate_count
from qufg_lightning.layers import Features, Projection
from qufg_lightning.networks.base import LayerStack
from qufg_lightning.networks.baselines.powers import get_adjacency_power_series
from qufg_lightning.networks.limits import validate_sizes
from qufg_lightning.ops.chebyshev import combine_terms
from qufg_lightning.spectral import GraphOperator, sum_chebyshev_terms
from qufg_lightning.utils.memory import require_memory

FILTER_WIDTH = 128
MAX_NUM_SCALES = 64
MAX_SCALE = 256


def compute_ritz_pairs(operator: GraphOperator, num_steps: int) -> tuple[Tensor, Tensor]:
    """Return the Ritz values `[k]` and vectors `[nodes, k]` of `I - L`, from a fixed random start vector.

    `k` is less than `num_steps` if the Krylov space has a lower dimension.
    """
    num_steps = min(num_steps, operator.num_nodes)
    # The float64 basis, its product with the operator, and the Ritz vectors.
    require_memory(24 * num_steps * operator.num_nodes, "The Lanczos iteration", "Reduce num_steps.")
    generator = torch.Generator().manual_seed(0)
    vector = torch.randn(operator.num_nodes, 1, dtype=torch.float64, generator=generator)
    basis = vector.new_empty(num_steps, operator.num_nodes)
    dimension = 0
    while dimension < len(basis) and vector.norm() > 1e-8:
        vector = vector / vector.norm()
        basis[dimension] = vector[:, 0]
        dimension += 1
        vector = operator @ vector
        for _ in range(2):  # one orthogonalisation pass is numerically unstable
            vector = vector - basis[:dimension].T @ (basis[:dimension] @ vector)
    basis = basis[:dimension].T
    values, rotation = torch.linalg.eigh(basis.T @ (operator @ basis))
    return 1 - values, basis @ rotation


class LanczosLayer(nn.Module):
    """`sum_a Â^a X W_a + sum_e V diag(f_e(r)) V^T X W_e + b`.

    `(r, V)` are the Ritz pairs, and `f` is an MLP on the powers `r^e` of all long scales `e`.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        dropout: float,
        short_scales: tuple[int, ...],
        long_scales: tuple[int, ...],
        num_steps: int,
    ) -> None:
        super().__init__()
        width = (len(short_scales) + len(long_scales)) * out_channels
        self.projection = Projection(in_channels, width, bias=False, dropout=dropout)
        self.filter = nn.Sequential(
            Projection(len(long_scales), FILTER_WIDTH), nn.ReLU(), Projection(FILTER_WIDTH, len(long_scales))
        )
        self.bias = nn.Parameter(torch.zeros(out_channels))
        self.short_scales, self.long_scales, self.num_steps = short_scales, long_scales, num_steps

    def forward(self, x: Features, graph: Graph) -> Tensor:
        operator, series = get_adjacency_power_series(graph, self.short_scales)

        def build_ritz_basis() -> list[Tensor]:
            values, vectors = compute_ritz_pairs(operator, self.num_steps)
            powers = values[:, None] ** torch.tensor(self.long_scales)
            return [tensor.to(graph.device, graph.dtype) for tensor in (powers, vectors)]

        powers, vectors = graph.cached(("Ritz pairs", self.num_steps, self.long_scales), build_ritz_basis)
        width = len(self.bias)
        short, long = self.projection(x).split([len(series) * width, len(self.long_scales) * width], dim=1)
        terms = combine_terms(series.T, short.unflatten(1, (-1, width)).transpose(0, 1))
        short_range = sum_chebyshev_terms(terms, operator)
        spectrum = (vectors.T @ long).unflatten(1, (-1, width)) * self.filter(powers)[..., None]
        return short_range + vectors @ spectrum.sum(1) + self.bias


class LanczosNet(LayerStack):
    """Multi-scale graph convolutions with a low-rank Lanczos approximation (Liao et al. 2019).

    Args:
        in_channels: The number of input features.
        num_classes: The number of classes.
        hidden_channels: The width of the hidden layers.
        num_layers: The number of layers.
        short_scales: Powers of the adjacency that are applied exactly.
        long_scales: Powers that are applied through the Ritz pairs, with a learned filter.
        num_steps: The number of Lanczos steps, and of Ritz pairs.
        dropout: The input dropout rate of every layer.
    """

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        hidden_channels: int = 64,
        num_layers: int = 2,
        short_scales: tuple[int, ...] = (1, 2, 5, 7),
        long_scales: tuple[int, ...] = (10, 20, 30),
        num_steps: int = 20,
        dropout: float = 0.5,
    ) -> None:
        validate_sizes(num_steps=num_steps)
        for name, scales in (("short_scales", short_scales), ("long_scales", long_scales)):
            validate_count(f"the length of {name}", len(scales), maximum=MAX_NUM_SCALES)
            for scale in scales:
                validate_count(f"each of {name}", scale, 0, MAX_SCALE)
        expansion = max(*short_scales, len(short_scales)) + len(long_scales)
        short, long = tuple(short_scales), tuple(long_scales)
        create_layer = partial(LanczosLayer, short_scales=short, long_scales=long, num_steps=num_steps)
        sizes = (in_channels, num_classes, hidden_channels, num_layers)
        super().__init__(create_layer, *sizes, "relu", dropout, dropout, expansion)
