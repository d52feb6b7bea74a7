"""Time a training epoch of graph classification, and of equivalent networks with PyG's loader and layers.

python benchmarks/graph_batches.py [--cpu-time] [--device cuda]
"""

from argparse import Namespace
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import torch
from timing import Clock, Workload, format_table, measure_median_seconds, run_benchmark
from torch import Tensor, nn
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import MLP, ChebConv, GCNConv, GINConv, global_add_pool

from qufg_lightning.datamodules import PyGSetData, TUData
from qufg_lightning.networks import GraphGCN, GraphGIN, GraphQUFG

HIDDEN_CHANNELS, BATCH_SIZE = 32, 64


class PyGNetwork(nn.Module):
    """The architecture of `PooledStack`, with PyG's layers."""

    def __init__(
        self, make_layer: Callable[[int, int], nn.Module], in_channels: int, num_classes: int
    ) -> None:
        super().__init__()
        self.input_norm = nn.BatchNorm1d(in_channels)
        self.layers = nn.ModuleList(
            [make_layer(in_channels, HIDDEN_CHANNELS), make_layer(HIDDEN_CHANNELS, HIDDEN_CHANNELS)]
        )
        self.norms = nn.ModuleList(nn.BatchNorm1d(HIDDEN_CHANNELS) for _ in self.layers)
        head = MLP([HIDDEN_CHANNELS, HIDDEN_CHANNELS, num_classes], norm=None, dropout=0.2)
        self.head = nn.Sequential(nn.BatchNorm1d(HIDDEN_CHANNELS), nn.Dropout(0.2), head)

    def forward(self, batch: Batch) -> Tensor:
        x = self.input_norm(batch.x)
        for layer, norm in zip(self.layers, self.norms, strict=True):
            x = norm(layer(x, batch.edge_index)).relu()
        return self.head(global_add_pool(x, batch.batch, batch.num_graphs).asinh())


def make_epoch(network: nn.Module, loader: Iterable[Any], device: str) -> Workload:
    optimizer = torch.optim.Adam(network.to(device).parameters(), fused=True)

    def run_epoch() -> None:
        for batch in loader:
            batch = batch.to(device)
            inputs, labels = (batch, batch.y) if isinstance(batch, Batch) else (batch.graph, batch.labels)
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(inputs), labels).backward()
            optimizer.step()

    return run_epoch


def measure_epochs(graphs: list[Data], round_count: int, device: str, clock: Clock) -> list[list[Any]]:
    data = PyGSetData(graphs, batch_size=BATCH_SIZE)
    dimensions = data.num_features, data.num_classes
    training_graphs = [graphs[index] for index in data.masks.train.nonzero().flatten()]
    pairs = {
        # A framelet convolution with 2 levels of degree 1 is a polynomial of degree 4.
        ("GraphQUFG", "ChebConv(K=5)"): (GraphQUFG, partial(ChebConv, K=5)),
        ("GraphGCN", "GCNConv"): (GraphGCN, GCNConv),
        ("GraphGIN", "GINConv"): (
            GraphGIN,
            lambda in_channels, out_channels: GINConv(MLP([in_channels, out_channels, out_channels])),
        ),
    }
    workloads = {}
    for (name, reference), (network_class, make_layer) in pairs.items():
        workloads[name] = make_epoch(network_class(*dimensions), data.train_dataloader(), device)
        workloads[reference] = make_epoch(
            PyGNetwork(make_layer, *dimensions), DataLoader(training_graphs, BATCH_SIZE, shuffle=True), device
        )
    seconds = measure_median_seconds(workloads, round_count, warmup_calls=int(round_count > 1), clock=clock)
    return [
        [
            len(training_graphs),
            name,
            1e3 * seconds[name],
            reference,
            1e3 * seconds[reference],
            seconds[reference] / seconds[name],
        ]
        for name, reference in pairs
    ]


def benchmark_epochs(arguments: Namespace) -> str:
    """A training epoch on PROTEINS, and on ten copies of it."""
    graphs = list(TUData("PROTEINS").load_graphs())
    rows = measure_epochs(graphs, 7, arguments.device, arguments.clock)
    rows += measure_epochs(10 * graphs, 1, arguments.device, arguments.clock)
    return format_table(["Training graphs", "Network", "ms", "PyG's layer", "ms", "Speedup"], rows)


if __name__ == "__main__":
    run_benchmark(__doc__, {"epochs": benchmark_epochs})
