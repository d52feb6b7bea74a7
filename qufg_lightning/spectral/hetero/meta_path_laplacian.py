"""The matrix-free Laplacian of a meta-path graph."""

from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
import scipy.sparse.linalg
from torch import Tensor

from qufg_lightning.errors import require
from qufg_lightning.ops.reference import Addends
from qufg_lightning.ops.sparse import SparseMatrix
from qufg_lightning.spectral.adjacency import compute_inverse_sqrt
from qufg_lightning.spectral.hetero.chains import (
    Chain,
    apply_chain,
    is_palindromic,
    simplify_chain,
    symmetrize_chain,
)
from qufg_lightning.spectral.laplacian import LambdaMax, compute_largest_eigenvalue, resolve_lambda_max
from qufg_lightning.spectral.operator import GraphOperator
from qufg_lightning.utils.hashing import compute_digest


class MetaPathLaplacian(GraphOperator):
    """The `Laplacian` of `A = R_1 R_2 ... R_k`, applied as a chain of sparse products.

    Entry (i, j) of A counts the paths from i to j. Time and memory scale with the relations R, not with
    the number of connected node pairs. A path that differs from its reverse uses `(A + A^T) / 2`.

    Args:
        *paths: Each a list of non-negative SciPy sparse matrices R `[sources, destinations]`. The graphs of
            several paths are summed.
        normalized: Whether to use the normalised Laplacian.
        lambda_max: As in `Laplacian`, but "bound" is halved if `A = H H^T`.
        self_loops: Add a self-loop of weight 1 to each node without one; to every node if the path is
            neither a single relation nor `H H^T`.

    >>> import torch
    >>> subjects = scipy.sparse.csr_array(np.ones((4, 1)))
    >>> (MetaPathLaplacian([subjects, subjects.T]) @ torch.eye(4))[0].tolist()
    [0.75, -0.25, -0.25, -0.25]
    """

    def __init__(
        self,
        *paths: Chain,
        normalized: bool = True,
        lambda_max: LambdaMax = "bound",
        self_loops: bool = False,
    ) -> None:
        chains = _validate_paths(paths)
        self.num_nodes = chains[0][0].shape[0]
        is_gram = all(len(chain) % 2 == 0 and is_palindromic(chain) for chain in chains)
        terms = [term for chain in chains for term in symmetrize_chain(chain)]
        degree = _apply_terms(terms, np.ones(self.num_nodes))
        if self_loops:
            loop_weights = sum(term[0].diagonal() for term in terms if len(term) == 1)
            needs_loop = (degree if is_gram else loop_weights * (degree > 0)) == 0
            terms.append([_build_diagonal(needs_loop)])
            degree = degree + needs_loop
        self.null_vector = np.sqrt(degree) if normalized else np.sign(degree)
        if normalized:
            scale = _build_diagonal(compute_inverse_sqrt(degree))
            terms, degree = [[scale, *term, scale] for term in terms], np.ones(self.num_nodes)

        bound = (1 if is_gram else 2) * float(degree.max()) or 1.0
        estimator = partial(_estimate_lambda_max, degree, terms, bound)
        self.lambda_max = resolve_lambda_max(lambda_max, bound, estimator)

        slope = 2 / self.lambda_max
        terms = [simplify_chain([-slope * term[0], *term[1:]]) for term in terms]
        single_factors = (term[0] for term in terms if len(term) == 1)
        self._explicit_part = SparseMatrix(sum(single_factors, start=_build_diagonal(slope * degree - 1)))
        self._chains = [[SparseMatrix(factor) for factor in term] for term in terms if len(term) > 1]

    def apply_shifted(
        self, x: Tensor, alpha: float = 1.0, addends: Addends = (), out: Tensor | None = None
    ) -> Tensor:
        out = self._explicit_part.multiply(x, alpha, addends, out)
        for first, *inner_factors in self._chains:
            signal = x
            for factor in reversed(inner_factors):
                signal = factor.multiply(signal)
            first.multiply(signal, alpha, [(1.0, out)], out)
        return out

    def compute_fingerprint(self) -> str:
        matrices = [self._explicit_part.scipy, *(factor.scipy for chain in self._chains for factor in chain)]
        parts = (part for matrix in matrices for part in (matrix.indptr, matrix.indices, matrix.data))
        return compute_digest(*parts, [len(chain) for chain in self._chains], self.lambda_max)


def _validate_paths(paths: tuple[Chain, ...]) -> list[Chain]:
    require(paths and all(map(len, paths)), "a meta-path requires at least one relation")
    chains: list[Chain] = [[scipy.sparse.csr_array(step, dtype=float) for step in path] for path in paths]
    num_nodes = chains[0][0].shape[0]
    for chain in chains:
        shapes = [relation.shape for relation in chain]
        require(
            [*(rows for rows, _ in shapes), num_nodes] == [num_nodes, *(columns for _, columns in shapes)],
            f"the relations must have a {num_nodes} x {num_nodes} product, got shapes {shapes}",
        )
        is_valid = all((np.isfinite(relation.data) & (relation.data >= 0)).all() for relation in chain)
        require(is_valid, "the weights of a relation must be finite and not negative")
    return chains


def _build_diagonal(values: np.ndarray) -> Any:
    return scipy.sparse.diags_array(values.astype(np.float64), format="csr")


def _apply_terms(terms: list[Chain], x: np.ndarray) -> np.ndarray:
    return np.sum([apply_chain(term, x) for term in terms], axis=0)


def _estimate_lambda_max(diagonal: np.ndarray, terms: list[Chain], bound: float) -> float:
    """Estimate the largest eigenvalue from `L + bound * I`, since Lanczos fails on a zero operator."""
    if len(diagonal) == 1:
        return bound
    offset_operator = scipy.sparse.linalg.LinearOperator(
        (len(diagonal),) * 2, lambda x: (diagonal + bound) * x - _apply_terms(terms, x), dtype=np.float64
    )
    eigenvalue = compute_largest_eigenvalue(offset_operator) - bound
    return eigenvalue if eigenvalue > 1e-9 * bound else bound
