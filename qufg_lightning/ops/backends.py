"""The choice between the reference kernels and the compiled ones."""

import importlib
import os
from typing import Any

import torch
from torch import Tensor

from qufg_lightning.errors import validate_choice
from qufg_lightning.ops import reference
from qufg_lightning.ops.contention import check_contention

# Smaller graphs use the reference, so that their runs never wait for the compiler. The choice does not
# depend on the state of the disk cache, since the backends round differently and runs must reproduce.
MIN_COMPILED_ROWS = 2**12

# Numba terminates a forked child that uses the parent's OpenMP threads.
_process_id = os.getpid()


def select_backend(x: Tensor, row_count: int) -> Any:
    """Return the module of kernels for tensors like `x` with `row_count` rows.

    `$QUFG_BACKEND` overrides the choice by size. Numba supports only single and double precision on the CPU.
    """
    check_contention()
    name = os.environ.get("QUFG_BACKEND") or ("numba" if row_count >= MIN_COMPILED_ROWS else "reference")
    if name == "reference":
        return reference
    validate_choice("QUFG_BACKEND", name, ("reference", "numba"))
    is_supported = x.is_cpu and x.dtype in (torch.float32, torch.float64) and os.getpid() == _process_id
    return importlib.import_module("qufg_lightning.ops.numba") if is_supported else reference
