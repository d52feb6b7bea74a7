"""A seeded generator of labelled graphs."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch_geometric.data import Data

from qufg_lightning.errors import require, validate_count, validate_fraction, validate_non_negative
from qufg_lightning.utils.memory import require_memory

MAX_SKEW = 0.8
MAX_NODES, MAX_EDGES, MAX_FEATURES, MAX_CLASSES = 10**9, 10**11, 10**6, 10**4
# The number of edges sampled at a time, which bounds the size of temporary arrays.
CHUNK_SIZE = 2**20
BYTES_PER_EDGE = 56


def generate_graph(
    num_nodes: int = 10_000,
    num_edges: int | None = None,
    num_features: int = 32,
    num_classes: int = 8,
    homophily: float = 0.8,
    skew: float = 0.5,
    signal: float = 1.5,
    seed: int = 0,
) -> Data:
    """Sample a degree-corrected stochastic block model whose communities are the classes.

    Args:
        num_nodes: The number of nodes, at most 10^9.
        num_edges: The number of undirected edges, at most 10^11; by default 5 per node.
        num_features: The number of features, at most 10^6: a class centroid plus standard normal noise.
        num_classes: The number of classes, at most 10,000.
        homophily: The fraction of edges within a class.
        skew: The expected degree of the r-th node of a class is proportional to `r ** -skew`; 0 to 0.8.
        signal: The norm of the class centroids.
        seed: The random seed.

    Returns:
        A graph whose `edge_index` is sorted and symmetric, without self-loops or duplicates.

    >>> generate_graph(100, 300, num_features=4)
    Data(x=[100, 4], edge_index=[2, 600], y=[100])
    """
    num_edges = 5 * num_nodes if num_edges is None else num_edges
    validate_count("num_classes", num_classes, 2, MAX_CLASSES)
    validate_count("num_nodes", num_nodes, num_classes, MAX_NODES)
    validate_count("num_edges", num_edges, 0, MAX_EDGES)
    validate_count("num_features", num_features, 1, MAX_FEATURES)
    validate_count("graph seed", seed, 0)
    validate_fraction("homophily", homophily)
    require(0 <= skew <= MAX_SKEW, f"skew must be in [0, {MAX_SKEW}], got {skew}")
    validate_non_negative("signal", signal)
    require_memory(
        BYTES_PER_EDGE * num_edges + (8 * num_features + 24) * (num_nodes + num_classes),
        f"a graph of {num_nodes:,} nodes, {num_edges:,} edges and {num_features:,} features",
        "Reduce one of these sizes.",
    )
    rng = np.random.default_rng(seed)
    # Class c consists of permutation[c::num_classes], in descending order of expected degree.
    permutation = rng.permutation(num_nodes)
    y = np.empty(num_nodes, np.int64)
    y[permutation] = np.arange(num_nodes) % num_classes
    class_sizes = np.bincount(y)

    def sample_nodes(classes: np.ndarray) -> np.ndarray:
        rank = (rng.random(len(classes)) ** (1 / (1 - skew)) * class_sizes[classes]).astype(np.int64)
        return permutation[rank * num_classes + classes]

    def sample_pairs(intraclass: bool, count: int) -> np.ndarray:
        classes = rng.integers(num_classes, size=count)
        offsets = 0 if intraclass else rng.integers(1, num_classes, count)
        source, target = sample_nodes(classes), sample_nodes((classes + offsets) % num_classes)
        return (np.minimum(source, target) * num_nodes + np.maximum(source, target))[source != target]

    intraclass_edge_count = round(homophily * num_edges)
    intraclass_pair_count = int((class_sizes * (class_sizes - 1) // 2).sum())
    interclass_pair_count = num_nodes * (num_nodes - 1) // 2 - intraclass_pair_count
    require(
        2 * intraclass_edge_count <= intraclass_pair_count
        and 2 * (num_edges - intraclass_edge_count) <= interclass_pair_count,
        f"{num_edges:,} edges are too many for {num_nodes:,} nodes at homophily {homophily}: at most half "
        "of the intraclass pairs and half of the interclass pairs can be connected",
    )
    edge_index = _build_edge_index(
        num_nodes,
        _sample_unique_values(partial(sample_pairs, True), intraclass_edge_count),
        _sample_unique_values(partial(sample_pairs, False), num_edges - intraclass_edge_count),
    )
    centroids = rng.standard_normal((num_classes, num_features), np.float32)
    centroids *= signal / np.linalg.norm(centroids, axis=1, keepdims=True)
    x = rng.standard_normal((num_nodes, num_features), np.float32)
    x += centroids[y]
    return Data(torch.from_numpy(x), torch.from_numpy(edge_index), y=torch.from_numpy(y))


def _sample_unique_values(sample_values: Callable[[int], np.ndarray], count: int) -> np.ndarray:
    """Sample until there are `count` unique values, and return them sorted."""
    values = np.empty(0, np.int64)
    while missing_count := count - len(values):
        chunk_sizes = (min(CHUNK_SIZE, remaining) for remaining in range(missing_count, 0, -CHUNK_SIZE))
        samples = np.concatenate([sample_values(size) for size in chunk_sizes])
        samples.sort()
        values = np.concatenate([values, samples])
        values.sort(kind="stable")  # merges the two sorted runs in linear time
        values = np.concatenate([values[:1], values[1:][values[1:] != values[:-1]]])
    return values


def _build_edge_index(num_nodes: int, *pairs: np.ndarray) -> np.ndarray:
    """Return a sorted, symmetric `edge_index` from pairs encoded as `source * num_nodes + target`."""
    edges = np.empty((2, 2 * sum(map(len, pairs))), np.int64)
    (forward, backward), (source, target) = np.split(edges[0], 2), np.split(edges[1], 2)
    np.divmod(np.concatenate(pairs, out=forward), num_nodes, out=(source, target))
    np.multiply(target, num_nodes, out=backward)
    backward += source
    edges[0].sort()
    np.divmod(edges[0], num_nodes, out=(edges[0], edges[1]))
    return edges
