"""Base classes and modules that several networks use."""

from collections.abc import Callable
from itertools import pairwise
from typing import Literal

from torch import Tensor, nn

from qufg_lightning.data import Graph
from qufg_lightning.errors import require, validate_choice
from qufg_lightning.layers import Features
from qufg_lightning.networks.limits import require_activation_memory, require_parameter_memory, validate_sizes

Activation = Literal["relu", "elu", "gelu", "tanh"]
ACTIVATIONS = {None: nn.Identity, "relu": nn.ReLU, "elu": nn.ELU, "gelu": nn.GELU, "tanh": nn.Tanh}


class NodeGuard(nn.Module):
    """Binds per-node parameters to the `node_key` of the first input graph. Checkpoints store the key."""

    node_key: str | None = None

    def check_graph(self, graph: Graph) -> None:
        """Raise `InputError` if the graph has a different `node_key` than the first one.

        Args:
            graph: The input of the network.
        """
        self.node_key = self.node_key or graph.node_key
        require(
            graph.node_key in (None, self.node_key),
            "this network has per-node gains or vectors, trained on other nodes or on another node order. "
            "Only the edges may change. QUFG and UFG run on other nodes with gains='band'.",
        )

    def get_extra_state(self) -> str | None:
        return self.node_key

    def set_extra_state(self, state: str | None) -> None:
        self.node_key = state


class LayerStack(nn.Module):
    """A sequence of layers of one type, with an activation between them. The last layer outputs the logits.

    A subclass with per-node parameters sets `guard` to a `NodeGuard`.

    Args:
        make_layer: Creates a layer from its input width, output width and input dropout rate.
        in_channels: The number of input features.
        num_classes: The number of classes.
        hidden_channels: The width of the hidden layers.
        num_layers: The number of layers.
        activation: The activation between layers.
        dropout: The dropout rate between layers.
        input_dropout: The dropout rate of the input features.
        expansion: The number of terms of its output width that a layer computes, for the memory checks.
    """

    def __init__(
        self,
        make_layer: Callable[[int, int, float], nn.Module],
        in_channels: int,
        num_classes: int,
        hidden_channels: int,
        num_layers: int,
        activation: Activation | None,
        dropout: float,
        input_dropout: float,
        expansion: int = 1,
    ) -> None:
        super().__init__()
        validate_sizes(num_layers=num_layers, hidden_channels=hidden_channels)
        validate_choice("activation", activation, ACTIVATIONS)
        shapes = list(pairwise([in_channels, *[hidden_channels] * (num_layers - 1), num_classes]))
        require_parameter_memory(self, expansion * sum(rows * columns for rows, columns in shapes))
        self.activation_widths = [expansion * width for _, width in shapes]
        self.layers = nn.ModuleList(
            make_layer(*shape, dropout if index else input_dropout) for index, shape in enumerate(shapes)
        )
        self.activation = ACTIVATIONS[activation]()
        self.guard: NodeGuard | None = None

    def apply_layer(self, layer: nn.Module, x: Features, graph: Graph) -> Tensor:
        """Call one layer. Subclasses override this if their layers take other arguments.

        Args:
            layer: An element of `layers`.
            x: The input of the layer, `[nodes, channels]`.
            graph: The input of the network.

        Returns:
            `layer(x, graph)`.
        """
        return layer(x, graph)

    def embed(self, graph: Graph) -> Tensor:
        """Compute the node embeddings.

        Args:
            graph: The input graph.

        Returns:
            The input of the last layer, `[nodes, width]`.
        """
        hidden = self._apply_hidden_layers(graph)
        return hidden if isinstance(hidden, Tensor) else graph.x

    def forward(self, graph: Graph) -> Tensor:
        """Classify the nodes.

        Args:
            graph: The input graph.

        Returns:
            The logits, `[nodes, classes]`.
        """
        return self.apply_layer(self.layers[-1], self._apply_hidden_layers(graph), graph)

    def _apply_hidden_layers(self, graph: Graph) -> Features:
        if self.guard is not None:
            self.guard.check_graph(graph)
        require_activation_memory(self, graph, self.activation_widths)
        x = graph.features
        for layer in list(self.layers)[:-1]:
            x = self.activation(self.apply_layer(layer, x, graph))
        return x


class FirstLayerDecayStack(LayerStack):
    """A `LayerStack` with weight decay on the first layer only, as in Kipf's GCN code and its derivatives."""

    def decay_rates(self, weight_decay: float) -> dict[nn.Parameter, float]:
        """Disable weight decay after the first layer.

        Args:
            weight_decay: The module's rate, which the first layer keeps.

        Returns:
            A rate of zero for each parameter of the other layers.
        """
        return dict.fromkeys(self.layers[1:].parameters(), 0.0)
