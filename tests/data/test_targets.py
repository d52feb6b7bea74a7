import math

import pytest
import torch
from torch.testing import assert_close

from qufg_lightning.data.labels import get_label_mask, hide_labels
from qufg_lightning.datamodules import KFoldSplit, PerClassSplit, PyGData, PyGSetData, RatioSplit
from qufg_lightning.errors import InputError
from qufg_lightning.noise import WrongLabels
from tests.toy import make_toy_graph
from tests.toy_graphs import make_toy_graphs
from tests.toy_typed import make_toy_typed_graph

NODES = torch.arange(90)
NUMBERS = torch.stack([NODES / 7, NODES.double().square() + 1e9 + 0.25], 1)
INDICATORS = torch.stack([NODES % 2 == 0, NODES % 3 == 0, NODES % 18 == 1], 1).float()


def make_data(y, state=None, names=None, **options):
    data = PyGData(make_toy_graph(90).update({"y": y, "class_names": names}), **options)
    if state:
        data.load_state_dict(state)
    return data


def assert_equal(actual, expected):
    assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize(
    ("y", "task", "width"),
    [
        (NODES % 30, "classification", 30),
        (NODES % 20 * 5.0, "classification", 20),
        (torch.eye(3)[NODES % 3], "classification", 3),
        (NODES / 7, "regression", 1),
        (-NUMBERS, "regression", 2),
        (torch.stack([NODES, NODES % 2], 1), "regression", 2),
        (INDICATORS, "multilabel", 3),
        (INDICATORS.bool(), "multilabel", 3),
    ],
)
def test_task_is_inferred_from_y(y, task, width):
    data = make_data(y)
    assert (data.task_name, data.num_classes) == (task, width)
    dtype = {"classification": torch.long, "multilabel": torch.float32, "regression": torch.float64}[task]
    assert data.data.y.dtype == dtype


@pytest.mark.parametrize("y", [NODES - 40, NODES * 3, NODES.float(), NODES % 4 / 2, 2 * INDICATORS - 1])
def test_ambiguous_y_requires_task(y):
    with pytest.raises(InputError, match=r"--data\.task"):
        _ = make_data(y).data
    assert_equal(make_data(y, task="regression").data.y, y.double().reshape(90, -1))


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (NODES / 7, {"task": "classification"}, "integer class ids"),
        (INDICATORS, {"task": "classification"}, "not one-hot"),
        (NUMBERS, {"task": "multilabel"}, "0, 1 or NaN"),
        (1 / NODES, {}, "must be finite"),
        (NUMBERS, {"names": ["a"]}, "2 columns, but there are 1 class_names"),
        (NUMBERS, {"split": PerClassSplit()}, "one class per node"),
        (NUMBERS * torch.tensor([1, math.nan]), {"names": ["a", "b"]}, r"\['b'\] have no value"),
        (NUMBERS, {"noise": [WrongLabels(0.1, "next")]}, "requires classification"),
    ],
)
def test_invalid_targets_raise(y, options, message):
    with pytest.raises(InputError, match=message):
        make_data(y, **options).train_dataloader()


@pytest.mark.parametrize("batch_size", [None, 7])
def test_batches_have_exact_targets_and_no_held_out_values(batch_size):
    y = NUMBERS.clone()
    y[0], y[1, 0] = math.nan, math.nan
    data = make_data(y, batch_size=batch_size)
    assert data.masks.train[:2].tolist() == [False, True]
    assert_equal(data.train_graph.y, hide_labels(y, data.masks.train))
    assert_equal(data.train_graph.train_mask, data.masks.train)
    assert_equal(data.train_graph.to("cpu", torch.float16).y, data.train_graph.y)
    for loader, count in [(data.train_dataloader(), 29), (data.predict_dataloader(), 90)]:
        batches = [batch.to("cpu", torch.float16) for batch in loader]
        indices = torch.cat([batch.indices for batch in batches])
        assert len(indices.unique()) == count
        assert_equal(torch.cat([batch.labels for batch in batches]), y[indices])


@pytest.mark.parametrize("split", [RatioSplit(), KFoldSplit(5)])
def test_splits_distribute_rare_label_and_incomplete_target(split):
    is_rare = INDICATORS[:, 2].bool()
    incomplete = torch.stack([NUMBERS[:, 0], NUMBERS[:, 1].where(is_rare, math.nan)], 1)
    for repeat in range(5):
        for y in (INDICATORS, incomplete):
            masks = make_data(y, split=split, repeat=repeat).masks
            assert (sum(masks) == 1).all()
            assert [int(is_rare[mask].sum()) for mask in masks] == [3, 1, 1]


def test_regression_split_is_independent_of_target_values():
    assert_equal(*(make_data(y, split=RatioSplit()).masks for y in (NUMBERS, NUMBERS.sin())))


def test_restored_state_keeps_task_and_columns():
    state = make_data(NUMBERS, names=["a", "b"]).state_dict()
    assert_equal(make_data(NUMBERS.flip(1), state, ["b", "a"]).data.y, NUMBERS)
    assert make_data(INDICATORS[:, :2], state).task_name == "regression"
    unlabelled = make_data(None, state, noise=[WrongLabels(0.5)])
    assert unlabelled.data.y.shape == (90, 2)
    assert not get_label_mask(unlabelled.test_graph.y).any()
    with pytest.raises(InputError, match="was trained on"):
        _ = make_data(NODES / 7, state).data
    with pytest.raises(InputError, match="trained for regression"):
        _ = make_data(NODES % 2, state, task="classification").data
    with pytest.raises(InputError, match="used to train or select"):
        make_data(NUMBERS, state, split=RatioSplit()).test_dataloader()


def test_state_without_task_is_classification():
    state = make_data(NODES % 30 * 3, task="classification").state_dict()
    del state["task"]
    assert make_data(NODES % 30 * 3, state).num_classes == 30


def test_wrong_labels_copy_training_rows():
    data = make_data(NUMBERS, noise=[WrongLabels(0.2)])
    train, y = data.masks.train, data.train_graph.y
    assert (y != NUMBERS)[train].any(1).sum() == 6
    assert (y[train, None] == NUMBERS[train]).all(2).any(1).all()
    assert y[~train].isnan().all()


def test_regression_on_typed_graph():
    graph = make_toy_typed_graph()
    graph["paper"].y = torch.rand(graph["paper"].num_nodes)
    data = PyGData(graph)
    assert data.task_name == "regression"
    assert_equal(data.train_graph.train_mask, data.masks.train)


def test_regression_on_graph_set():
    graphs = [graph.update({"y": y[None]}) for graph, y in zip(make_toy_graphs(), NUMBERS, strict=False)]
    graphs[3].y = None
    data = PyGSetData(graphs)
    assert (data.task_name, data.num_classes, int(sum(data.masks).sum())) == ("regression", 2, 40)
    (batch,) = data.test_dataloader()
    assert_equal(batch.labels, NUMBERS[batch.indices])


def test_graph_set_rejects_several_labels():
    graphs = [graph.update({"y": y[None]}) for graph, y in zip(make_toy_graphs(), INDICATORS, strict=False)]
    with pytest.raises(InputError, match="multi-label classification of graphs"):
        _ = PyGSetData(graphs).data
