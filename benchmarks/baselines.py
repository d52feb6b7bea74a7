"""Time an epoch (a training step and an evaluation) of each baseline and of its equivalent in PyG.

python benchmarks/baselines.py [--graphs cora pubmed] [--parts epochs growth] [--nodes 20000] [--device cuda]
"""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from itertools import count, product

import torch_geometric.nn as pyg
from epoch import make_training_epoch
from timing import Workload, format_table, measure_median_seconds, run_benchmark
from torch import Tensor, nn
from torch.nn.functional import dropout, elu, relu
from torch_geometric.utils import to_torch_csr_tensor

from qufg_lightning.datamodules import GeneratedData, GraphData, PlanetoidData
from qufg_lightning.networks import baselines

SPECTRAL_MODE_COUNT = 100


class TwoLayerNetwork(nn.Module):
    """Two PyG layers. Unlike the baselines, the reference networks have no input dropout."""

    def __init__(self, first_layer: nn.Module, second_layer: nn.Module, activation: Callable = relu) -> None:
        super().__init__()
        self.first_layer, self.second_layer, self.activation = first_layer, second_layer, activation

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        hidden = self.activation(self.first_layer(x, edges))
        return self.second_layer(dropout(hidden, 0.5, self.training), edges)


class ReferenceAPPNP(nn.Module):
    def __init__(self, in_channels: int, num_classes: int) -> None:
        super().__init__()
        self.mlp = nn.Sequential(
            nn.Linear(in_channels, 64), nn.ReLU(), nn.Dropout(), nn.Linear(64, num_classes)
        )
        self.propagate = pyg.APPNP(10, 0.1, cached=True)

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        return self.propagate(self.mlp(x), edges)


class ReferenceGCNII(nn.Module):
    def __init__(self, in_channels: int, num_classes: int) -> None:
        super().__init__()
        self.input_layer, self.output_layer = nn.Linear(in_channels, 64), nn.Linear(64, num_classes)
        self.convs = nn.ModuleList(pyg.GCN2Conv(64, 0.1, 0.5, depth + 1, cached=True) for depth in range(64))

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        x = initial_x = self.input_layer(x).relu()
        for conv in self.convs:
            x = conv(dropout(x, 0.6, self.training), initial_x, edges).relu()
        return self.output_layer(dropout(x, 0.6, self.training))


def make_reference_chebnet(in_channels: int, num_classes: int) -> nn.Module:
    return TwoLayerNetwork(pyg.ChebConv(in_channels, 16, 3), pyg.ChebConv(16, num_classes, 3))


def make_reference_gat(in_channels: int, num_classes: int) -> nn.Module:
    return TwoLayerNetwork(
        pyg.GATConv(in_channels, 8, 8, dropout=0.6), pyg.GATConv(64, num_classes, dropout=0.6), elu
    )


def make_reference_graphsage(in_channels: int, num_classes: int) -> nn.Module:
    return TwoLayerNetwork(pyg.SAGEConv(in_channels, 16), pyg.SAGEConv(16, num_classes))


# Name: (factory, supported feature layouts, supported edge layouts). The fastest combination is reported.
REFERENCE_NETWORKS = {
    "APPNP": (ReferenceAPPNP, ["dense", "csr"], ["list", "csr"]),
    "ChebNet": (make_reference_chebnet, ["dense"], ["list"]),
    "GAT": (make_reference_gat, ["dense", "csr"], ["list"]),
    "GCNII": (ReferenceGCNII, ["csr"], ["list", "csr"]),
    "GraphSAGE": (make_reference_graphsage, ["dense"], ["list", "csr"]),
}


def make_baseline_epoch(name: str, data: GraphData, device: str) -> Workload:
    options = {
        "GWNN": {"num_nodes": data.num_nodes},
        "SpectralCNN": {"num_nodes": data.num_nodes, "num_modes": SPECTRAL_MODE_COUNT},
    }
    network = getattr(baselines, name)(data.num_features, data.num_classes, **options.get(name, {}))
    graph = data.train_graph.to(device)
    if name == "LabelPropagation":
        # There is no training, so time the propagation. A distinct alpha in each call bypasses its cache.
        alphas = count(0.9, 1e-12)
        return lambda: type(network)(data.num_features, data.num_classes, alpha=next(alphas))(graph)
    return make_training_epoch(network, (graph,), data, device)


def make_reference_epochs(name: str, data: GraphData, device: str) -> list[Workload]:
    graph = data.train_graph.to(device)
    edges = {"list": graph.edge_index, "csr": to_torch_csr_tensor(graph.edge_index, size=graph.num_nodes)}
    if name == "LabelPropagation":
        propagation, labels = pyg.LabelPropagation(50, 0.9), graph.y.clamp(min=0)
        return [partial(propagation, labels, adjacency, graph.train_mask) for adjacency in edges.values()]
    if name not in REFERENCE_NETWORKS:
        return []
    make_network, *layouts = REFERENCE_NETWORKS[name]
    features = {"dense": graph.x, "csr": graph.x.to_sparse_csr()}
    return [
        make_training_epoch(
            make_network(data.num_features, data.num_classes),
            (features[feature_layout], edges[edge_layout]),
            data,
            device,
        )
        for feature_layout, edge_layout in product(*layouts)
    ]


def benchmark_epochs(arguments: Namespace) -> str:
    """An epoch at each network's defaults, with 100 modes for SpectralCNN."""
    rows = []
    for data, name in product(map(PlanetoidData, arguments.graphs), sorted(baselines.__all__)):
        epochs = [
            make_baseline_epoch(name, data, arguments.device),
            *make_reference_epochs(name, data, arguments.device),
        ]
        workloads = {str(index): epoch for index, epoch in enumerate(epochs)}
        seconds, *reference_seconds = measure_median_seconds(
            workloads, 3 if name == "GCNII" else 9, clock=arguments.clock
        ).values()
        fastest_seconds = min(reference_seconds, default=None)
        comparison = [1e3 * fastest_seconds, fastest_seconds / seconds] if reference_seconds else ["", ""]
        rows.append([data.dataset_name, name, 1e3 * seconds, *comparison])
    return format_table(["Graph", "Baseline", "Epoch, ms", "PyG's fastest layout, ms", "Speedup"], rows)


def benchmark_growth(arguments: Namespace) -> str:
    """An epoch on generated graphs of `--nodes` nodes and of a tenth of that."""
    sizes, rows = (arguments.nodes // 10, arguments.nodes), []
    graphs = [GeneratedData(size) for size in sizes]
    for name in sorted(baselines.__all__):
        epochs = {str(data.num_nodes): make_baseline_epoch(name, data, arguments.device) for data in graphs}
        small_seconds, large_seconds = measure_median_seconds(epochs, 3, clock=arguments.clock).values()
        rows.append([name, 1e3 * small_seconds, 1e3 * large_seconds, large_seconds / small_seconds])
    return format_table(["Baseline", *(f"{size:,} nodes, ms" for size in sizes), "Growth factor"], rows)


if __name__ == "__main__":
    run_benchmark(
        __doc__, {"epochs": benchmark_epochs, "growth": benchmark_growth}, graphs=["cora"], nodes=20_000
    )
