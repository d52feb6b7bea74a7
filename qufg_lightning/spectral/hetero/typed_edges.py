"""The relations of a typed graph, with the meta-paths selected over them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from qufg_lightning.errors import require
from qufg_lightning.spectral.hetero.chains import Chain, balance_chains, materialize_chain
from qufg_lightning.spectral.hetero.meta_path_laplacian import MetaPathLaplacian
from qufg_lightning.spectral.hetero.meta_paths import (
    MetaPath,
    derive_meta_paths,
    format_meta_path,
    parse_meta_path,
)
from qufg_lightning.spectral.hetero.relations import Relations
from qufg_lightning.spectral.laplacian import LambdaMax
from qufg_lightning.utils.hashing import compute_digest


@dataclass(frozen=True, eq=False, repr=False)
class TypedEdges:
    """The equivalent of `edge_index` for a typed graph.

    Args:
        relations: All edges.
        target: The node type to classify.
        paths: The meta-paths that start and end at `target`, by name.
        binary: Connect two nodes with weight 1 if any path does, as HAN does. This materialises the graphs.
    """

    relations: Relations
    target: str
    paths: dict[str, MetaPath]
    binary: bool = False

    @classmethod
    def from_relations(
        cls, relations: Relations, target: str, meta_paths: Sequence[str] | None = None, binary: bool = False
    ) -> Self:
        """Parse `meta_paths`, or derive them from the schema if it is None."""
        if meta_paths is None:
            paths = derive_meta_paths(relations, target)
        else:
            require(
                meta_paths and not isinstance(meta_paths, str),
                f"meta_paths must be a non-empty list, or null to derive them; got {meta_paths!r}",
            )
            paths = [parse_meta_path(text, relations, target) for text in meta_paths]
        paths_by_name = {format_meta_path(path, relations): path for path in paths}
        require(len(paths_by_name) == len(paths), f"a meta-path is duplicated in {meta_paths}")
        return cls(relations, target, paths_by_name, binary)

    def get_chain(self, name: str) -> Chain:
        return [self.relations.matrices[step] for step in self.paths[name]]

    def build_laplacian(
        self,
        names: Sequence[str] | None = None,
        normalized: bool = True,
        lambda_max: LambdaMax = "bound",
        self_loops: bool = False,
    ) -> MetaPathLaplacian:
        """Build the Laplacian of `build_adjacency(names)`, which is materialised only if `binary` is set."""
        names = names or list(self.paths)
        chains = [[self.build_adjacency(names)]] if self.binary else self._get_balanced_chains(names)
        return MetaPathLaplacian(*chains, normalized=normalized, lambda_max=lambda_max, self_loops=self_loops)

    def build_adjacency(self, names: Sequence[str] | None = None) -> Any:
        """Materialise the symmetric graph of the meta-paths `names` (default: all), after a memory check.

        Each contributes the same total weight, so that the one with the most instances does not dominate.
        """
        names = names or list(self.paths)
        first, *others = map(materialize_chain, self._get_balanced_chains(names), names)
        counts = sum(others, start=first)
        counts = (counts + counts.T) / 2
        return (counts > 0).astype(np.float64) if self.binary else counts

    def _get_balanced_chains(self, names: Sequence[str]) -> list[Chain]:
        return balance_chains([self.get_chain(name) for name in names])

    def compute_fingerprint(self) -> str:
        matrices = self.relations.matrices.values()
        parts = (part for matrix in matrices for part in (matrix.indptr, matrix.indices, matrix.data))
        return compute_digest(*parts, self.relations.sizes, list(self.paths), self.binary)
