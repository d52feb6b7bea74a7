from types import SimpleNamespace

import psutil
import pytest
import torch
from torch_geometric.nn import HANConv
from torch_geometric.utils import add_remaining_self_loops

from qufg_lightning.errors import InputError
from qufg_lightning.networks import HAN
from tests.toy_typed import ToyTypedData

PATHS = ["paper-author-paper", "paper-subject-paper"]


@torch.no_grad()
def test_han_matches_pyg():
    graph = ToyTypedData(meta_paths=PATHS).train_graph
    han = HAN(12, 3, PATHS, hidden_channels=2, heads=3, attention_channels=6).eval()
    edges = {
        ("paper", f"path{i}", "paper"): add_remaining_self_loops(graph.build_edges(name)[0], num_nodes=30)[0]
        for i, name in enumerate(PATHS)
    }
    reference = HANConv(12, 6, (["paper"], list(edges)), heads=3)
    # PyG has one projection for all meta-paths and ReLU instead of ELU, which agree on non-negative inputs.
    weight = reference.proj["paper"].weight.abs_()
    reference.proj["paper"].bias.zero_()
    for layer, edge_type in zip(han.layers, edges, strict=True):
        layer.projection.weight.copy_(weight.T)
        layer.own.copy_(reference.lin_dst["__".join(edge_type)][0])
        layer.other.copy_(reference.lin_src["__".join(edge_type)][0])
    han.attention.key.load_state_dict(reference.k_lin.state_dict())
    han.attention.query.weight.copy_(reference.q)
    torch.testing.assert_close(han.embed(graph), reference({"paper": graph.x}, edges)["paper"])


def test_han_with_insufficient_memory(monkeypatch):
    graph = ToyTypedData(meta_paths=PATHS).train_graph
    network = HAN(12, 3, PATHS)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=100_000))
    with pytest.raises(InputError, match=r"HAN, with 8 heads on \d+ edges, needs .* MetaPathQUFG"):
        network(graph)
