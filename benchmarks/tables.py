"""Time table loading against `pandas.read_csv`, and `qufg predict`, each at two sizes a factor of 10 apart.

python benchmarks/tables.py [--parts loading predicting] [--edges 1000000] [--cpu-time]

A graph has ten edges per node. Its node table has a numeric, a categorical and a label column.
"""

import contextlib
import io
import logging
import os
import tempfile
from argparse import Namespace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import format_table, measure_median_seconds, run_benchmark, run_command

from qufg_lightning.datamodules import TableData
from qufg_lightning.experiments import Run

ID_FORMATS = {"Numbers": "{}", "Text": "user-{:07x}"}
NETWORK_OPTIONS = {
    "QUFG, whole graph": ["--model.network=QUFG", "--model.network.gains=band"],
    "PrecomputedQUFG, batches": ["--model.network=PrecomputedQUFG", "--data.batch_size=4096"],
}


def write_tables(directory: Path, num_edges: int, id_format: str) -> list[str]:
    generator, num_nodes = np.random.default_rng(0), num_edges // 10
    ids = np.array([id_format.format(number) for number in generator.permutation(num_nodes)], dtype=object)
    edges = dict(
        zip(("source", "target"), ids[generator.integers(num_nodes, size=(2, num_edges))], strict=True)
    )
    nodes = {
        "id": ids,
        "height": generator.normal(170, 10, num_nodes).round(1),
        "region": generator.choice(["north", "south", "east", "west"], num_nodes),
        "label": generator.choice(["red", "green", "blue"], num_nodes),
    }
    paths = [str(directory / f"{name}-{num_edges}.csv") for name in ("edges", "nodes")]
    for path, columns in zip(paths, (edges, nodes), strict=True):
        pd.DataFrame(columns).to_csv(path, index=False)
    return paths


def benchmark_loading(arguments: Namespace) -> str:
    """From the two CSV files to tensors (`load_graph`), and on to the merged, undirected graph (`data`)."""
    edge_count, rows = arguments.edges, []
    for name, id_format in ID_FORMATS.items():
        with tempfile.TemporaryDirectory() as directory:
            small_paths, large_paths = (
                write_tables(Path(directory), edges, id_format) for edges in (edge_count // 10, edge_count)
            )
            workloads = {
                "pandas": lambda paths=large_paths: [pd.read_csv(path) for path in paths],
                "pandas, text": lambda paths=large_paths: [pd.read_csv(path, dtype=str) for path in paths],
                "load_graph": lambda paths=large_paths: TableData(*paths).load_graph(),
                "data": lambda paths=large_paths: TableData(*paths).data,
                "small": lambda paths=small_paths: TableData(*paths).data,
            }
            timings = measure_median_seconds(workloads, 5, clock=arguments.clock)
        small_seconds = timings.pop("small")
        ratios = [timings[stage] / timings["pandas"] for stage in ("load_graph", "data")]
        rows.append([name, *timings.values(), *ratios, timings["data"] / small_seconds])
    header = [
        f"Ids, {edge_count:,} edges",
        "read_csv, s",
        "read_csv(dtype=str), s",
        "load_graph, s",
        "data, s",
    ]
    return format_table([*header, "load_graph / read_csv", "data / read_csv", "Growth factor"], rows)


def benchmark_prediction(arguments: Namespace) -> str:
    """`qufg predict` from the checkpoint and the tables to a CSV file, excluding imports."""
    edge_count, rows = arguments.edges, []
    trainer_options = [f"--trainer.accelerator={arguments.device}", "--trainer.enable_progress_bar=false"]
    with tempfile.TemporaryDirectory() as directory, contextlib.redirect_stdout(io.StringIO()):
        os.environ["QUFG_CACHE"] = directory
        tables = [
            write_tables(Path(directory), edges, ID_FORMATS["Text"])
            for edges in (edge_count // 10, edge_count)
        ]
        data_options = [[f"--data.edges={edges}", f"--data.nodes={nodes}"] for edges, nodes in tables]
        for name, network_options in NETWORK_OPTIONS.items():
            options = [
                *data_options[0],
                *network_options,
                *trainer_options,
                f"--trainer.default_root_dir={directory}",
            ]
            checkpoint = Run([*options, "--trainer.max_epochs=1"]).fit(figures=False).folder / "best.ckpt"
            predict_options = [
                f"--ckpt_path={checkpoint}",
                f"--output={directory}/predictions.csv",
                *trainer_options,
            ]
            workloads = {
                table_options[0]: partial(run_command, "predict", *predict_options, *table_options)
                for table_options in data_options
            }
            small_seconds, large_seconds = measure_median_seconds(
                workloads, 3, clock=arguments.clock
            ).values()
            rows.append([name, small_seconds, large_seconds, large_seconds / small_seconds])
    return format_table(
        ["Network", f"{edge_count // 10:,} edges, s", f"{edge_count:,} edges, s", "Growth factor"], rows
    )


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    run_benchmark(
        __doc__, {"loading": benchmark_loading, "predicting": benchmark_prediction}, edges=1_000_000
    )
