"""A pool of CPU buffers, since allocation and page faults can cost more than the arithmetic."""

import math
import weakref
from typing import Any

import numpy as np
import torch
from torch import Tensor

# Above about this size, freed memory returns to the system, and reallocation costs a page fault per 4 KiB.
MIN_POOLED_BYTES = 2**17
MAX_IDLE_BYTES = 2**29
MAX_IDLE_BUFFERS = 32
CACHE_LINE_BYTES = 64
NARROW_COLUMNS = 32
NUMPY_DTYPES = {torch.float32: np.float32, torch.float64: np.float64}

# Unreferenced buffers, oldest first. Finalizers and other threads modify the dict concurrently, so it is
# iterated through a copy, and `pop` transfers ownership of an entry.
_idle_buffers: dict[int, np.ndarray] = {}


def allocate_buffer(like: Tensor, *shape: int) -> Tensor:
    """Return `like.new_empty(shape)`, reusing a released buffer if one fits.

    NumPy allocates the memory, and requests huge pages on Linux. The pool retains up to `MAX_IDLE_BYTES`.
    """
    num_bytes = math.prod(shape) * like.element_size()
    if not _is_poolable(like, num_bytes):
        return like.new_empty(shape)
    memory = _acquire_buffer(num_bytes)
    array = np.ndarray(shape, NUMPY_DTYPES[like.dtype], memory)
    weakref.finalize(array, _release_buffer, memory).atexit = False
    return torch.from_numpy(array)


def matmul(left: Tensor, right: Tensor) -> Tensor:
    """Compute `left @ right`. The product of two large matrices, and its gradients, use pooled buffers."""
    if torch.compiler.is_compiling() or torch.is_autocast_enabled("cpu") or left.dim() != 2:
        return left @ right
    num_bytes = left.shape[0] * max(right.shape) * left.element_size()
    return _Matmul.apply(left, right) if _is_poolable(left, num_bytes) else left @ right


def _is_poolable(like: Tensor, num_bytes: int) -> bool:
    return num_bytes >= MIN_POOLED_BYTES and like.is_cpu and like.dtype in NUMPY_DTYPES


def _acquire_buffer(num_bytes: int) -> np.ndarray:
    newest_first = reversed(_idle_buffers.copy().values())
    for memory in sorted(newest_first, key=len):
        if num_bytes <= len(memory) <= 2 * num_bytes and _idle_buffers.pop(id(memory), None) is not None:
            return memory
    memory = np.empty(num_bytes + CACHE_LINE_BYTES, np.uint8)
    return memory[-memory.ctypes.data % CACHE_LINE_BYTES :][:num_bytes]


def _release_buffer(memory: np.ndarray) -> None:
    if len(memory) > MAX_IDLE_BYTES:
        return
    _idle_buffers[id(memory)] = memory
    idle = _idle_buffers.copy()
    excess_bytes = sum(map(len, idle.values())) - MAX_IDLE_BYTES
    for index, (key, oldest) in enumerate(idle.items()):
        if excess_bytes <= 0 and len(idle) - index <= MAX_IDLE_BUFFERS:
            break
        _idle_buffers.pop(key, None)
        excess_bytes -= len(oldest)


class _Matmul(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor) -> Tensor:
        needs_left, needs_right = ctx.needs_input_grad
        ctx.save_for_backward(left if needs_right else None, right if needs_left else None)
        # BLAS is up to four times as fast if a narrow right operand is stored by columns.
        is_narrow = right.shape[1] < right.shape[0] <= left.shape[0]
        right = right.T.contiguous().T if is_narrow else right
        return torch.mm(left, right, out=allocate_buffer(left, left.shape[0], right.shape[1]))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:  # type: ignore[override]
        left, right = ctx.saved_tensors
        grad_left = None if right is None else matmul(grad, right.T)
        if left is None:
            return grad_left, None
        is_narrow = grad.shape[1] < min(left.shape[1], NARROW_COLUMNS)
        return grad_left, (grad.T @ left).T if is_narrow else matmul(left.T, grad)
