"""Hashes of data and settings. Stored files depend on their values."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import torch


def compute_digest(*parts: Any) -> str:
    """Return a 128-bit hexadecimal hash of tensors, arrays and values with a stable `repr`."""
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, torch.Tensor):
            part = part.detach().cpu().numpy()
        if isinstance(part, np.ndarray):
            hasher.update(f"{part.dtype}{part.shape}".encode())
            hasher.update(np.ascontiguousarray(part).data)
        else:
            hasher.update(f"{part!r};".encode())
    return hasher.hexdigest()[:32]


def compute_sha256(path: Path) -> str:
    """Return the hexadecimal SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
