import copy
import logging
import math

import pytest
import torch
from torch_geometric.utils import is_undirected

from qufg_lightning.data import features
from qufg_lightning.datamodules import DigitsData, PyGData, RatioSplit
from qufg_lightning.errors import InputError
from qufg_lightning.noise import BinaryFlip, Gaussian
from qufg_lightning.utils.hashing import compute_digest
from tests.toy import ToyData, make_toy_graph


def test_graph_has_only_training_labels():
    data = ToyData()
    for loader, mask in zip(
        (data.train_dataloader(), data.val_dataloader(), data.test_dataloader()), data.masks, strict=True
    ):
        (batch,) = loader
        assert torch.equal(batch.graph.y, make_toy_graph().y.where(data.masks.train, -1))
        assert torch.equal(batch.nodes, mask.nonzero().flatten())
        assert torch.equal(batch.labels, make_toy_graph().y[mask])


def test_split_and_noise_depend_on_repeat_not_model_seed():
    def draw_split_and_noise(model_seed, repeat):
        torch.manual_seed(model_seed)
        state, data = torch.get_rng_state(), ToyData(split=RatioSplit(), noise=[Gaussian(1.0)], repeat=repeat)
        result = data.masks.train, data.train_graph.x
        assert torch.equal(torch.get_rng_state(), state)
        return result

    assert all(map(torch.equal, draw_split_and_noise(0, 0), draw_split_and_noise(1, 0)))
    assert not any(map(torch.equal, draw_split_and_noise(0, 0), draw_split_and_noise(0, 1)))


def test_noise_precedes_normalization_and_preserves_input():
    graph = make_toy_graph()
    data = PyGData(graph, noise=[BinaryFlip(1.0)], normalize="row")
    flipped = 1 - make_toy_graph().x
    torch.testing.assert_close(data.train_graph.x, flipped / flipped.sum(1, keepdim=True))
    assert all(torch.equal(graph[name], value) for name, value in make_toy_graph())


def test_test_only_noise_skips_validation():
    data = ToyData(noise=[BinaryFlip(1.0, test_only=True)])
    assert torch.equal(next(iter(data.val_dataloader())).graph.x, make_toy_graph().x)
    assert torch.equal(next(iter(data.test_dataloader())).graph.x, 1 - make_toy_graph().x)


def test_normalization_preserves_signs_and_zero_rows():
    graph = make_toy_graph()
    graph.x = torch.tensor([[-3.0, 1.0, 0.0], [0.0, 0.0, 0.0]]).repeat(15, 1)
    assert PyGData(graph, normalize="row").train_graph.x[:2].tolist() == [[-0.75, 0.25, 0], [0, 0, 0]]
    assert PyGData(graph, normalize="standard").train_graph.x[:2].tolist() == [[-1, 1, 0], [1, -1, 0]]
    expected = torch.tensor([[-3.0, 1.0, 0.0], [3.0, -1.0, 0.0]]) / 10**0.5
    torch.testing.assert_close(PyGData(graph, normalize="centered").train_graph.x[:2], expected)


def test_directed_graph_is_symmetrized_with_warning(caplog):
    graph = make_toy_graph()
    with caplog.at_level(logging.WARNING):
        expected = PyGData(graph).train_graph.edge_index
        assert not caplog.text
        graph.edge_index = graph.edge_index[:, graph.edge_index[0] < graph.edge_index[1]]
        assert torch.equal(PyGData(graph).train_graph.edge_index, expected)
    assert "symmetrised" in caplog.text


@pytest.mark.parametrize("name", ["x", "y", "edge_index", "train_mask"])
def test_data_hash_depends_on_each_attribute(name):
    graph = make_toy_graph()
    changed = copy.deepcopy(graph)
    changed[name][..., 1] = 0
    assert PyGData(graph).data_hash == ToyData().data_hash != PyGData(changed).data_hash


@pytest.mark.parametrize(
    ("modify", "message"),
    [
        (lambda graph: graph.x[4, 2].fill_(math.nan), "feature 2 of node 4 is nan"),
        (lambda graph: graph.x[4, 2].fill_(-math.inf), "feature 2 of node 4 is -inf"),
        (lambda graph: graph.edge_index[0, 0].fill_(30), "edge index 30 is out of range"),
        (lambda graph: graph.update({"edge_weight": -torch.ones(graph.num_edges)}), "not negative"),
        (lambda graph: graph.val_mask.fill_(False), "val subset of the split is empty"),
        (lambda graph: graph.test_mask[0].fill_(True), "train and test subsets of the split overlap"),
        (lambda graph: graph.update({"y": graph.y[:9]}), "a label for each of 30 nodes"),
        (lambda graph: graph.update({"y": graph.y / 2}), "integer class ids"),
        (lambda graph: graph.update({"y": graph.y.tolist()}), "got y of type list"),
        (lambda graph: graph.update({"y": 2 * torch.eye(3)[graph.y]}), "not one-hot"),
        (lambda graph: graph.update({"class_names": ["a", "b"]}), "2 class_names, but contains 2"),
        (lambda graph: graph.pop("train_mask"), "has no train_mask"),
        (
            lambda graph: graph.update({"train_mask": torch.arange(9)}),
            "train_mask must contain True or False",
        ),
        (lambda graph: graph.update({"x": (graph.x / graph.x).to_sparse()}), r"feature \d+ of node 0 is nan"),
        (lambda graph: graph.x.mul_(0.5), "BinaryFlip requires binary features"),
    ],
)
def test_invalid_graph_raises(modify, message):
    graph = make_toy_graph()
    modify(graph)
    with pytest.raises(InputError, match=message):
        PyGData(graph, noise=[BinaryFlip(0.1)]).train_dataloader()


def test_digits_graph_is_homophilous():
    digits = DigitsData().data
    first, second = digits.y[digits.edge_index]
    assert digits.x.shape == (1797, 64)
    assert is_undirected(digits.edge_index)
    assert digits.edge_index[0].bincount().min() >= 10
    assert (first == second).float().mean() > 0.9


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
def test_sparse_features_have_dense_hashes(monkeypatch, layout):
    monkeypatch.setattr(features, "HASH_BLOCK_ENTRIES", 50)
    graph = make_toy_graph()
    data, dense = PyGData(graph.update({"x": graph.x.to_sparse(layout=layout)})), ToyData()
    assert data.data.x.is_sparse
    assert data.node_key == compute_digest(dense.data.x)
    assert data.data_hash == compute_digest(dense.data.x, dense.data.edge_index, None, graph.y, *dense.masks)


@pytest.mark.parametrize(
    ("options", "is_sparse"),
    [
        ({}, True),
        ({"normalize": "row"}, True),
        ({"normalize": "standard"}, False),
        ({"noise": [BinaryFlip(0.1)]}, False),
    ],
)
def test_sparse_features_are_processed_like_dense(options, is_sparse):
    graph = make_toy_graph()
    data = PyGData(graph.update({"x": graph.x.to_sparse()}), **options)
    assert data.train_graph.stored_x.is_sparse == is_sparse
    torch.testing.assert_close(data.train_graph.x, ToyData(**options).train_graph.x)
    assert torch.equal(data.data.x.to_dense(), make_toy_graph().x)


def test_fit_setup_trims_cache(monkeypatch):
    monkeypatch.setattr("qufg_lightning.data.cache.MAX_CACHE_BYTES", 0)
    data = ToyData()
    laplacian = data.test_graph.laplacian
    data.setup("fit")
    assert data.train_graph.laplacian is laplacian
    data.setup("fit")
    data.setup("fit")
    assert data.train_graph.laplacian is not laplacian


@pytest.mark.parametrize("batch_size", [0, 10**9])
def test_batch_size_out_of_range_raises(batch_size):
    with pytest.raises(InputError, match="batch_size must be at"):
        ToyData(batch_size=batch_size)
