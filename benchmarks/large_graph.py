"""Time preprocessing, training and prediction on a generated graph of up to the size of ogbn-products.

python benchmarks/large_graph.py [--full] [--cpu-time] [--device cuda]

The default sizes are 1/100 and 1/10. `--full` runs 1/10 and the full size: 2.4 million nodes,
60 million edges and 100 features, which take up to 12 GB of memory and 6 GB of temporary files.
"""

import contextlib
import io
import json
import os
import tempfile
from argparse import Namespace
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
from timing import (
    Clock,
    format_table,
    measure_median_seconds,
    measure_peak_megabytes,
    run_benchmark,
    run_command,
)
from torch_geometric.transforms import SIGN

from qufg_lightning.data import Graph
from qufg_lightning.datamodules import generate_graph
from qufg_lightning.experiments import Run
from qufg_lightning.networks import PrecomputedQUFG

NODE_COUNT, EDGE_COUNT, FEATURE_COUNT, CLASS_COUNT = 2_400_000, 60_000_000, 100, 47


class StageTimer(pl.Callback):
    """Records the seconds of consecutive stages."""

    def __init__(self, clock: Clock) -> None:
        self.clock, self.stage_start_time = clock, clock()
        self.seconds: dict[str, float] = {}

    def end_stage(self, name: str) -> None:
        now = self.clock()
        self.seconds[name], self.stage_start_time = now - self.stage_start_time, now

    def on_train_end(self, trainer: pl.Trainer, pl_module: Any) -> None:
        self.end_stage("Train 3 epochs, s")


def measure_fit(divisor: int, directory: Path, device: str, clock: Clock) -> None:
    timer = StageTimer(clock)
    run = Run(
        [
            *("--config", "generated/precomputed", "--trainer.max_epochs", "3"),
            *("--data.size", str(NODE_COUNT // divisor), "--data.edges", str(EDGE_COUNT // divisor)),
            *(
                "--data.features",
                str(FEATURE_COUNT),
                "--data.classes",
                str(CLASS_COUNT),
                "--data.signal",
                "0.5",
            ),
            *("--trainer.default_root_dir", str(directory), "--trainer.accelerator", device),
            *("--trainer.enable_progress_bar", "false"),
        ]
    )
    graph = run.data.train_graph
    timer.end_stage("Generate, validate and split, s")
    run.model.network.get_band_cache(graph)
    timer.end_stage("Compute the bands, s")
    result = run.fit([timer], figures=False)
    timer.end_stage("Score, s")
    measurements = {**timer.seconds, "Test accuracy, %": 100 * result.metrics["test/accuracy"]}
    (directory / "fit.json").write_text(json.dumps(measurements))


def measure_prediction(directory: Path, device: str, clock: Clock) -> None:
    start_time, (checkpoint,) = clock(), directory.rglob("best.ckpt")
    options = ["--output", str(directory / "predictions.csv"), "--trainer.accelerator", device]
    with contextlib.redirect_stdout(io.StringIO()):
        run_command("predict", "--ckpt_path", str(checkpoint), *options)
    (directory / "predict.json").write_text(json.dumps(clock() - start_time))


def measure_size(divisor: int, device: str, clock: Clock) -> dict[str, Any]:
    """Fit and predict, each in a separate process."""
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        os.environ["QUFG_CACHE"] = str(directory / "cache")
        fit_megabytes = measure_peak_megabytes(measure_fit, divisor, directory, device, clock)
        predict_megabytes = measure_peak_megabytes(measure_prediction, directory, device, clock)
        return {
            "Nodes": float(NODE_COUNT // divisor),
            "Edges": float(EDGE_COUNT // divisor),
            **json.loads((directory / "fit.json").read_text()),
            "Reload and predict to CSV, s": json.loads((directory / "predict.json").read_text()),
            "Peak memory of fit, MB": fit_megabytes,
            "Peak memory of predict, MB": predict_megabytes,
            "Cache, MB": sum(file.stat().st_size for file in directory.rglob("*.bin")) / 1e6,
        }


def benchmark_growth(arguments: Namespace) -> str:
    """PrecomputedQUFG at two graph sizes."""
    divisors = (10, 1) if arguments.full else (100, 10)
    small_results, large_results = (
        measure_size(divisor, arguments.device, arguments.clock) for divisor in divisors
    )
    rows = [
        [name, small_results[name], large_results[name], large_results[name] / small_results[name]]
        for name in small_results
    ]
    return format_table(["", *(f"1/{divisor} of the size" for divisor in divisors), "Growth factor"], rows)


def benchmark_sign(arguments: Namespace) -> str:
    """The bands, written to disk, and PyG's SIGN with the same number of sparse products, kept in memory."""
    data = generate_graph(NODE_COUNT // 50, EDGE_COUNT // 50, FEATURE_COUNT, CLASS_COUNT)
    network = PrecomputedQUFG(FEATURE_COUNT, CLASS_COUNT)
    product_count = network.framelet.degree * network.framelet.num_levels

    def compute_bands() -> None:
        with tempfile.TemporaryDirectory() as os.environ["QUFG_CACHE"]:
            network.get_band_cache(Graph(data.x, data.edge_index))

    workloads = {"bands": compute_bands, "sign": lambda: SIGN(product_count)(data)}
    bands_seconds, sign_seconds = measure_median_seconds(
        workloads, round_count=3, warmup_calls=0, clock=arguments.clock
    ).values()
    header = ["Nodes", "Bands into the cache, s", f"PyG's SIGN({product_count}), s", "SIGN / bands"]
    return format_table(
        header, [[float(data.num_nodes), bands_seconds, sign_seconds, sign_seconds / bands_seconds]]
    )


if __name__ == "__main__":
    run_benchmark(__doc__, {"growth": benchmark_growth, "sign": benchmark_sign}, full=False)
