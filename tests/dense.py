"""Edge-case graphs, and dense float64 references that share no code with the package."""

import math
from typing import NamedTuple

import numpy as np
import pytest
import scipy.integrate
import torch
from numpy.polynomial.chebyshev import chebval
from torch import Tensor

from qufg_lightning.spectral import Entropy, Haar, Linear, Quadratic, Sigmoid

BANKS = [Entropy(), Entropy(1.0), Sigmoid(), Haar(), Linear(), Quadratic()]
LEVEL_ORDERS = ["qufg", "ufg", "zoom"]


class Edges(NamedTuple):
    """The first arguments of `Laplacian`."""

    edge_index: Tensor
    num_nodes: int
    edge_weight: Tensor | None = None


def make_random_edges(seed, num_nodes=20, num_edges=40, weighted=False):
    """Sample a directed graph that is likely to have duplicate edges, self-loops and isolated nodes."""
    generator = torch.Generator().manual_seed(seed)
    edge_index = torch.randint(num_nodes, (2, num_edges), generator=generator)
    weight = 3 * torch.rand(num_edges, generator=generator, dtype=torch.float64)
    return Edges(edge_index, num_nodes, weight if weighted else None)


def _make_edges(pairs, num_nodes, weights=None):
    edge_index = torch.tensor(pairs, dtype=torch.long).view(-1, 2).T
    return Edges(edge_index, num_nodes, weights and torch.tensor(weights, dtype=torch.float64))


GRAPHS = {
    "one node": _make_edges([], 1),
    "one loop": _make_edges([(0, 0)], 1),
    "no edges": _make_edges([], 4),
    "last node isolated": _make_edges([(1, 2), (2, 3)], 5),
    "components": _make_edges([(0, 1), (1, 2), (2, 0), (3, 4), (5, 6), (6, 7)], 8),
    "even cycle": _make_edges([(i, (i + 1) % 8) for i in range(8)], 8),
    "star": _make_edges([(0, i) for i in range(1, 9)], 9),  # seven eigenvalues at Entropy's discontinuity
    "repeated edges": _make_edges([(0, 1), (0, 1), (1, 0), (1, 2)], 3),
    "repeated weights": _make_edges([(0, 1), (0, 1), (1, 0), (1, 2), (2, 3)], 4, [1.0, 2.0, 0.5, 4.0, 0.0]),
    "self-loops": _make_edges([(0, 0), (0, 1), (1, 2), (2, 2), (3, 3)], 4),
    **{f"random {seed}": make_random_edges(seed, 12 + 5 * seed, weighted=seed % 2) for seed in range(4)},
}
parametrize_graphs = pytest.mark.parametrize("edges", GRAPHS.values(), ids=GRAPHS)
parametrize_banks = pytest.mark.parametrize("bank", BANKS, ids=repr)


def make_signal(*shape):
    return torch.randn(shape, dtype=torch.float64)


def assert_equal(actual, expected, tolerance=1e-10):
    torch.testing.assert_close(actual, expected, rtol=0, atol=tolerance)


def build_dense_laplacian(edges, normalized=True, self_loops=False):
    adjacency = torch.zeros(edges.num_nodes, edges.num_nodes, dtype=torch.float64)
    for edge, (source, target) in enumerate(edges.edge_index.T.tolist()):
        weight = 1 if edges.edge_weight is None else adjacency[source, target] + edges.edge_weight[edge]
        adjacency[source, target] = weight
    adjacency = adjacency.maximum(adjacency.T)
    if self_loops:
        adjacency += (adjacency.diag() == 0).diag()
    degree = adjacency.sum(1)
    if not normalized:
        return degree.diag() - adjacency
    scale = degree.rsqrt().nan_to_num(posinf=0)
    return torch.eye(edges.num_nodes) - scale[:, None] * adjacency * scale


def truncate_bank(bank, degree):
    """Compute the bank's truncated Chebyshev series on [0, pi] with SciPy's adaptive quadrature."""
    orders = np.arange(degree + 1)

    def evaluate_integrand(angle):
        frequency = torch.tensor([math.pi / 2 * (math.cos(angle) + 1)], dtype=torch.float64)
        return np.outer(np.cos(orders * angle), bank(frequency).detach().numpy())

    integrals = scipy.integrate.quad_vec(evaluate_integrand, 0, math.pi, epsrel=1e-13, points=[math.pi / 2])[
        0
    ]
    series = integrals * np.where(orders, 2, 1)[:, None] / math.pi
    return lambda frequency: torch.from_numpy(chebval(2 * frequency.numpy() / math.pi - 1, series))


def build_band_matrices(edges, functions, scales):
    """Build equations 5 to 7 as `[bands, nodes, nodes]`; level l scales the frequency by `scales[l]`."""
    values, vectors = torch.linalg.eigh(build_dense_laplacian(edges))
    frequency = values.round(decimals=13) * (math.pi / 2)
    levels = [functions((frequency * scale).clamp(0, math.pi)) for scale in scales]
    bands = [math.prod(level[0] for level in levels)]
    for depth, level in enumerate(levels):
        bands += [
            math.prod(previous_level[0] for previous_level in levels[:depth]) * detail for detail in level[1:]
        ]
    return torch.stack([vectors * band @ vectors.T for band in bands])
