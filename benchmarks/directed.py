"""Time an epoch of QUFG and UFG with the magnetic Laplacian against the same with the ordinary one."""

from argparse import Namespace

import torch
from epoch import HIDDEN_CHANNELS, load_data, make_training_epoch
from timing import format_table, measure_median_seconds, run_benchmark

from qufg_lightning.data import Graph
from qufg_lightning.networks import QUFG, UFG

MAX_RATIO = 2.5
RECIPROCAL_FRACTION = 0.2
# At a charge of 0.25 each entry of an unweighted graph is real or imaginary, which halves the matrix.
CHARGES = (0.25, 0.1)


def orient_edges(graph: Graph) -> Graph:
    """Return a copy of `graph` in which most edges keep one direction, drawn at random."""
    pairs = graph.edge_index[:, graph.edge_index[0] < graph.edge_index[1]]
    pairs = pairs.where(torch.rand(pairs.shape[1]) < 0.5, pairs.flip(0))
    reverses = pairs[:, torch.rand(pairs.shape[1]) < RECIPROCAL_FRACTION].flip(0)
    return Graph(graph.stored_x, graph.edge_index, directed_edge_index=torch.cat([pairs, reverses], 1))


def benchmark_epochs(arguments: Namespace) -> str:
    """Milliseconds per epoch. QUFG shrinks the magnitude of its coefficients, and UFG has no shrinkage."""
    rows = []
    for graph_name in arguments.graphs:
        data = load_data(graph_name)
        inputs = (orient_edges(data.train_graph).to(arguments.device),)
        sizes = (data.num_features, data.num_classes, data.num_nodes)
        for network_class in (QUFG, UFG):
            workloads = {
                str(charge): make_training_epoch(
                    network_class(*sizes, hidden_channels=HIDDEN_CHANNELS[graph_name], charge=charge),
                    inputs,
                    data,
                    arguments.device,
                )
                for charge in (None, *CHARGES)
            }
            timings = measure_median_seconds(workloads, arguments.rounds, clock=arguments.clock)
            undirected_milliseconds = 1000 * timings.pop("None")
            rows += [
                [
                    graph_name,
                    network_class.__name__,
                    charge,
                    undirected_milliseconds,
                    1000 * seconds,
                    1000 * seconds / undirected_milliseconds,
                ]
                for charge, seconds in timings.items()
            ]
    header = ["Graph", "Network", "Charge", "Ordinary", "Magnetic", f"Ratio (limit {MAX_RATIO})"]
    return format_table(header, rows)


if __name__ == "__main__":
    run_benchmark(__doc__, {"epochs": benchmark_epochs}, graphs=["cora", "17k"], rounds=5)
