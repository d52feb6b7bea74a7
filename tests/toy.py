"""A generated graph for tests that train: `--data tests.toy.ToyData`."""

import torch
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

from qufg_lightning.datamodules import GraphData


def make_toy_graph(num_nodes=30, num_classes=3, num_features=12, seed=0):
    """Return a stochastic block model with class-dependent binary features and a split in thirds."""
    generator = torch.Generator().manual_seed(seed)
    nodes = torch.arange(num_nodes)
    y = nodes % num_classes
    edge_probability = torch.where(y[:, None] == y, 6.0, 0.5) / num_nodes
    edges = (torch.rand(num_nodes, num_nodes, generator=generator) < edge_probability).triu(1).nonzero().T
    feature_probability = torch.where(y[:, None] == torch.arange(num_features) % num_classes, 0.5, 0.2)
    x = (torch.rand(num_nodes, num_features, generator=generator) < feature_probability).float()
    subset_index = nodes // num_classes % 3
    return Data(
        x,
        to_undirected(edges),
        y=y,
        train_mask=subset_index == 0,
        val_mask=subset_index == 1,
        test_mask=subset_index == 2,
    )


class ToyData(GraphData):
    def __init__(self, size: int = 30, graph_seed: int = 0, **kwargs):
        super().__init__(**kwargs)
        self.size = size
        self.graph_seed = graph_seed

    def load_graph(self):
        return make_toy_graph(self.size, seed=self.graph_seed)
