"""Time the framelet transform against PyGSP's, and the construction of its operator."""

import math
from argparse import Namespace
from functools import cache, partial

import numpy as np
import pygsp
import torch
from timing import format_table, measure_median_seconds, run_benchmark
from torch_geometric.data import Data
from torch_geometric.utils import get_laplacian, to_scipy_sparse_matrix, to_torch_csr_tensor

from qufg_lightning.datamodules import generate_graph
from qufg_lightning.spectral import ChebyshevFramelet, ExactFramelet, Laplacian, Linear


@cache
def make_graph(num_nodes: int) -> Data:
    return generate_graph(num_nodes, 7 * num_nodes, num_features=16, skew=0.6)


def make_pygsp_graph(data: Data) -> pygsp.graphs.Graph:
    weights = to_scipy_sparse_matrix(data.edge_index, num_nodes=data.num_nodes).astype(np.float64)
    graph = pygsp.graphs.Graph(weights, lap_type="normalized")
    graph.estimate_lmax("bounds")
    return graph


def measure_transform(num_nodes: int, arguments: Namespace) -> list[object]:
    data = make_graph(num_nodes)
    framelet, exact_framelet = ChebyshevFramelet(Linear(), degree=8), ExactFramelet(Linear())
    laplacian = Laplacian(data.edge_index, num_nodes)
    x_float32, x_float64 = data.x.to(arguments.device), data.x.double().to(arguments.device)

    def compute_response(band: int, eigenvalues: np.ndarray) -> np.ndarray:
        return exact_framelet.compute_responses(torch.from_numpy(eigenvalues) * math.pi / 2)[band].numpy()

    kernels = [partial(compute_response, band) for band in range(exact_framelet.num_bands)]
    bank, signal = pygsp.filters.Filter(make_pygsp_graph(data), kernels), data.x.double().numpy()
    results = {}

    def run_framelet(x: torch.Tensor) -> None:
        results[x.dtype] = framelet.reconstruct(framelet.decompose(x, laplacian), laplacian)

    def run_pygsp() -> None:
        results["pygsp"] = torch.from_numpy(bank.synthesize(bank.analyze(signal, order=16), order=16))

    workloads = {"float32": lambda: run_framelet(x_float32), "float64": lambda: run_framelet(x_float64)}
    float32_seconds, float64_seconds = measure_median_seconds(workloads, 5, clock=arguments.clock).values()
    pygsp_seconds = measure_median_seconds(
        {"pygsp": run_pygsp}, 1 if num_nodes > 50_000 else 3, 1, 0, arguments.clock
    )["pygsp"]
    for result in results.values():
        torch.testing.assert_close(result.cpu().float(), data.x, rtol=0, atol=1e-3)
    milliseconds = 1e3 * float32_seconds, 1e3 * float64_seconds, 1e3 * pygsp_seconds
    return [f"{num_nodes:,}", *milliseconds, pygsp_seconds / float32_seconds, pygsp_seconds / float64_seconds]


def benchmark_transform(arguments: Namespace) -> str:
    """Decompose and reconstruct: 5 bands, total degree 16, 16 channels. PyGSP runs on the CPU in float64."""
    header = ["Nodes", "float32, ms", "float64, ms", "PyGSP, ms", "Speedup, float32", "Speedup, float64"]
    return format_table(header, [measure_transform(num_nodes, arguments) for num_nodes in arguments.sizes])


def measure_operator(num_nodes: int, arguments: Namespace) -> list[object]:
    data = make_graph(num_nodes)
    edges, x = data.edge_index.to(arguments.device), data.x[:, :1].to(arguments.device)
    workloads = {
        "qufg": lambda: Laplacian(edges, num_nodes) @ x,
        "pyg": lambda: (
            to_torch_csr_tensor(*get_laplacian(edges, None, "sym", num_nodes=num_nodes), num_nodes) @ x
        ),
        "pygsp": lambda: make_pygsp_graph(data).L @ data.x[:, :1].numpy(),
    }
    laplacian_ms, *reference_ms = (
        1e3 * value for value in measure_median_seconds(workloads, 3, clock=arguments.clock).values()
    )
    return [
        f"{num_nodes:,}",
        laplacian_ms,
        1e6 * laplacian_ms / data.num_edges,
        *reference_ms,
        min(reference_ms) / laplacian_ms,
    ]


def benchmark_operator(arguments: Namespace) -> str:
    """From an edge list to the first product with the normalised Laplacian. Only `Laplacian` symmetrises."""
    header = ["Nodes", "Laplacian, ms", "ns per entry", "PyG to CSR, ms", "PyGSP, ms", "Speedup"]
    return format_table(header, [measure_operator(num_nodes, arguments) for num_nodes in arguments.sizes])


if __name__ == "__main__":
    pygsp.utils.build_logger("pygsp.graphs.graph").disabled = True
    run_benchmark(
        __doc__,
        {"transform": benchmark_transform, "operator": benchmark_operator},
        sizes=[3_000, 17_000, 170_000],
    )
