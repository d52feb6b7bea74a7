"""Upper limits on the size options of networks, and memory checks that run before allocation."""

from collections.abc import Sequence

import torch
from torch import nn

from qufg_lightning.data import Graph
from qufg_lightning.errors import validate_count
from qufg_lightning.utils.memory import require_memory

MAX_SIZES = {
    **dict.fromkeys(["hidden_channels", "attention_channels", "channels"], 8192),
    **dict.fromkeys(["num_layers", "degree"], 256),
    **dict.fromkeys(["heads", "output_heads"], 64),
    **dict.fromkeys(["num_steps", "walk_length", "window", "negatives"], 1000),
    **dict.fromkeys(["num_walks", "num_instances"], 1_000_000),
}
# In float32: the value, its gradient, Adam's two moments and the copy from the best epoch.
BYTES_PER_PARAMETER = 20
# A layer stores about four float32 tensors of its output shape.
BYTES_PER_ACTIVATION = 16
# Smaller allocations skip the check, which would slow down mini-batch steps.
MIN_CHECKED_BYTES = 2**26


def validate_sizes(**sizes: int) -> None:
    """Raise `InputError` unless each option is between 1 and its entry in `MAX_SIZES`."""
    for name, value in sizes.items():
        validate_count(name, value, maximum=MAX_SIZES[name])


def require_parameter_memory(network: nn.Module, num_parameters: int) -> None:
    """Raise `InputError` if training `num_parameters` parameters exceeds the available memory."""
    require_memory(
        BYTES_PER_PARAMETER * num_parameters,
        f"Training {type(network).__name__} with {num_parameters:,} parameters",
        "Reduce its width or depth, or the number of features.",
    )


def require_activation_memory(
    network: nn.Module, graph: Graph, widths: Sequence[float], num_rows: int | None = None
) -> None:
    """Raise `InputError` if the activations of a forward pass on the CPU exceed the available memory.

    The check runs once per graph and size, because later passes reuse the memory of the first.

    Args:
        network: The network that is about to run.
        graph: Its input.
        widths: The output values per row of each layer. Without autograd, only the widest layer counts.
        num_rows: The rows of each layer's output; by default `graph.num_nodes`.
    """
    num_rows = graph.num_nodes if num_rows is None else num_rows
    num_bytes = BYTES_PER_ACTIVATION * num_rows * (sum(widths) if torch.is_grad_enabled() else max(widths))
    if num_bytes >= MIN_CHECKED_BYTES and all(parameter.is_cpu for parameter in network.parameters()):
        operation = f"Running {type(network).__name__} on {num_rows:,} nodes"
        hint = "Reduce its width or depth, or the number of classes."
        graph.cached(("activation memory", num_bytes), lambda: require_memory(num_bytes, operation, hint))
