"""Time an epoch (a training step and an evaluation) of QUFG and PyG's layers, and the Trainer's overhead."""

import contextlib
import gc
import io
import statistics
import tempfile
from argparse import Namespace
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import pytorch_lightning as pl
import torch
from timing import (
    Clock,
    Workload,
    format_table,
    measure_median_seconds,
    measure_peak_megabytes,
    run_benchmark,
)
from torch import Tensor, nn
from torch_geometric.nn import ChebConv, GCNConv
from torch_geometric.utils import to_torch_csr_tensor

from qufg_lightning.datamodules import GeneratedData, GraphData, PlanetoidData
from qufg_lightning.experiments import Run
from qufg_lightning.networks import QUFG

HIDDEN_CHANNELS = {"cora": 16, "citeseer": 16, "pubmed": 64, "17k": 64, "120k": 48, "170k": 64}
# 170k has the size of ogbn-arxiv. Degrees are skewed, features are dense, and node ids have no locality.
GENERATED_NODE_COUNTS = {"17k": 17_000, "120k": 120_000, "170k": 170_000}
# Graph name: (round_count, calls_per_round, warmup_calls)
CPU_SCHEDULES = {"170k": (3, 1, 2), "120k": (3, 1, 2), "17k": (9, 2, 2), "pubmed": (7, 2, 2)}


@cache
def load_data(graph_name: str) -> GraphData:
    if graph_name not in GENERATED_NODE_COUNTS:
        return PlanetoidData(graph_name)
    return GeneratedData(
        GENERATED_NODE_COUNTS[graph_name],
        GENERATED_NODE_COUNTS[graph_name] * 120 // 17,
        features=128,
        classes=40,
        skew=0.6,
    )


class TwoLayerNetwork(nn.Module):
    """The network of PyG's examples, without their dropout of the input, which would add to its time."""

    def __init__(self, make_layer: Callable[[int, int], nn.Module], *widths: int) -> None:
        super().__init__()
        self.first_layer, self.second_layer = make_layer(*widths[:2]), make_layer(*widths[1:])

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        hidden = nn.functional.dropout(self.first_layer(x, edges).relu(), 0.3, self.training)
        return self.second_layer(hidden, edges)


def make_training_epoch(
    network: nn.Module, inputs: tuple[Any, ...], data: GraphData, device: str
) -> Workload:
    """Return a function that runs one fused Adam step and then computes the validation accuracy."""
    optimizer = torch.optim.Adam(network.to(device).parameters(), lr=0.005, weight_decay=0.01, fused=True)
    train_batch, val_batch = (
        next(iter(loader)).to(device) for loader in (data.train_dataloader(), data.val_dataloader())
    )

    def run_epoch() -> None:
        network.train()
        optimizer.zero_grad()
        if hasattr(network, "training_loss"):
            network.training_loss(*inputs, train_batch.nodes, train_batch.labels).backward()
        else:
            nn.functional.cross_entropy(network(*inputs)[train_batch.nodes], train_batch.labels).backward()
        optimizer.step()
        network.eval()
        with torch.no_grad():
            (network(*inputs)[val_batch.nodes].argmax(1) == val_batch.labels).float().mean().item()

    return run_epoch


def make_qufg_epoch(graph_name: str, device: str, hidden_channels: int = 0, **options: Any) -> Workload:
    data = load_data(graph_name)
    network = QUFG(
        data.num_features,
        data.num_classes,
        data.num_nodes,
        hidden_channels or HIDDEN_CHANNELS[graph_name],
        **options,
    )
    return make_training_epoch(network, (data.train_graph.to(device),), data, device)


def make_pyg_epoch(
    graph_name: str,
    device: str,
    make_layer: Any,
    hidden_channels: int = 0,
    csr_edges: bool = False,
    csr_features: bool = False,
    compiled: bool = False,
) -> Workload:
    data = load_data(graph_name)
    x, edges = data.train_graph.x.to(device), data.train_graph.edge_index.to(device)
    edges = to_torch_csr_tensor(edges, size=len(x)) if csr_edges else edges
    network = TwoLayerNetwork(
        make_layer, data.num_features, hidden_channels or HIDDEN_CHANNELS[graph_name], data.num_classes
    )
    if compiled:
        network(x, edges)  # fills the cache of the normalised edges
        network.compile()
    return make_training_epoch(network, (x.to_sparse_csr() if csr_features else x, edges), data, device)


make_gcn_epoch = partial(make_pyg_epoch, make_layer=partial(GCNConv, cached=True))


def measure_milliseconds(
    workloads: dict[str, Workload], graph_name: str, arguments: Namespace
) -> dict[str, float]:
    schedule = (7, 10, 5) if arguments.device == "cuda" else CPU_SCHEDULES.get(graph_name, (9, 10, 2))
    timings = measure_median_seconds(workloads, *schedule, arguments.clock)
    return {workload_name: 1e3 * seconds for workload_name, seconds in timings.items()}


def compare_with_gcn(cases: list[tuple[str, int]], arguments: Namespace) -> str:
    rows, device = [], arguments.device
    for graph_name, hidden_channels in cases:
        workloads = {
            "node": make_qufg_epoch(graph_name, device, hidden_channels),
            "band": make_qufg_epoch(graph_name, device, hidden_channels, gains="band", shrinkage=None),
        }
        for feature_layout in ["dense"] if graph_name in GENERATED_NODE_COUNTS else ["dense", "csr"]:
            for edge_layout in ("list", "csr"):
                workloads[f"{feature_layout} {edge_layout}"] = make_gcn_epoch(
                    graph_name,
                    device,
                    hidden_channels=hidden_channels,
                    csr_edges=edge_layout == "csr",
                    csr_features=feature_layout == "csr",
                )
        timings = measure_milliseconds(workloads, graph_name, arguments)
        node_ms, band_ms = timings.pop("node"), timings.pop("band")
        gcn_ms, fastest_gcn_ms = min(timings["dense list"], timings["dense csr"]), min(timings.values())
        ratios = node_ms / gcn_ms, band_ms / gcn_ms, node_ms / fastest_gcn_ms
        rows.append([graph_name, hidden_channels, node_ms, band_ms, gcn_ms, fastest_gcn_ms, *ratios])
    header = ["Graph", "Hidden", "Per-node QUFG, ms", "Per-band, no shrinkage, ms", "GCNConv, ms"]
    header += ["GCNConv, CSR features allowed, ms", "Per-node / GCN", "Per-band / GCN", "Per-node / CSR GCN"]
    return format_table(header, rows)


def benchmark_epochs(arguments: Namespace) -> str:
    """An epoch of QUFG and of PyG's cached GCNConv, which uses the faster of an edge list and CSR."""
    return compare_with_gcn(
        [(graph_name, HIDDEN_CHANNELS[graph_name]) for graph_name in arguments.graphs], arguments
    )


def benchmark_widths(arguments: Namespace) -> str:
    """An epoch of QUFG and of GCNConv at several widths, on the graph 17k."""
    return compare_with_gcn([("17k", width) for width in arguments.widths], arguments)


def benchmark_compiled(arguments: Namespace) -> str:
    """An epoch of QUFG and of cached GCNConv under `torch.compile`, which needs an edge list."""
    rows, device = [], arguments.device
    for graph_name in ("cora", "17k"):
        workloads = {
            "qufg": make_qufg_epoch(graph_name, device),
            "gcn": make_gcn_epoch(graph_name, device, compiled=True),
        }
        qufg_ms, gcn_ms = measure_milliseconds(workloads, graph_name, arguments).values()
        rows.append([graph_name, qufg_ms, gcn_ms, qufg_ms / gcn_ms])
    return format_table(["Graph", "Per-node QUFG, ms", "Compiled GCNConv, ms", "QUFG / GCN"], rows)


def benchmark_chebconv(arguments: Namespace) -> str:
    """An epoch of QUFG and of PyG's ChebConv."""
    rows, device = [], arguments.device
    for graph_name in (name for name in arguments.graphs if name not in GENERATED_NODE_COUNTS):
        workloads = {"qufg": make_qufg_epoch(graph_name, device)}
        qufg_ms = measure_milliseconds(workloads, graph_name, arguments)["qufg"]
        reference = {"chebconv": make_pyg_epoch(graph_name, device, partial(ChebConv, K=3))}
        chebconv_ms = 1e3 * measure_median_seconds(reference, 3, clock=arguments.clock)["chebconv"]
        rows.append([graph_name, qufg_ms, chebconv_ms, chebconv_ms / qufg_ms])
    return format_table(["Graph", "Per-node QUFG, ms", "ChebConv (K = 3), ms", "Speedup"], rows)


def make_timer(clock: Clock, times: list[float]) -> pl.Callback:
    """Return a callback that appends the start and end times of training to `times`.

    Its class is Lightning's own, since a custom callback makes each epoch compute all metrics.
    """

    def append_time(*_: Any) -> None:
        times.append(clock())

    return pl.callbacks.LambdaCallback(on_train_start=append_time, on_train_end=append_time)


def benchmark_trainer(arguments: Namespace, epoch_count: int = 200) -> str:
    """`cora/qufg` with TensorBoard, checkpoints and the progress bar, and its network in a plain loop."""
    device, clock, samples = arguments.device, arguments.clock, []
    options = ["--config=cora/qufg", "--model.patience=null", f"--trainer.max_epochs={epoch_count}"]
    options.append(f"--trainer.accelerator={device}")
    for _ in range(5):
        with tempfile.TemporaryDirectory() as directory, contextlib.redirect_stderr(io.StringIO()):
            run, times = Run([*options, f"--trainer.default_root_dir={directory}"]), []
            start_time = clock()
            run.fit([make_timer(clock, times)])
            training_seconds = times[1] - times[0]
            fixed_seconds = clock() - start_time - training_seconds
        run = Run(options)
        epoch = make_training_epoch(run.model.network, (run.data.train_graph.to(device),), run.data, device)
        loop_seconds = measure_median_seconds({"loop": epoch}, 1, epoch_count, 0, clock)["loop"]
        trainer_seconds = training_seconds / epoch_count
        samples.append((trainer_seconds, loop_seconds, trainer_seconds - loop_seconds, fixed_seconds))
    header = [
        "Trainer, ms per epoch",
        "Plain loop, ms",
        "Overhead, ms",
        "Setup, scoring and figure, ms per fit",
    ]
    return format_table(header, [[1e3 * statistics.median(column) for column in zip(*samples, strict=True)]])


def _run_two_epochs(make_epoch: Callable[[str, str], Workload] | None, graph_name: str, device: str) -> None:
    load_data(graph_name).train_graph.to(device)
    if make_epoch is not None:
        run_epoch = make_epoch(graph_name, device)
        run_epoch()
        run_epoch()


def _measure_epoch_megabytes(
    make_epoch: Callable[[str, str], Workload] | None, graph_name: str, device: str
) -> float:
    if device == "cpu":
        return measure_peak_megabytes(_run_two_epochs, make_epoch, graph_name, device)
    load_data.cache_clear()
    gc.collect()
    torch.cuda.reset_peak_memory_stats()
    _run_two_epochs(make_epoch, graph_name, device)
    return torch.cuda.max_memory_allocated() / 1e6


def benchmark_memory(arguments: Namespace) -> str:
    """Peak memory on the last graph: of the whole process on the CPU, of the tensors on a GPU."""
    graph_name = arguments.graphs[-1]
    data_mb, qufg_mb, gcn_mb = (
        _measure_epoch_megabytes(make_epoch, graph_name, arguments.device)
        for make_epoch in (None, make_qufg_epoch, make_gcn_epoch)
    )
    header = [
        "Graph",
        "Before training, MB",
        "Per-node QUFG, MB",
        "GCNConv on an edge list, MB",
        "QUFG / GCN",
    ]
    return format_table(header, [[graph_name, data_mb, qufg_mb, gcn_mb, qufg_mb / gcn_mb]])


PARTS = {
    "epochs": benchmark_epochs,
    "widths": benchmark_widths,
    "compiled": benchmark_compiled,
    "chebconv": benchmark_chebconv,
    "trainer": benchmark_trainer,
    "memory": benchmark_memory,
}

if __name__ == "__main__":
    run_benchmark(
        __doc__, PARTS, graphs=["cora", "citeseer", "pubmed", "120k", "170k"], widths=[7, 16, 64, 256]
    )
