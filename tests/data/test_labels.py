import math

import pytest
import torch

from qufg_lightning.datamodules import PyGData, PyGSetData
from qufg_lightning.errors import InputError
from tests.toy import make_toy_graph
from tests.toy_graphs import make_toy_graphs
from tests.toy_typed import make_toy_typed_graph


def make_data(labels, state=None, **attributes):
    """Return a data module whose 30 nodes repeat `labels`."""
    y = torch.tensor(labels)[torch.arange(30) % len(labels)]
    data = PyGData(make_toy_graph().update({"y": y, **attributes}))
    if state:
        data.load_state_dict(state)
    return data


@pytest.mark.parametrize(
    ("labels", "expected", "names"),
    [
        ([2021, 2019, 10**12], [1, 0, 2], ["2019", "2021", "1000000000000"]),
        ([1.0, math.nan, 2.0, -100.0], [0, -1, 1, -1], ["1", "2"]),
        ([True, False], [1, 0], ["0", "1"]),
        ([[5], [3]], [1, 0], ["3", "5"]),
        ([[0, 0, 1], [1, -1, -1], [math.nan, 0, 0]], [1, 0, -1], ["0", "2"]),
    ],
)
def test_class_ids_become_consecutive_indices(labels, expected, names):
    data = make_data(labels)
    assert data.data.y[: len(labels)].tolist() == expected
    assert (data.class_names, data.num_classes) == (names, len(names))


def test_class_id_gaps_in_typed_graph_and_graph_set():
    typed_graph = make_toy_typed_graph()
    typed_graph["paper"].y = 10 * typed_graph["paper"].y
    assert PyGData(typed_graph).class_names == ["0", "10", "20"]
    data = PyGSetData([graph.update({"y": 7 - 3 * graph.y}) for graph in make_toy_graphs(4)])
    assert (data.class_names, data.data.y.tolist()) == (["4", "7"], [1, 0, 1, 0])


def test_negative_label_is_not_a_class():
    with pytest.raises(InputError, match=r"found 1\. Negative labels are ignored"):
        _ = make_data([-1, 1]).num_classes


def test_numpy_attributes_are_converted():
    graph = make_toy_graph()
    arrays = {name: value.numpy() for name, value in graph}
    arrays["train_mask"] = arrays["train_mask"].astype(int)
    assert PyGData(make_toy_graph().update(arrays)).data_hash == PyGData(graph).data_hash


def test_restored_class_ids_keep_their_indices():
    state = make_data([2019, 2020, 2021]).state_dict()
    data = make_data([2021, 2020], state)
    assert (data.data.y[:2].tolist(), data.class_names) == ([2, 1], ["2019", "2020", "2021"])
    assert make_data([-1], state).num_classes == 3
    with pytest.raises(InputError, match=r"not trained on: \[2022\]"):
        _ = make_data([2020, 2022], state).data


def test_restored_class_names_keep_their_indices():
    state = make_data([0, 1, 2], class_names=["a", "b", "c"]).state_dict()
    data = make_data([0, 1], state, class_names=["c", "a"])
    assert (data.data.y[:2].tolist(), data.class_names) == ([2, 0], ["a", "b", "c"])
    with pytest.raises(InputError, match=r"not trained on: \['d'\]"):
        _ = make_data([0, 1], state, class_names=["c", "d"]).data


def test_state_without_class_ids_keeps_gaps():
    """Version 0.2.0 has an output for each id from 0 to the largest."""
    data = make_data([1, 4, 2], {"key": "", "class_names": list("01234"), "moments": None})
    assert (data.data.y[:3].tolist(), data.num_classes) == ([1, 4, 2], 5)
    assert make_data([4], data.state_dict()).data.y[0] == 4
