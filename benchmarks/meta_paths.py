"""Benchmark meta-path networks: an epoch against PyG's HANConv, the memory of a fit, and growth with size.

python benchmarks/meta_paths.py [--parts dblp memory growth] [--device cuda]

The part "dblp" needs 12 GB for HANConv.
"""

import copy
import logging
import tempfile
import time
from argparse import Namespace
from typing import Any

import torch
from epoch import make_training_epoch
from timing import Workload, format_table, measure_median_seconds, measure_peak_megabytes, run_benchmark
from torch import Tensor, nn
from torch_geometric.data import HeteroData
from torch_geometric.nn import HANConv

from qufg_lightning.datamodules import GraphData, PyGData
from qufg_lightning.experiments import Run
from qufg_lightning.networks import HAN, DeepWalk, ESim, HERec, Metapath2Vec, MetaPathQUFG

AUTHOR_META_PATH = "paper-author-paper"


def make_single_subject_graph(num_papers: int) -> HeteroData:
    """Return a graph in which each paper has three authors and all papers share one subject."""
    generator, graph = torch.Generator().manual_seed(0), HeteroData()
    papers = torch.arange(num_papers)
    graph["paper"].x = torch.randn(num_papers, 64, generator=generator)
    graph["paper"].y = torch.randint(4, (num_papers,), generator=generator)
    graph["author"].num_nodes, graph["subject"].num_nodes = num_papers, 1
    authors = torch.randint(num_papers, (3 * num_papers,), generator=generator)
    graph["author", "writes", "paper"].edge_index = torch.stack([authors, papers.repeat(3)])
    graph["paper", "about", "subject"].edge_index = torch.stack([papers, torch.zeros_like(papers)])
    return graph


class PyGHAN(nn.Module):
    """The network of PyG's example, at the width of HAN's paper."""

    def __init__(self, data: GraphData, edge_types: list[tuple[str, str, str]]) -> None:
        super().__init__()
        self.conv = HANConv(data.num_features, 64, (["node"], edge_types), heads=8, dropout=0.6)
        self.head = nn.Linear(64, data.num_classes)

    def forward(self, x: Tensor, edges: dict[tuple[str, str, str], Tensor]) -> Tensor:
        return self.head(self.conv({"node": x}, edges)["node"])


def benchmark_dblp(arguments: Namespace) -> str:
    """An epoch on DBLP. HAN and HANConv run on the materialised meta-path graphs."""
    device, clock = arguments.device, arguments.clock
    run = Run(["--config=dblp/qufg"])
    wide_network = Run(["--config=dblp/qufg", "--model.network.hidden_channels=64"]).model.network
    data, graph = run.data, run.data.train_graph.to(device)
    han = HAN(data.num_features, data.num_classes, graph.meta_paths)

    def measure_epoch(network: nn.Module, inputs: tuple[Any, ...], *schedule: int) -> float:
        epoch = make_training_epoch(network, inputs, data, device)
        return measure_median_seconds({"epoch": epoch}, *schedule, clock=clock)["epoch"]

    # Schedules are (round_count, calls_per_round, warmup_calls). On the CPU, HAN's epochs take seconds.
    han_schedule = (1, 1, 1) if device == "cpu" else (9, 1, 2)
    timings = {
        "MetaPathQUFG, `dblp/qufg`": measure_epoch(run.model.network, (graph,), 9, 5, 3),
        "MetaPathQUFG at HANConv's width, 64": measure_epoch(wide_network, (graph,), 9, 5, 3),
        # A copy of the graph, so that its cached edges are released after the measurement.
        "HAN": measure_epoch(han, (copy.copy(graph),), *han_schedule),
    }
    edges = {
        ("node", f"p{index}", "node"): graph.build_edges(name)[0]
        for index, name in enumerate(graph.meta_paths)
    }
    name = f"PyG's HANConv, {sum(edge_index.shape[1] for edge_index in edges.values()):,} edges"
    timings[name] = reference_seconds = measure_epoch(
        PyGHAN(data, list(edges)), (graph.x, edges), *han_schedule
    )
    rows = [[name, 1e3 * value, reference_seconds / value] for name, value in timings.items()]
    return format_table(["DBLP", "Epoch, ms", "Speedup over HANConv"], rows)


def _fit_model(num_papers: int | None) -> None:
    logging.disable(logging.INFO)
    options = ["--config=dblp/qufg", "--trainer.accelerator=cpu", "--trainer.enable_progress_bar=false"]
    make_data = None
    if num_papers:
        options.append("--trainer.max_epochs=10")
        make_data = lambda *_, **__: PyGData(make_single_subject_graph(num_papers))  # noqa: E731
    with tempfile.TemporaryDirectory() as directory:
        Run([*options, f"--trainer.default_root_dir={directory}"], make_data).fit()


def benchmark_memory(arguments: Namespace) -> str:
    """Peak memory and time of a fit in a new process."""
    rows = []
    for name, num_papers in {"`dblp/qufg`": None, "50,000 papers of one subject, 10 epochs": 50_000}.items():
        start_time = time.perf_counter()
        rows.append([name, measure_peak_megabytes(_fit_model, num_papers), time.perf_counter() - start_time])
    return format_table(["Complete fit on the CPU, including imports", "Peak MB", "Seconds"], rows)


def _make_workloads(num_papers: int, device: str) -> dict[str, Workload]:
    source_graph = make_single_subject_graph(num_papers)
    data, author_data = PyGData(source_graph), PyGData(source_graph, meta_paths=[AUTHOR_META_PATH])
    meta_paths, total_nodes = data.meta_path_names, data.total_nodes

    def make_epoch(network: nn.Module, data: GraphData = data) -> Workload:
        return make_training_epoch(network, (data.train_graph.to(device),), data, device)

    return {
        "Validate the graph and build its operators": lambda: PyGData(source_graph).train_graph.operators,
        "MetaPathQUFG epoch": make_epoch(MetaPathQUFG(64, 4, meta_paths)),
        "HAN epoch, without the subject": make_epoch(HAN(64, 4, [AUTHOR_META_PATH]), author_data),
        "DeepWalk epoch": make_epoch(DeepWalk(4, total_nodes)),
        "metapath2vec epoch": make_epoch(Metapath2Vec(4, total_nodes)),
        "HERec epoch": make_epoch(HERec(4, num_papers, meta_paths)),
        "ESim epoch": make_epoch(ESim(4, total_nodes, meta_paths)),
    }


def benchmark_growth(arguments: Namespace) -> str:
    """Graphs of two sizes whose meta-path through the subject is dense."""
    small_timings, large_timings = (
        measure_median_seconds(_make_workloads(size, arguments.device), 3, clock=arguments.clock)
        for size in (5_000, 50_000)
    )
    rows = [
        [
            name,
            1e3 * small_timings[name],
            1e3 * large_timings[name],
            large_timings[name] / small_timings[name],
        ]
        for name in small_timings
    ]
    return format_table(["Papers of one subject", "5,000, ms", "50,000, ms", "Growth factor"], rows)


if __name__ == "__main__":
    logging.disable(logging.INFO)
    run_benchmark(__doc__, {"dblp": benchmark_dblp, "memory": benchmark_memory, "growth": benchmark_growth})
