from math import nan

import numpy as np
import pytest

from qufg_lightning.errors import InputError
from tests.tables import make_table_data

EDGES = "source,target\n0,1\n1,2\n"


def make_data(cells, header="label", state=None, **options):
    """Return 60 nodes whose label cells repeat `cells`."""
    rows = (f"{row}\t{row * 7 % 11}\t{cells[row % len(cells)]}\n" for row in range(60))
    data = make_table_data(EDGES, f"id\tsize\t{header}\n{''.join(rows)}", **options)
    if state:
        data.load_state_dict(state)
    return data


@pytest.mark.parametrize(
    ("cells", "header", "expected"),
    [
        (range(20), "label", "classification"),
        (range(30), "class", "classification"),
        ([f"{code:03}" for code in range(30)], "label", "classification"),
        (["1.0", "2.0"], "label", "classification"),
        (["Arts, crafts", "good", "very good", "TCP/IP", "R&D"], "label", "classification"),
        ([row / 4 for row in range(60)], "label", "regression"),
        ([f"{row},5" for row in range(60)], "label", "regression"),
        (["1\t0", "TRUE\tno", "\t1.0"], "label1\tlabel2", "multilabel"),
        ([f"{row}\t1" for row in range(9)], "label1\tlabel2", "regression"),
    ],
)
def test_task_is_inferred_from_cells(cells, header, expected):
    assert make_data(cells, header, label_column=f"{header[:5]}*").task_name == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (range(21), "21 distinct integers.*--data.task"),
        ([f"{row}.0" for row in range(-20, 20)], "40 distinct integers.*--data.task"),
        (["1.5", "2", "2.5"], "3 distinct numbers.*--data.task"),
        (["a", "a;b", "c"], "row 3.*--data.label_separator ';'"),
        (["1", "2", "3", "1|2"], r"--data.label_separator '\|'"),
        (["1", "2", "3", "1,2", "2,3"], "--data.label_separator"),
        (["a, b", "b, c"], "--data.label_separator ','"),
        (["a", "b", "c", "a b", "b c", "a c"], "--data.label_separator ' '"),
        ([f"{row}%" for row in range(30)], "has a unit"),
    ],
)
def test_ambiguous_cells_require_option(cells, message):
    with pytest.raises(InputError, match=message):
        _ = make_data(cells).data
    assert make_data(cells, task="classification").num_classes == len(cells)


def test_target_columns_keep_units_and_missing_cells(caplog):
    options = {"label_column": ["b", "a"], "missing_values": [-99]}
    data = make_data(["1000000001.25\t-3", "\t4", "-99\tNA", "7\t8"], "a\tb", **options)
    np.testing.assert_equal(data.data.y[:3].numpy(), [[-3, 1000000001.25], [4, nan], [nan, nan]])
    assert (data.class_names, data.data.feature_names) == (["b", "a"], ["size"])
    assert sum(data.masks)[:3].tolist() == [1, 1, 0]
    assert "leaks" not in caplog.text


@pytest.mark.parametrize(
    ("cells", "separator"), [(["b; a", "c;", "", ";"], ";"), (["['b', 'a']", "['c']", "", "[]"], ",")]
)
def test_label_lists_become_indicators(cells, separator):
    data = make_data(cells, label_separator=separator)
    assert (data.task_name, data.class_names) == ("multilabel", ["a", "b", "c"])
    np.testing.assert_equal(data.data.y[:4].numpy(), [[1, 1, 0], [0, 0, 1], [nan] * 3, [0, 0, 0]])


@pytest.mark.parametrize(
    ("cells", "header", "options", "message"),
    [
        (["1.5", "high"], "label", {"task": "regression"}, "row 3.*'high' is not a finite number"),
        (["1.5", "inf"], "label", {"task": "regression"}, "row 3.*'inf' is not a finite number"),
        (["a;b"], "label", {"task": "multilabel"}, "--data.label_separator"),
        (["a;b", "NA"], "label", {"label_separator": ";"}, "null marker"),
        (["a;b"], "label", {"label_separator": ";", "task": "regression"}, "not regression"),
        (["1\t0"], "a\tb", {"label_column": ["a", "b"], "task": "classification"}, "needs 1 label_column"),
        (["1\t-1", "0\t1"], "a\tb", {"label_column": ["a", "b"]}, "use 0, 1 and empty cells"),
        (["1\t0"], "a\tb", {"label_column": ["a", "c*"]}, r"no column 'c\*'"),
        (["1\t0"], "a\tb", {"label_column": ["a", "a"]}, "different columns"),
        (["1\t0"], "a\tb", {"label_column": ["a", "b"], "feature_columns": ["b"]}, "cannot be a feature"),
        (["1"], "a", {"task": "regression"}, "no labels to train on"),
    ],
)
def test_invalid_label_columns_raise(cells, header, options, message):
    with pytest.raises(InputError, match=message):
        _ = make_data(cells, header, **options).num_classes


def test_restored_target_columns_are_matched_by_name():
    options = {"label_column": "y*"}
    state = make_data([f"{row}\t{-row}" for row in range(9)], "y1\ty2", **options).state_dict()
    for cells, header, expected in [("0\t1", "y2\ty1", [1, 0]), ("5", "y2", [nan, 5]), ("5", "z", [nan] * 2)]:
        data = make_data([cells], header, state, **options)
        assert (data.task_name, data.class_names) == ("regression", ["y1", "y2"])
        np.testing.assert_equal(data.data.y[0].numpy(), expected)


def test_restored_label_lists_ignore_new_labels(caplog):
    state = make_data(["a;b", "c"], label_separator=";").state_dict()
    assert make_data(["d;c"], state=state, label_separator=";").data.y[0].tolist() == [0, 0, 1]
    assert "'d' did not occur in training" in caplog.text
    with pytest.raises(InputError, match="null marker"):
        _ = make_data(["c", "NA"], state=state, label_separator=";").data


def test_similar_labels_in_lists_warn(caplog):
    assert make_data(["a;b", "A"], label_separator=";").num_classes == 3
    assert "'A' and 'a' differ" in caplog.text


def test_feature_that_is_a_multiple_of_target_warns(caplog):
    _ = make_data([f"{row / 4}\t{row * 25 + 3}" for row in range(60)], "label\tcents").data
    assert "column 'cents' is a linear function" in caplog.text
    assert "'size' is" not in caplog.text
