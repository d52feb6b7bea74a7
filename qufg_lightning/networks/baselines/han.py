"""The heterogeneous graph attention network."""

import torch
from torch import Tensor, nn

from qufg_lightning.data import Graph, TypedGraph
from qufg_lightning.networks.baselines.gat import GATLayer, get_neighborhoods
from qufg_lightning.networks.baselines.neighborhoods import Neighborhoods
from qufg_lightning.networks.interface import TrainingDefaults
from qufg_lightning.networks.limits import require_activation_memory, require_parameter_memory, validate_sizes
from qufg_lightning.networks.meta_path_network import MetaPathGuard, MetaPathNetwork
from qufg_lightning.utils.memory import require_memory

# The activations of a training step per edge and head, and the indices per edge.
BYTES_PER_WEIGHT, BYTES_PER_EDGE = 32, 64


class HAN(MetaPathNetwork):
    """Attention over each meta-path's neighbours, then over the meta-paths (Wang et al. 2019).

    It builds the adjacency matrix of each meta-path, and ignores the number of paths between two nodes.

    Args:
        in_channels: The number of input features.
        num_classes: The number of classes.
        meta_paths: The names of the meta-paths, as in `graph.meta_paths`.
        hidden_channels: The width of each head.
        heads: The number of heads, which are concatenated.
        attention_channels: The width of the semantic attention's query vector.
        dropout: The dropout rate of the input features and of the attention weights.
    """

    training_defaults = TrainingDefaults(learning_rate=0.005, weight_decay=1e-3)

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        meta_paths: list[str],
        hidden_channels: int = 8,
        heads: int = 8,
        attention_channels: int = 128,
        dropout: float = 0.6,
    ) -> None:
        validate_sizes(hidden_channels=hidden_channels, heads=heads, attention_channels=attention_channels)
        width = heads * hidden_channels
        require_parameter_memory(self, width * (len(meta_paths) * in_channels + attention_channels))
        super().__init__(meta_paths, width, num_classes, "attention", attention_channels, dropout=0)
        self.meta_paths = MetaPathGuard(meta_paths)
        self.heads, self.hidden_channels = heads, hidden_channels
        layers = (GATLayer(in_channels, hidden_channels, heads, dropout) for _ in meta_paths)
        self.layers = nn.ModuleList(layers)

    def compute_views(self, graph: Graph) -> Tensor:
        self.meta_paths.check_graph(graph)
        edge_sets = graph.cached(("han", graph.device), lambda: self._build_neighborhoods(graph))
        widths = [edges.estimate_activation_width(self.heads, self.hidden_channels) for edges in edge_sets]
        require_activation_memory(self, graph, widths)
        views = [layer(graph.features, edges) for layer, edges in zip(self.layers, edge_sets, strict=True)]
        return nn.functional.elu(torch.stack(views))

    def _build_neighborhoods(self, graph: Graph) -> list[Neighborhoods]:
        if not isinstance(graph, TypedGraph):
            return [get_neighborhoods(graph)]
        matrices = [graph.typed_edges.build_adjacency([name]) for name in graph.meta_paths]
        num_edges = sum(matrix.nnz for matrix in matrices)
        require_memory(
            num_edges * (BYTES_PER_EDGE + BYTES_PER_WEIGHT * self.heads * (graph.device.type == "cpu")),
            f"HAN, with {self.heads} heads on {num_edges:,} edges,",
            "Reduce heads or meta_paths, or use MetaPathQUFG, which does not build the edges.",
        )
        return [Neighborhoods(matrix, graph.device) for matrix in matrices]
