"""A generated typed graph for tests that train: `--data tests.toy_typed.ToyTypedData`."""

import torch
from torch_geometric.data import HeteroData

from qufg_lightning.datamodules import GraphData
from tests.toy import make_toy_graph


def make_toy_typed_graph(num_papers=30, seed=0):
    """Return papers whose authors and subjects correlate with their class. The last paper has neither."""
    generator = torch.Generator().manual_seed(seed)
    untyped, graph = make_toy_graph(num_papers, seed=seed), HeteroData()
    for name in ("x", "y", "train_mask", "val_mask", "test_mask"):
        graph["paper"][name] = untyped[name]
    graph["author"].num_nodes, graph["subject"].num_nodes, graph["institute"].num_nodes = 12, 3, 2
    papers = torch.arange(num_papers - 1)
    authors = untyped.y[papers].repeat(2) + 3 * torch.randint(4, (2 * len(papers),), generator=generator)
    graph["author", "writes", "paper"].edge_index = torch.stack([authors, papers.repeat(2)])
    graph["paper", "about", "subject"].edge_index = torch.stack(
        [papers, untyped.y[papers].where(papers % 7 > 0, 0)]
    )
    graph["author", "works_at", "institute"].edge_index = torch.stack(
        [torch.arange(12), torch.arange(12) % 2]
    )
    return graph


class ToyTypedData(GraphData):
    def __init__(self, size: int = 30, **kwargs):
        super().__init__(**kwargs)
        self.size = size

    def load_graph(self):
        return make_toy_typed_graph(self.size)
