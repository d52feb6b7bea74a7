"""Time an epoch of each task against plain classification on the same graph."""

import statistics
from argparse import Namespace
from itertools import pairwise
from typing import Any

import pytorch_lightning as pl
import torch
from timing import Clock, format_table, run_benchmark
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

from qufg_lightning import modules, networks
from qufg_lightning.config.trainers import create_trainer
from qufg_lightning.datamodules import GraphData
from qufg_lightning.utils.library_output import suppress_library_output

FEATURE_COUNT, OUTPUT_COUNT, EDGES_PER_NODE, WARMUP_EPOCHS = 128, 8, 5, 3
# The kind of targets, the module and its options.
CASES: dict[str, tuple[str, type[modules.TaskModule], dict[str, Any]]] = {
    "classification": ("classes", modules.NodeClassifier, {}),
    "rare classes": ("rare", modules.NodeClassifier, {}),
    "class weights": ("rare", modules.NodeClassifier, {"class_weight": "balanced"}),
    "multi-label": ("labels", modules.NodeMultilabelClassifier, {}),
    "regression": ("values", modules.NodeRegressor, {}),
    "log regression": ("values", modules.NodeRegressor, {"target_transform": "log"}),
}


class RandomTargetData(GraphData):
    """A random graph with `OUTPUT_COUNT` outputs of the given `kind`."""

    def __init__(self, kind: str, node_count: int) -> None:
        super().__init__()
        self.kind, self.node_count = kind, node_count

    def load_graph(self) -> Data:
        x = torch.randn(self.node_count, FEATURE_COUNT)
        edges = torch.randint(self.node_count, (2, EDGES_PER_NODE * self.node_count))
        values = x[:, :OUTPUT_COUNT]
        targets = {
            "classes": values.argmax(1),
            "rare": values.argmax(1).where(values.amax(1) > 2.3, 0),
            "labels": (values > 1).float(),
            "values": values,
        }
        return Data(x, to_undirected(edges), y=targets[self.kind])


class EpochTimer(pl.Callback):
    # A callback of another package makes the module compute every metric in every epoch.
    __module__ = "qufg_lightning.benchmarks"

    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.times: list[float] = []

    def on_train_epoch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self.times.append(self.clock())


@suppress_library_output()
def measure_epoch_seconds(network_name: str, case: str, data: GraphData, arguments: Namespace) -> list[float]:
    _, module_class, options = CASES[case]
    module = module_class(getattr(networks, network_name)(FEATURE_COUNT, OUTPUT_COUNT), **options)
    timer, settings = EpochTimer(arguments.clock), {"accelerator": arguments.device, "logger": False}
    settings |= {"enable_checkpointing": False, "enable_progress_bar": False}
    create_trainer(settings, [timer], max_epochs=WARMUP_EPOCHS + arguments.epochs).fit(module, data)
    return [end - start for start, end in pairwise(timer.times[WARMUP_EPOCHS - 1 :])]


def benchmark_epochs(arguments: Namespace) -> str:
    """Median milliseconds of an epoch with its validation and calibration; 128 features and 8 outputs."""
    datasets = {case: RandomTargetData(kind, arguments.nodes) for case, (kind, *_) in CASES.items()}
    rows = []
    for network_name in arguments.networks:
        samples: dict[str, list[float]] = {case: [] for case in CASES}
        for _ in range(arguments.rounds):  # interleaved, so that a change in load affects all cases
            for case, data in datasets.items():
                samples[case] += measure_epoch_seconds(network_name, case, data, arguments)
        timings = {case: statistics.median(seconds) for case, seconds in samples.items()}
        rows += [
            [network_name, case, 1000 * seconds, seconds / timings["classification"]]
            for case, seconds in timings.items()
        ]
    return format_table(["Network", "Task", "Milliseconds", "Ratio to classification"], rows)


if __name__ == "__main__":
    defaults: dict[str, Any] = {
        "networks": ["AdaptiveQUFG", "QUFG"],
        "nodes": 10_000,
        "epochs": 10,
        "rounds": 3,
    }
    run_benchmark(__doc__, {"epochs": benchmark_epochs}, **defaults)
