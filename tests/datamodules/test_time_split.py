import pytest
import torch

from qufg_lightning.datamodules import PyGData, TimeSplit
from qufg_lightning.errors import InputError
from tests.tables import make_table_data
from tests.toy import make_toy_graph

DATES = [f"2024-01-{day:02}" for day in range(1, 11)]


def make_data(times, state=None, **options):
    rows = (f"n{row},{row % 3},{time},{'ab'[row % 2]}\n" for row, time in enumerate(times))
    nodes = f"id,size,seen,label\n{''.join(rows)}"
    data = make_table_data("source,target\nn0,n1\n", nodes, time_column="seen", **options)
    if state:
        data.load_state_dict(state)
    return data


def get_subsets(data):
    return "".join("TVS"[index] for index in torch.stack(data.masks).byte().argmax(0))


@pytest.mark.parametrize(
    ("times", "split", "expected"),
    [
        (DATES[::-1], None, "SSVVTTTTTT"),
        ([10, 9, 1.5, -1, 100], None, "VTTTS"),
        ([1, 1, 1, 1, 2, 2, 2, 3, 3, 4], None, "TTTTTTTVVS"),
        ([1] * 8 + [2, 3], TimeSplit(0.1, 0.1), "TTTTTTTTVS"),
        (["2024-01-01T23:00-02:00", "2024-01-02T00:30Z", "2024-01-03"], None, "VTS"),
        (DATES, TimeSplit(val_start="2024-01-03", test_start="2024-01-06"), "TTVVVSSSSS"),
        (range(2018, 2023), TimeSplit(val_start=2019, test_start=2022), "TVVVS"),
    ],
)
def test_subsets_follow_time_and_keep_ties(times, split, expected):
    assert get_subsets(make_data(times, split=split)) == expected


def test_time_feature_is_opt_in():
    assert make_data(DATES).data.feature_names == ["size"]
    assert make_data(DATES, feature_columns=["seen"]).data.feature_names == ["seen"]


def test_restored_split_keeps_its_boundaries():
    state = make_data(range(10)).state_dict()
    newer = make_data([*range(10), 2, 7, *range(10, 20)], state)
    assert get_subsets(newer) == "TTTTTTVVSS" + "TV" + "S" * 10
    assert len(newer.test_dataloader().batch.nodes) == 12


def test_pyg_attribute_ignores_unlabelled_nodes():
    graph = make_toy_graph().update({"year": torch.arange(30)[:, None]})
    graph.y[20:] = -1
    masks = PyGData(graph, split=TimeSplit(attribute="year")).masks
    assert [mask.nonzero().max().item() for mask in masks] == [11, 15, 19]
    with pytest.raises(InputError, match="no attribute 'time'"):
        _ = PyGData(graph, split=TimeSplit()).masks


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        ([1, 2, "", 4], {}, "row 4.*each labelled node needs a time"),
        (["01/02/2024"] * 4, {}, "not a number or an ISO 8601 date"),
        ([1, 1, 2, 2], {}, "at least 3 distinct times"),
        (DATES, {"val_start": 2023, "test_start": 2024}, "train subset of the split is empty"),
        (DATES, {"val_start": 1}, "set both"),
        (DATES, {"val_start": 2, "test_start": 2}, "must precede"),
        (DATES, {"val_start": "May", "test_start": "June"}, "ISO 8601 date, got 'May'"),
    ],
)
def test_invalid_times_raise(times, options, message):
    with pytest.raises(InputError, match=message):
        _ = make_data(times, split=TimeSplit(**options)).masks
