from functools import reduce

import numpy as np
import pytest
import scipy.sparse
from scipy.sparse.csgraph import connected_components

from qufg_lightning.analysis.statistics import compute_graph_statistics


@pytest.mark.parametrize(
    "chain_type", ["edges", "symmetric length 2", "symmetric length 4", "asymmetric length 3"]
)
def test_statistics_match_materialized_graph(chain_type):
    rng = np.random.default_rng(0)
    edges, first, second, third = (
        (rng.random(shape) < density) * 1.0
        for shape, density in (((40, 40), 0.03), ((40, 30), 0.04), ((30, 8), 0.06), ((8, 40), 0.1))
    )
    chain = {
        "edges": [np.maximum(edges, edges.T)],
        "symmetric length 2": [first, first.T],
        "symmetric length 4": [first, second, second.T, first.T],
        "asymmetric length 3": [first, second, third],
    }[chain_type]
    y = rng.integers(-1, 3, 40)
    statistics = compute_graph_statistics([scipy.sparse.csr_array(2.5 * factor) for factor in chain], y)

    path_counts = reduce(np.matmul, chain)
    assert statistics.num_self_loops == np.count_nonzero(path_counts.diagonal())
    path_counts = (path_counts + path_counts.T) / 2 * (1 - np.eye(40))
    np.testing.assert_allclose(statistics.degrees, path_counts.sum(1))
    assert sorted(statistics.component_sizes) == sorted(np.bincount(connected_components(path_counts)[1]))
    labelled = path_counts * np.outer(y >= 0, y >= 0)
    assert statistics.homophily == pytest.approx(labelled[y[:, None] == y].sum() / labelled.sum())
    expected_chance_homophily = sum((labelled[y == label].sum() / labelled.sum()) ** 2 for label in range(3))
    assert statistics.chance_homophily == pytest.approx(expected_chance_homophily)
