"""Networks for graph classification. They differ only in their convolution and their readout."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, Literal, get_args

import torch
from torch import Tensor, nn

from qufg_lightning.data import Graph, JoinedGraphs
from qufg_lightning.errors import require, validate_choice
from qufg_lightning.layers import Projection, QUFGConv
from qufg_lightning.layers.band_pooling import BandPooling, Pooling, sum_by_graph
from qufg_lightning.networks.gcn import GCNLayer
from qufg_lightning.networks.interface import TrainingDefaults
from qufg_lightning.networks.limits import require_activation_memory, require_parameter_memory, validate_sizes
from qufg_lightning.ops.shrinkage import Shrinkage
from qufg_lightning.spectral import ChebyshevFramelet, Haar
from qufg_lightning.spectral.adjacency import build_symmetric_adjacency
from qufg_lightning.spectral.settings import FrameletSettings

Scale = Literal["total", "mean", "log"]


class PooledStack(nn.Module):
    """Convolutions, each followed by batch normalisation and ReLU, then a readout and a two-layer head.

    Args:
        make_layer: Creates a convolution from its input and output widths.
        readouts: The number of values per channel that `pool_nodes` returns.
        in_channels: The number of input features.
        num_classes: The number of classes.
        hidden_channels: The width of the convolutions and of the head.
        num_layers: The number of convolutions.
        scale: The scaling of the pooled sums: none ("total"), division by the node count ("mean"), or the
            inverse hyperbolic sine ("log").
        dropout: The input dropout rate of both layers of the head.
    """

    training_defaults = TrainingDefaults(learning_rate=0.005, weight_decay=0.0)

    def __init__(
        self,
        make_layer: Callable[[int, int], nn.Module],
        readouts: int,
        in_channels: int,
        num_classes: int,
        hidden_channels: int = 32,
        num_layers: int = 2,
        scale: Scale = "log",
        dropout: float = 0.2,
    ) -> None:
        super().__init__()
        validate_sizes(hidden_channels=hidden_channels, num_layers=num_layers)
        validate_choice("scale", scale, get_args(Scale))
        widths = [in_channels, *[hidden_channels] * num_layers]
        require_parameter_memory(self, hidden_channels * (sum(widths) + readouts * hidden_channels))
        self.activation_widths = [*widths, readouts * hidden_channels]
        self.scale = scale
        self.layers = nn.ModuleList(make_layer(*pair) for pair in pairwise(widths))
        self.input_norm = SingleRowBatchNorm(in_channels)
        self.norms = nn.ModuleList(SingleRowBatchNorm(hidden_channels) for _ in self.layers)
        self.head = nn.Sequential(
            SingleRowBatchNorm(readouts * hidden_channels),
            Projection(readouts * hidden_channels, hidden_channels, dropout=dropout),
            nn.ReLU(),
            Projection(hidden_channels, num_classes, dropout=dropout),
        )

    def apply_layer(self, layer: nn.Module, x: Tensor, graph: JoinedGraphs) -> Tensor:
        """Call one convolution. Subclasses override this if their layers take other arguments.

        Args:
            layer: An element of `layers`.
            x: The input of the layer, `[nodes, channels]`.
            graph: The batch of graphs.

        Returns:
            `layer(x, graph)`.
        """
        return layer(x, graph)

    def pool_nodes(self, x: Tensor, graph: JoinedGraphs) -> Tensor:
        """Sum over the nodes of each graph.

        Args:
            x: The output of the last convolution, `[nodes, channels]`.
            graph: The batch of graphs.

        Returns:
            The sums, `[graphs, readouts * channels]`.
        """
        return sum_by_graph(x, graph.batch, graph.num_graphs)

    def embed(self, graph: JoinedGraphs) -> Tensor:
        """Compute the graph embeddings.

        Args:
            graph: The batch of graphs.

        Returns:
            The input of the head, `[graphs, width]`.
        """
        require(
            isinstance(graph, JoinedGraphs),
            f"{type(self).__name__} classifies whole graphs; use it with GraphClassifier on a graph dataset",
        )
        require_activation_memory(self, graph, self.activation_widths)
        x = self.input_norm(graph.x)
        for layer, norm in zip(self.layers, self.norms, strict=True):
            x = norm(self.apply_layer(layer, x, graph)).relu()
        pooled = self.pool_nodes(x, graph)
        if self.scale == "mean":
            return pooled / sum_by_graph(torch.ones_like(x[:, :1]), graph.batch, graph.num_graphs)
        return pooled.asinh() if self.scale == "log" else pooled

    def forward(self, graph: JoinedGraphs) -> Tensor:
        """Classify the graphs.

        Args:
            graph: The batch of graphs.

        Returns:
            The logits, `[graphs, classes]`.
        """
        return self.head(self.embed(graph))


class SingleRowBatchNorm(nn.BatchNorm1d):
    """Batch normalisation that uses the running statistics for a training batch of one row."""

    def forward(self, x: Tensor) -> Tensor:
        if len(x) > 1:
            return super().forward(x)
        return nn.functional.batch_norm(
            x, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps
        )


class GraphQUFG(PooledStack):
    """`QUFGConv` layers with one gain for each band, and `BandPooling`.

    Args:
        in_channels: The number of input features.
        num_classes: The number of classes.
        framelet: The transform of the convolutions and the pooling; by default Haar with 2 levels in
            UFG's order, dilation 2 and degree 1.
        pooling: Pool each band's "sum" or its "energy".
        shrinkage: "soft", "hard" or None. The threshold depends on each graph's node count.
        sigma: The scale of that threshold.
        **kwargs: `hidden_channels`, `num_layers`, `scale` and `dropout` of `PooledStack`.
    """

    default_framelet = FrameletSettings(Haar, num_levels=2, dilation=2.0, degree=1, level_order="ufg")

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        framelet: ChebyshevFramelet | None = None,
        pooling: Pooling = "energy",
        shrinkage: Shrinkage | None = None,
        sigma: float = 1.0,
        **kwargs: Any,
    ) -> None:
        framelet = framelet or self.default_framelet.create_framelet()
        create_layer = partial(QUFGConv, framelet=framelet, shrinkage=shrinkage, sigma=sigma, bias=False)
        super().__init__(create_layer, framelet.num_bands, in_channels, num_classes, **kwargs)
        self.pool = BandPooling(framelet, pooling)

    def apply_layer(self, layer: nn.Module, x: Tensor, graph: JoinedGraphs) -> Tensor:
        return layer(x, graph.laplacian, batch=graph.batch)

    def pool_nodes(self, x: Tensor, graph: JoinedGraphs) -> Tensor:
        return self.pool(x, graph.laplacian, graph.batch, graph.num_graphs)


class GraphGCN(PooledStack):
    """The convolutions of Kipf and Welling (2017), and a sum over the nodes.

    Args:
        in_channels: The number of input features.
        num_classes: The number of classes.
        **kwargs: `hidden_channels`, `num_layers`, `scale` and `dropout` of `PooledStack`.
    """

    def __init__(self, in_channels: int, num_classes: int, **kwargs: Any) -> None:
        super().__init__(GCNLayer, 1, in_channels, num_classes, **kwargs)


class GraphGIN(PooledStack):
    """The layers of GIN-0 (Xu et al. 2019), `MLP(X + A X)`, and a sum over the nodes.

    Args:
        in_channels: The number of input features.
        num_classes: The number of classes.
        **kwargs: `hidden_channels`, `num_layers`, `scale` and `dropout` of `PooledStack`.
    """

    def __init__(self, in_channels: int, num_classes: int, **kwargs: Any) -> None:
        super().__init__(self._create_layer, 1, in_channels, num_classes, **kwargs)

    def _create_layer(self, in_channels: int, width: int) -> nn.Module:
        first, last = Projection(in_channels, width), Projection(width, width)
        return nn.Sequential(first, SingleRowBatchNorm(width), nn.ReLU(), last)

    def apply_layer(self, layer: nn.Module, x: Tensor, graph: JoinedGraphs) -> Tensor:
        return layer(x + graph.slice_matrix("plain adjacency", _build_adjacency) @ x)


def _build_adjacency(graph: Graph) -> Any:
    return build_symmetric_adjacency(graph.edge_index, graph.num_nodes, graph.edge_weight)
