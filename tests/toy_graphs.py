"""A generated set of graphs for tests that train: `--data tests.toy_graphs.ToyGraphsData`."""

import torch
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

from qufg_lightning.datamodules.graph_sets import GraphSetData


def make_toy_graphs(count=41, seed=0):
    """Return cycles (class 0) and stars (class 1) of 4 to 9 nodes, with degree and noise as features."""
    generator = torch.Generator().manual_seed(seed)
    graphs = []
    for index in range(count):
        nodes = torch.arange(4 + index // 2 % 6)
        label = index % 2
        edges = torch.stack([nodes[1:] * 0, nodes[1:]] if label else [nodes, nodes.roll(1)])
        x = torch.randn(len(nodes), 3, generator=generator)
        x[:, 0] = edges.flatten().bincount()
        graphs.append(Data(x, to_undirected(edges), y=torch.tensor([label])))
    return graphs


class ToyGraphsData(GraphSetData):
    def __init__(self, count: int = 41, **kwargs):
        super().__init__(**kwargs)
        self.count = count

    def load_graphs(self):
        return make_toy_graphs(self.count)
