import pytest
import torch
from torch_geometric.data import Batch, Data

from qufg_lightning.datamodules import KFoldSplit, PyGSetData, TUData
from qufg_lightning.errors import InputError
from qufg_lightning.noise import Gaussian, Noise
from tests.toy_graphs import ToyGraphsData, make_toy_graphs

NO_EDGES = torch.empty(2, 0, dtype=torch.long)


def test_batches_match_pyg():
    graphs = [*make_toy_graphs(40), Data(torch.ones(2, 3), NO_EDGES, y=torch.tensor([1]))]
    for index, graph in enumerate(graphs):
        graph.edge_weight = index + graph.edge_index.sum(0).float()
    data = PyGSetData(graphs, batch_size=7)
    for batch in [*data.train_dataloader(), *data.predict_dataloader()]:
        expected = Batch.from_data_list([graphs[index] for index in batch.indices])
        for name in ("x", "edge_index", "edge_weight", "batch", "num_graphs"):
            torch.testing.assert_close(getattr(batch.graph, name), getattr(expected, name))
        assert torch.equal(batch.labels, expected.y)
        assert batch.graph.y is None


def test_kfold_split_is_stratified_partition():
    y = (torch.arange(187) % 3).clamp(max=1).where(torch.arange(187) != 5, -1)
    folds = [KFoldSplit().masks(Data(y=y), repeat) for repeat in range(20)]
    for cycle in (folds[:10], folds[10:]):
        assert torch.equal(sum(masks.test.long() for masks in cycle), (y >= 0).long())
    assert not torch.equal(folds[0].test, folds[10].test)
    assert torch.equal(KFoldSplit(fold=3).masks(Data(y=y), 1).test, folds[4].test)
    for masks in folds:
        assert torch.equal(sum(mask.long() for mask in masks), (y >= 0).long())
        assert (y[masks.test].bincount() - y[y >= 0].bincount() / 10).abs().max() < 1
        assert (y[masks.val].bincount() - y[masks.val | masks.train].bincount() / 10).abs().max() <= 0.5


def test_repeat_changes_fold_and_hash():
    repeats = [ToyGraphsData(repeat=repeat) for repeat in range(10)]
    assert sum(data.masks.test.long() for data in repeats).tolist() == [1] * 41
    assert len({data.data_hash for data in repeats}) == 10


def test_missing_features_default_to_degrees():
    graphs = [Data(edge_index=g.edge_index, y=g.y, num_nodes=g.num_nodes) for g in make_toy_graphs(2)]
    x = PyGSetData(graphs).data.x
    assert x[:, 1].expm1().round().tolist() == [2, 2, 2, 2, 3, 1, 1, 1]


def test_feature_noise_applies_to_batches():
    clean, noisy = (ToyGraphsData(noise=noise) for noise in ([], [Gaussian(2.0)]))
    (first,), (second,) = clean.predict_dataloader(), noisy.predict_dataloader()
    assert (second.graph.x - first.graph.x).std() == pytest.approx(2, abs=0.2)


def test_noise_between_graphs_raises():
    class InterGraphEdge(Noise):
        def corrupt(self, data, generator):
            data.edge_index = torch.cat([data.edge_index, torch.tensor([[0, 20], [20, 0]])], 1)
            return data

    with pytest.raises(InputError, match="joined nodes of different graphs"):
        ToyGraphsData(noise=[InterGraphEdge()]).train_dataloader()


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("edge_index", torch.tensor([[0], [5]]), "graph 2: edge index 5 is out of range"),
        ("x", torch.ones(5, 4), "graph 2: its nodes have features of shape"),
        ("y", torch.zeros(5), "graph 2: y must be one class"),
        ("y", torch.tensor([0.5]), "integer class ids"),
        ("edge_weight", torch.ones(10), "graph 2: all graphs or none"),
    ],
)
def test_invalid_graph_error_names_index(name, value, message):
    graphs = make_toy_graphs()
    graphs[2][name] = value
    with pytest.raises(InputError, match=message):
        PyGSetData(graphs).train_dataloader()


def test_missing_tu_dataset_error_names_path(monkeypatch):
    def raise_connection_error(self):
        raise ConnectionError("offline")

    monkeypatch.setattr("torch_geometric.datasets.TUDataset.download", raise_connection_error)
    with pytest.raises(InputError, match=r"MUTAG_A.txt.*QUFG_DATA/TUDataset/MUTAG/raw"):
        TUData("MUTAG").train_dataloader()
    with pytest.raises(InputError, match="not a path"):
        TUData("../MUTAG")


@pytest.mark.real_data
def test_mutag_size():
    data = TUData("MUTAG")
    assert (data.num_graphs, data.num_nodes, data.num_features, data.num_classes) == (188, 3371, 7, 2)
