import pytest
import torch
from torch_geometric.data import Batch

from qufg_lightning.layers.band_pooling import BandPooling
from qufg_lightning.spectral import ChebyshevFramelet, ExactFramelet, Laplacian, Linear
from tests.toy_graphs import make_toy_graphs


@pytest.mark.parametrize(("pooling", "power"), [("sum", 1), ("energy", 2)])
def test_pooling_matches_exact_bands_per_graph(pooling, power):
    graphs = make_toy_graphs(5)
    batch = Batch.from_data_list(graphs)
    pool = BandPooling(ChebyshevFramelet(Linear(), degree=12), pooling)
    pooled = pool(batch.x.double(), Laplacian(batch.edge_index, batch.num_nodes), batch.batch, 5)
    for row, graph in zip(pooled, graphs, strict=True):
        bands = ExactFramelet(Linear()).decompose(graph.x.double(), Laplacian(graph.edge_index, len(graph.x)))
        torch.testing.assert_close(row, bands.pow(power).sum(1).flatten(), atol=1e-6, rtol=1e-6)
