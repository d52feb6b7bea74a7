"""Memory checks with low overhead, which run in every forward pass."""

import math

import torch
from torch import Tensor

from qufg_lightning.utils.memory import require_memory

# Querying the available memory takes longer than a small transform, so smaller tensors are not checked.
MIN_CHECKED_BYTES = 2**26


def require_tensor_memory(
    like: Tensor, shape: tuple[int, ...], name: str, options: str = "degree, num_levels or the channel count"
) -> None:
    """Raise `InputError` if a CPU tensor would exceed the available memory.

    Args:
        like: Supplies the dtype and device. Accelerators raise their own out-of-memory errors.
        shape: Shape of the tensor; a leading dimension can count several tensors of equal size.
        name: What the tensor stores, for the error message.
        options: The options that control its size, for the error message.
    """
    if torch.compiler.is_compiling():
        return
    num_bytes = math.prod(shape) * like.element_size()
    if num_bytes >= MIN_CHECKED_BYTES and like.is_cpu:
        require_memory(num_bytes, f"storing {name} of shape {list(shape)}", f"Reduce {options}.")


def require_parameter_memory(shape: tuple[int, ...], options: str) -> None:
    """Raise `InputError` unless a parameter, its gradient and Adam's two moments fit in memory."""
    require_tensor_memory(torch.empty(0), (4, *shape), "parameters, gradients and optimizer state", options)
