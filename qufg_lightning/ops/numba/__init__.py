"""The kernels of `ops.reference`, compiled for the CPU by Numba. Each makes one pass over memory."""

from qufg_lightning.ops.numba.backend import (
    CsrMatrix,
    apply_mask,
    backpropagate_bands,
    combine_rows,
    mix_bands,
)

__all__ = ["CsrMatrix", "apply_mask", "backpropagate_bands", "combine_rows", "mix_bands"]
