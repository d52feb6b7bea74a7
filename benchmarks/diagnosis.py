"""Time `qufg inspect` and `qufg denoise` at two sizes, and compare the denoiser with Tikhonov smoothing.

python benchmarks/diagnosis.py [--parts commands quality] [--nodes 10000 100000] [--signals 20]
"""

import contextlib
import io
import logging
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse
import torch
from scipy.sparse.linalg import expm_multiply, splu
from sklearn.neighbors import kneighbors_graph
from timing import format_table, measure_median_seconds, run_benchmark, run_command
from torch_geometric.utils import from_scipy_sparse_matrix, grid

from qufg_lightning.datamodules import PlanetoidData
from qufg_lightning.spectral import Laplacian, denoise

TIKHONOV_WEIGHTS = np.logspace(-2, 3, 51)


def benchmark_commands(arguments: Namespace) -> str:
    """Complete commands, excluding imports, on generated graphs with 5 edges and 32 features per node."""
    logging.disable(logging.WARNING)
    rows = []
    with tempfile.TemporaryDirectory() as directory, contextlib.redirect_stdout(io.StringIO()):
        for command, output_name in (("inspect", "page"), ("denoise", "x.csv")):
            options = [command, "--data=GeneratedData", f"--output={Path(directory, output_name)}"]
            run_command(*options, "--data.size=1000")
            workloads = {
                str(size): partial(run_command, *options, f"--data.size={size}") for size in arguments.nodes
            }
            seconds = list(
                measure_median_seconds(workloads, 3, warmup_calls=0, clock=arguments.clock).values()
            )
            rows.append([f"`qufg {command}`", *seconds, seconds[-1] / seconds[0]])
    return format_table(
        ["Command", *(f"{size:,} nodes, s" for size in arguments.nodes), "Growth factor"], rows
    )


def generate_laplacians() -> Iterator[tuple[str, Laplacian]]:
    yield "Cora", Laplacian(PlanetoidData("Cora").data.edge_index, 2708)
    edges = grid(50, 50)[0]
    yield "Grid", Laplacian(edges[:, np.isin((edges[0] - edges[1]).abs(), (1, 50))], 2500)
    points = np.random.default_rng(0).random((2500, 2))
    yield "kNN", Laplacian(from_scipy_sparse_matrix(kneighbors_graph(points, 10))[0], 2500)


def benchmark_quality(arguments: Namespace) -> str:
    """Gain in dB, mean ± standard deviation over signals. Tikhonov's weight is optimal for each signal."""
    rows = []
    for name, laplacian in generate_laplacians():
        matrix, generator = laplacian.to_scipy().tocsc(), np.random.default_rng(1)
        smooth_signals = expm_multiply(
            -10 * matrix, generator.standard_normal((matrix.shape[0], arguments.signals))
        )
        identity = scipy.sparse.eye_array(matrix.shape[0], format="csc")
        solvers = [splu(identity + weight * matrix).solve for weight in TIKHONOV_WEIGHTS]
        for signal_type, clean in (("smooth", smooth_signals), ("steps", np.sign(smooth_signals))):
            row = [name, signal_type]
            for snr_db in (0, 10):
                noise = generator.standard_normal(clean.shape) * np.sqrt(
                    (clean**2).mean(0) / 10 ** (snr_db / 10)
                )
                denoised = denoise(torch.from_numpy(clean + noise), laplacian).numpy()
                tikhonov_gains = np.max(
                    [compute_gain_db(noise, solve(clean + noise) - clean) for solve in solvers], axis=0
                )
                row += [
                    f"{gains.mean():.1f} ± {gains.std(ddof=1):.1f}"
                    for gains in (compute_gain_db(noise, denoised - clean), tikhonov_gains)
                ]
            distortion = denoise(torch.from_numpy(clean), laplacian).numpy() - clean
            rows.append([*row, f"{((distortion**2).sum(0) / (clean**2).sum(0)).max():.3%}"])
    header = [f"{snr_db} dB: {method}" for snr_db in (0, 10) for method in ("`denoise`", "Tikhonov")]
    return format_table(["Graph", "Signal", *header, "Maximum distortion of a clean signal"], rows)


def compute_gain_db(noise: np.ndarray, residual: np.ndarray) -> np.ndarray:
    return 10 * np.log10((noise**2).sum(0) / (residual**2).sum(0))


if __name__ == "__main__":
    parts = {"commands": benchmark_commands, "quality": benchmark_quality}
    run_benchmark(__doc__, parts, devices=["cpu"], nodes=[10_000, 100_000], signals=20)
