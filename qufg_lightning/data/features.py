"""Validation, normalisation and hashing of feature matrices, dense or sparse COO."""

import hashlib
from typing import Any, Literal

import scipy.sparse
import torch
from torch import Tensor

from qufg_lightning.errors import InputError, require
from qufg_lightning.utils.memory import require_memory

Normalization = Literal["row", "standard", "centered"]

HASH_BLOCK_ENTRIES = 2**22


def clean_features(x: Tensor | None) -> Tensor:
    """Return finite features `[nodes, features]` in float32 or float64. Sparse ones become coalesced COO."""
    if not isinstance(x, Tensor) or x.dim() != 2 or x.numel() == 0:
        actual = list(x.shape) if isinstance(x, Tensor) else type(x).__name__
        raise InputError(f"the features x must be a tensor of shape [nodes, features], got {actual}")
    x = x.detach() if x.layout == torch.strided else x.detach().to_sparse_coo().coalesce()
    x = x if x.dtype == torch.float64 else x.float()
    x = x.to_dense() if x.is_sparse and x.dense_dim() else x
    values = x.values() if x.is_sparse else x
    if values.numel() and not torch.stack(values.aminmax()).isfinite().all():
        position = (~values.isfinite()).nonzero()[0]
        node, feature = (x.indices()[:, position[0]] if x.is_sparse else position).tolist()
        raise InputError(
            f"features must be finite, but feature {feature} of node {node} is {x[node, feature]}"
        )
    return x


def densify_features(x: Tensor, purpose: str, num_copies: int = 1) -> Tensor:
    """Return `x` as a dense tensor, after checking that `num_copies` of it fit in memory for `purpose`."""
    if x.is_sparse and x.is_cpu:
        require_memory(
            num_copies * x.numel() * x.element_size(),
            f"Converting {len(x):,} x {x.shape[1]:,} sparse features to dense for {purpose}",
            "Reduce the number of features, or use settings that keep them sparse.",
        )
    return x.to_dense()


def count_nonzero(x: Tensor) -> int:
    """Return the number of non-zero entries of `x`."""
    return int((x.values() if x.is_sparse else x).count_nonzero())


def compute_row_norms(x: Tensor, order: int = 2) -> Tensor:
    """Return the L1 or L2 norm of each row of `x`, as `[nodes]`."""
    if not x.is_sparse:
        return torch.linalg.vector_norm(x, order, dim=1)
    sums = x.values().new_zeros(len(x)).index_add_(0, x.indices()[0], x.values().abs() ** order)
    return sums ** (1 / order)


def compute_feature_moments(x: Tensor) -> Tensor:
    """Return `[2, features]`: each feature's mean, and its standard deviation or 1 if it is constant."""
    std, mean = torch.std_mean(densify_features(x, "normalize"), dim=0, correction=0)
    return torch.stack([mean, std.where(std > 0, 1)])


def normalize_features(x: Tensor, kind: Normalization | None, moments: Tensor | None) -> Tensor:
    """Apply the `normalize` option of `GraphData`. "standard" and "centered" need `moments`."""
    if kind is None:
        return x
    if kind == "row" and x.is_sparse:
        x = x.clone()
        x.values().div_(compute_row_norms(x, 1).clamp(min=1e-12)[x.indices()[0]])
        return x
    if kind == "row":
        return torch.nn.functional.normalize(x, p=1, dim=1)
    assert moments is not None
    x = densify_features(x, f"normalize={kind}", num_copies=3)
    mean, std = moments.to(x)
    require(len(mean) == x.shape[1], f"the checkpoint has {len(mean)} features and the data {x.shape[1]}")
    return (x - mean) / std if kind == "standard" else torch.nn.functional.normalize(x - mean, dim=1)


def compute_data_digest(*parts: Any) -> str:
    """Return `compute_digest(*parts)`, hashing a sparse tensor as its dense form, in blocks of rows."""
    hasher = hashlib.sha256()
    for part in parts:
        if not isinstance(part, Tensor):
            hasher.update(f"{part!r};".encode())
            continue
        hasher.update(f"{str(part.dtype).removeprefix('torch.')}{tuple(part.shape)}".encode())
        if not part.is_sparse:
            hasher.update(part.contiguous().numpy().data)
            continue
        matrix, block_row_count = convert_to_scipy(part), max(1, HASH_BLOCK_ENTRIES // part.shape[1])
        for start in range(0, len(part), block_row_count):
            hasher.update(matrix[start : start + block_row_count].toarray().data)
    return hasher.hexdigest()[:32]


def convert_to_scipy(x: Tensor) -> Any:
    """Return the non-zero entries of `x` as a SciPy CSR array."""
    x = x.to_sparse_coo().cpu()
    matrix = scipy.sparse.csr_array((x.values().numpy(), tuple(x.indices().numpy())), shape=x.shape)
    matrix.eliminate_zeros()
    return matrix
