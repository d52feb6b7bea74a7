"""Dropout with a fast random generator. On a CPU, sampling PyTorch's mask costs more than most layers."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from qufg_lightning.ops.backends import select_backend
from qufg_lightning.ops.buffers import allocate_buffer

NUM_UINT16_VALUES = 2**16
# The mask is sampled in blocks that fit in the CPU cache.
BLOCK_ENTRIES = 2**17
# Below this size, as for the edges or sparse features of a small graph, a compiled kernel is no faster.
MIN_COMPILED_BYTES = 2**21


def apply_dropout(x: Tensor, rate: float, training: bool = True) -> Tensor:
    """Apply dropout, seeded by PyTorch's generator. On a CPU, `rate` is rounded to a multiple of 2 ** -16.

    >>> apply_dropout(torch.ones(100), 0.75).unique()
    tensor([0., 4.])
    """
    if not (training and rate):
        return x
    threshold = round(rate * NUM_UINT16_VALUES)
    if torch.compiler.is_compiling() or not (x.is_cpu and 0 < threshold < NUM_UINT16_VALUES):
        return torch.nn.functional.dropout(x, rate)
    generator, mask = np.random.SFC64(int(torch.randint(2**62, ()))), np.empty(x.numel(), bool)
    for start in range(0, len(mask), BLOCK_ENTRIES):
        block = mask[start : start + BLOCK_ENTRIES]
        samples = generator.random_raw((len(block) + 3) // 4).view(np.uint16)[: len(block)]
        np.greater_equal(samples, threshold, out=block)
    scale = NUM_UINT16_VALUES / (NUM_UINT16_VALUES - threshold)
    return _Mask.apply(x, torch.from_numpy(mask.view(np.uint8)).view(x.shape), scale)


class _Mask(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, mask: Tensor, scale: float) -> Tensor:
        ctx.save_for_backward(mask)
        ctx.scale, out = scale, allocate_buffer(x, *x.shape)
        select_backend(x, len(x) if x.nbytes >= MIN_COMPILED_BYTES else 0).apply_mask(x, mask, scale, out)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:  # type: ignore[override]
        return _Mask.apply(grad, *ctx.saved_tensors, ctx.scale), None, None
