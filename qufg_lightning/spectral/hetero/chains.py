"""Products of sparse SciPy matrices, represented as lists of factors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from qufg_lightning.utils.memory import require_memory

Chain = Sequence[Any]

# A materialised graph is also stored as an edge list, and copied during symmetrisation and normalisation.
BYTES_PER_MATERIALIZED_EDGE = 100


def are_transposes(first: Any, second: Any) -> bool:
    return first.shape == second.shape[::-1] and first.nnz == second.nnz and (first != second.T).nnz == 0


def is_palindromic(chain: Chain) -> bool:
    """Return whether `chain` equals its transpose, factor by factor."""
    return all(map(are_transposes, chain[: (len(chain) + 1) // 2], reversed(chain)))


def symmetrize_chain(chain: Chain) -> list[Chain]:
    """Return chains whose sum is the mean of the product and its transpose."""
    if is_palindromic(chain):
        return [chain]
    halved = [chain[0] / 2, *chain[1:]]
    return [halved, [factor.T.tocsr() for factor in reversed(halved)]]


def apply_chain(chain: Chain, x: np.ndarray) -> np.ndarray:
    for factor in reversed(chain):
        x = factor @ x
    return x


def balance_chains(chains: Sequence[Chain]) -> list[Chain]:
    """Scale each product so that its entry sum equals the smallest non-zero entry sum among `chains`."""
    totals = [apply_chain(chain, np.ones(chain[-1].shape[1])).sum() for chain in chains]
    min_total = min(filter(None, totals), default=0)
    # Scale all factors equally, so that a palindromic chain stays palindromic.
    return [
        [factor * (min_total / total) ** (1 / len(chain)) for factor in chain] if total > min_total else chain
        for chain, total in zip(chains, totals, strict=True)
    ]


def simplify_chain(chain: Chain) -> list[Any]:
    """Multiply adjacent factors wherever this reduces the cost of applying `chain`."""
    factors = list(chain)
    for index in range(len(factors) - 1):
        left, right = factors[index : index + 2]
        cost = left.nnz + right.nnz + left.shape[1]
        if _compute_nnz_bound(left, right) <= 2 * cost and (product := left @ right).nnz <= cost:
            return simplify_chain([*factors[:index], product, *factors[index + 2 :]])
    return factors


def materialize_chain(chain: Chain, name: str) -> Any:
    """Compute the product as one matrix; raise `InputError` first if it could exceed the available memory."""
    if len(chain) == 1:
        return chain[0]
    middle = len(chain) // 2
    left, right = materialize_chain(chain[:middle], name), materialize_chain(chain[middle:], name)
    max_edges = _compute_nnz_bound(left, right)
    require_memory(
        BYTES_PER_MATERIALIZED_EDGE * max_edges,
        f"building the graph of {name}, with up to {max_edges:,} edges,",
        "Use MetaPathQUFG with binary_paths: false, which does not build it.",
    )
    return left @ right


def to_edge_list(matrix: Any) -> tuple[Tensor, Tensor]:
    """Convert the stored entries to PyG's `edge_index` and `edge_weight`."""
    entries = matrix.tocoo()
    return torch.from_numpy(np.stack(entries.coords, dtype=np.int64)), torch.from_numpy(entries.data)


def _compute_nnz_bound(left: Any, right: Any) -> int:
    """Compute an upper bound on the number of stored entries of `left @ right`, in linear time."""
    path_counts = (left != 0) @ np.diff(right.indptr).astype(np.int64)
    return int(np.minimum(path_counts, right.shape[1]).sum())
