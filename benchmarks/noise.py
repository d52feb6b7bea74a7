"""Time each noise at two sizes and against its equivalent in PyG, and the eigensolver against SciPy's.

python benchmarks/noise.py [--parts noises eigenvectors] [--nodes 100000] [--counts 100 500]
"""

import os
import tempfile
from argparse import Namespace
from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.sparse.linalg
from timing import format_table, measure_median_seconds, run_benchmark
from torch_geometric.data import Data
from torch_geometric.utils import add_random_edge, dropout_edge, mask_feature

from qufg_lightning import noise
from qufg_lightning.datamodules import PlanetoidData, generate_graph
from qufg_lightning.spectral.partial_basis import partial_basis

NOISES = {
    "BinaryFlip(0.25)": noise.BinaryFlip(0.25),
    "Gaussian(1)": noise.Gaussian(1),
    "HighFrequency(10, 1), basis cached": noise.HighFrequency(10, 1),
    "PoisonedNodes(0.25)": noise.PoisonedNodes(0.25),
    "MissingFeatures(0.25)": noise.MissingFeatures(0.25),
    "RemoveEdges(0.25)": noise.RemoveEdges(0.25),
    "AddEdges(0.25)": noise.AddEdges(0.25),
    "WrongLabels(0.25)": noise.WrongLabels(0.25),
}
# These sample each entry or edge independently, so their counts are not exact.
PYG_EQUIVALENTS: dict[str, Callable[[Data], object]] = {
    "MissingFeatures(0.25)": lambda data: mask_feature(data.x, 0.25, "all"),
    "RemoveEdges(0.25)": lambda data: dropout_edge(data.edge_index, 0.25, force_undirected=True),
    "AddEdges(0.25)": lambda data: add_random_edge(data.edge_index, 0.25, True, data.num_nodes),
}


def benchmark_noises(arguments: Namespace) -> str:
    """Graphs of `--nodes` nodes and of a tenth of that, with 128 features and 5 edges per node."""
    sizes, rows = (arguments.nodes // 10, arguments.nodes), []
    graphs = [generate_graph(size, num_features=128) for size in sizes]
    for data in graphs:
        data.x = (data.x > 1).float()
    for name, apply_noise in NOISES.items():
        workloads = {str(data.num_nodes): partial(apply_noise, data) for data in graphs}
        if name in PYG_EQUIVALENTS:
            workloads["pyg"] = partial(PYG_EQUIVALENTS[name], graphs[1])
        small_seconds, large_seconds, *pyg_seconds = measure_median_seconds(
            workloads, 5, clock=arguments.clock
        ).values()
        rows.append(
            [
                name,
                1e3 * small_seconds,
                1e3 * large_seconds,
                large_seconds / small_seconds,
                1e3 * pyg_seconds[0] if pyg_seconds else "",
            ]
        )
    header = [
        "Noise",
        *(f"{size:,} nodes, ms" for size in sizes),
        "Growth factor",
        "PyG on the larger graph, ms",
    ]
    return format_table(header, rows)


def benchmark_eigenvectors(arguments: Namespace) -> str:
    """The `--counts` highest eigenpairs, computed and then read from the cache."""
    rows, clock = [], arguments.clock
    for name in ("Cora", "PubMed"):
        for count in arguments.counts:
            laplacian = PlanetoidData(name).train_graph.laplacian
            initial_vector = np.random.default_rng(0).standard_normal(laplacian.num_nodes)
            timestamps = [clock()]
            eigenvalues = partial_basis(laplacian, count, "highest").eigenvalues.numpy()
            timestamps.append(clock())
            partial_basis(laplacian, count, "highest")
            timestamps.append(clock())
            scipy_eigenvalues = scipy.sparse.linalg.eigsh(
                laplacian.to_scipy(), count, which="LA", v0=initial_vector, tol=1e-9
            )[0]
            timestamps.append(clock())
            multiplicities = [int((values > 2 - 1e-8).sum()) for values in (eigenvalues, scipy_eigenvalues)]
            rows.append([name, count, *np.diff(timestamps).tolist(), *multiplicities])
    header = ["Graph", "Highest eigenvectors", "Computed, s", "Cached, s", "SciPy's eigsh, s"]
    return format_table([*header, "Multiplicity of the eigenvalue 2", "Multiplicity in eigsh"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["QUFG_CACHE"]:
        parts = {"noises": benchmark_noises, "eigenvectors": benchmark_eigenvectors}
        run_benchmark(__doc__, parts, devices=["cpu"], nodes=100_000, counts=[100])
