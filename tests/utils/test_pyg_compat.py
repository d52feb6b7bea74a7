import torch
from torch_geometric import inspector
from torch_geometric.nn import GATConv, GCNConv

from qufg_lightning.layers import QUFGConv
from qufg_lightning.utils.pyg_compat import patch_type_evaluation


def test_message_passing_layers_run_with_qufg_conv():
    x, edge_index = torch.randn(10, 4), torch.randint(10, (2, 20))
    for layer in (QUFGConv(4, 8), GCNConv(8, 6), GATConv(6, 3)):
        x = layer(x, edge_index)
    assert x.shape == (10, 3)


def test_working_function_is_not_replaced(monkeypatch):
    def evaluate_type(value, namespace):
        return int

    monkeypatch.setattr(inspector, "eval_type", evaluate_type)
    patch_type_evaluation()
    assert inspector.eval_type is evaluate_type
