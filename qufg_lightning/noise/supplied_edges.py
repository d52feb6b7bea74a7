"""Replacement of the edges by an adjacency matrix from a file."""

from pathlib import Path
from typing import Any

import scipy.sparse
import torch
from torch import Tensor
from torch_geometric.data import Data

from qufg_lightning.errors import InputError, require
from qufg_lightning.noise.base import Noise
from qufg_lightning.noise.edges import replace_edges
from qufg_lightning.spectral.adjacency import build_directed_adjacency
from qufg_lightning.spectral.hetero.chains import to_edge_list
from qufg_lightning.utils.files import verify_archive


class SuppliedEdges(Noise):
    """Replace the edges by those in a file, such as the output of an adversarial attack.

    Args:
        path: An adjacency matrix over the same nodes, written by `scipy.sparse.save_npz`. On a
            directed graph, an asymmetric matrix also replaces the directions: rows are sources.
        test_only: Replace the edges only for testing and prediction.
    """

    seed_key = "SuppliedEdges"

    def __init__(self, path: str, test_only: bool = False) -> None:
        super().__init__(test_only=test_only)
        self.path = path

    def corrupt(self, data: Data, generator: torch.Generator) -> Data:
        require("typed_edges" not in data, "SuppliedEdges cannot replace the relations of a typed graph")
        matrix = _read_adjacency(Path(self.path), data.num_nodes)
        symmetric = matrix.maximum(matrix.T)
        if "directed_edge_index" in data and (matrix != symmetric).nnz:
            data.directed_edge_index, data.directed_edge_weight = _convert_to_edges(matrix)
        return replace_edges(data, *_convert_to_edges(symmetric))


def read_edges(path: Path, num_nodes: int) -> tuple[Tensor, Tensor | None]:
    """Read a file of `scipy.sparse.save_npz` as symmetrised edges and weights (None if all are 1)."""
    matrix = _read_adjacency(path, num_nodes)
    return _convert_to_edges(matrix.maximum(matrix.T))


def _read_adjacency(path: Path, num_nodes: int) -> Any:
    """Read a file of `scipy.sparse.save_npz` as a validated CSR array without stored zeros."""
    try:
        verify_archive(path)
        matrix = scipy.sparse.load_npz(path)
        if hasattr(matrix, "indptr"):
            matrix.check_format()  # SciPy's conversions do not check index bounds
    except Exception as error:  # the exception type depends on the content of the file
        raise InputError(f"{path} cannot be read as a matrix from scipy.sparse.save_npz: {error}") from error
    require(
        matrix.shape == (num_nodes, num_nodes),
        f"{path} contains a matrix of shape {list(matrix.shape)}, but the graph has {num_nodes} nodes",
    )
    edge_index, weight = to_edge_list(matrix.tocoo().astype("float64"))
    matrix = build_directed_adjacency(edge_index, num_nodes, weight)
    matrix.eliminate_zeros()
    return matrix


def _convert_to_edges(matrix: Any) -> tuple[Tensor, Tensor | None]:
    """Return the edges and their weights, or None if all are 1."""
    edge_index, weight = to_edge_list(matrix)
    return edge_index, None if (weight == 1).all() else weight.float()
