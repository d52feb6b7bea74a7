"""A linear layer for dense or sparse features."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.modules.lazy import LazyModuleMixin

from qufg_lightning.errors import InputError, require, validate_count
from qufg_lightning.ops.buffers import matmul
from qufg_lightning.ops.dropout import apply_dropout
from qufg_lightning.ops.memory import require_parameter_memory, require_tensor_memory
from qufg_lightning.ops.sparse import Features, SparseMatrix

MAX_CHANNELS = 2**16


class Projection(nn.Module):
    """The linear layer `dropout(x) @ weight + bias`, with `weight` of shape `[in_channels, out_channels]`.

    Args:
        in_channels: Number of input channels.
        out_channels: Number of output channels, at most 65,536.
        bias: Whether to add a bias.
        dropout: Dropout probability of the input, in [0, 1).
    """

    def __init__(self, in_channels: int, out_channels: int, bias: bool = True, dropout: float = 0.0) -> None:
        super().__init__()
        validate_count("the number of input channels", in_channels)
        validate_count("the number of output channels", out_channels, maximum=MAX_CHANNELS)
        require_parameter_memory((in_channels, out_channels), "the number of input or output channels")
        require(0 <= dropout < 1, f"dropout must be in [0, 1), got {dropout}")
        self.dropout = dropout
        self.weight = nn.Parameter(torch.empty(in_channels, out_channels))
        self.bias = nn.Parameter(torch.empty(out_channels)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Initialise the weight (Xavier uniform) and the bias (zero)."""
        nn.init.xavier_uniform_(self.weight)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(self, x: Features, propagate: Callable[[Tensor], Tensor] = lambda rows: rows) -> Tensor:
        """Project node features.

        Args:
            x: Dense or sparse features `[nodes, in_channels]`.
            propagate: A linear map along the node dimension, applied before the bias. It commutes with the
                weight, so for dense `x` it is applied on the side with fewer channels.

        Returns:
            The output `[nodes, out_channels]`.
        """
        if x.shape[-1] != self.weight.shape[0]:
            raise InputError(f"expected {self.weight.shape[0]} features per node, got {x.shape[-1]}")
        # Training stores the output, its gradient, and the next layer's masked copy.
        shape = (3 if torch.is_grad_enabled() else 1, *x.shape[:-1], self.weight.shape[1])
        require_tensor_memory(self.weight, shape, "activations", "the number of output channels")
        rate = self.dropout if self.training else 0.0
        if isinstance(x, SparseMatrix):
            out = propagate(x.multiply_with_dropout(self.weight, rate) if rate else x @ self.weight)
        elif x.layout != torch.strided and not rate:
            with torch.autocast(x.device.type, enabled=False):  # sparse products have no half precision
                out = propagate(x @ self.weight)
        elif self.weight.shape[0] < self.weight.shape[1]:
            out = matmul(propagate(apply_dropout(x.to_dense(), rate)).to(x.dtype), self.weight)
        else:
            out = propagate(matmul(apply_dropout(x.to_dense(), rate), self.weight))
        return out if self.bias is None else out + self.bias

    def extra_repr(self) -> str:
        return f"{self.weight.shape[0]}, {self.weight.shape[1]}, dropout={self.dropout}"


class LazyProjection(LazyModuleMixin, Projection):
    """A `Projection` that takes `in_channels` from its first input, or from a state dict."""

    cls_to_become = Projection

    def __init__(self, out_channels: int, bias: bool = True, dropout: float = 0.0) -> None:
        super().__init__(1, out_channels, bias, dropout)
        self.out_channels, self.weight = out_channels, nn.UninitializedParameter()  # type: ignore[assignment]

    def reset_parameters(self) -> None:
        if not self.has_uninitialized_params():
            super().reset_parameters()

    def initialize_parameters(self, x: Features, *_: object) -> None:  # type: ignore[override]
        if self.has_uninitialized_params():
            with torch.inference_mode(False), torch.no_grad():
                self.weight.materialize((x.shape[-1], self.out_channels))  # type: ignore[attr-defined]
                self.reset_parameters()

    def extra_repr(self) -> str:
        return f"-1, {self.out_channels}, dropout={self.dropout}"
