"""Scores on newer tables never include nodes that the checkpoint was fitted on."""

import pytest
import torch

from qufg_lightning.datamodules import KFoldSplit, RatioSplit
from qufg_lightning.datamodules.splits import Masks, Split
from qufg_lightning.errors import InputError
from tests.tables import make_table_data


class RowOrderSplit(Split):
    def masks(self, data, repeat=0):
        return Masks(*(torch.arange(len(data.y)) % 3 == index for index in range(3)))


def make_data(nodes=range(60), state=None, get_id=str, get_subset=None, **options):
    header = "id,size,label" + (",split" if get_subset else "")
    rows = [f"{get_id(i)},{i * i},{i % 2}" + (f",{get_subset(i)}" if get_subset else "") for i in nodes]
    data = make_table_data(
        f"source,target\n{get_id(20)},{get_id(21)}\n", "\n".join([header, *rows]), **options
    )
    if state:
        data.load_state_dict(state)
    return data


def get_ids(data, mask):
    return {data.data.node_ids[node] for node in mask.nonzero().flatten()}


def assert_is_prediction_only(data, message):
    for create_loader in (data.val_dataloader, data.test_dataloader):
        with pytest.raises(InputError, match=message):
            create_loader()
    assert len(data.predict_dataloader().batch.indices) == data.num_nodes


@pytest.mark.parametrize(
    ("get_id", "message"),
    [
        ("{:03}".format, "48 of the 48 .* ids .* not found"),
        (lambda i: (i + 2) % 60, "60 ids have the features"),
    ],
)
def test_rewritten_ids_are_not_scored(get_id, message):
    data = make_data(state=make_data().state_dict(), get_id=get_id)
    assert_is_prediction_only(data, message)
    assert not (data.verified_masks.val | data.verified_masks.test).any()


def test_new_ids_are_not_scored_if_stored_ids_are_missing(caplog):
    trained = make_data()
    data = make_data(state=trained.state_dict(), get_id=lambda i: f"{i:02}")
    expected = get_ids(trained, trained.masks.test) - set("0123456789")
    assert {data.data.node_ids[node] for node in data.test_dataloader().batch.indices} == expected
    assert "are not scored" in caplog.text


@pytest.mark.parametrize(
    ("original", "changed"),
    [
        ({}, {"repeat": 1}),
        ({}, {"split": RatioSplit(seed=1)}),
        (
            {"split": RowOrderSplit()},
            {"split": RowOrderSplit(), "nodes": [59, *range(59)]},
        ),
        ({"get_subset": lambda i: Masks._fields[i % 3]}, {"get_subset": lambda i: Masks._fields[i // 20]}),
    ],
    ids=["repeat", "seed", "custom_split", "split_column"],
)
def test_changed_split_is_not_scored(original, changed):
    trained = make_data(**original)
    data = make_data(state=trained.state_dict(), **changed)
    assert_is_prediction_only(data, r"\d+ (val|test) nodes were used to train or select")
    assert get_ids(data, data.verified_masks.train) >= get_ids(trained, trained.masks.train)
    assert get_ids(data, data.verified_masks.test) <= get_ids(trained, trained.masks.test)


def test_checkpoint_without_hashes_requires_unchanged_tables():
    state = make_data().state_dict()
    state = {key: state[key] for key in ("key", "class_names", "moments", "tables")}
    assert len(make_data(state=state).test_dataloader().batch.indices) == 12
    assert_is_prediction_only(make_data(range(61), state), "version 0.1.0")
    assert_is_prediction_only(make_data(state=state, repeat=1), "version 0.1.0")


def test_resumed_state_keeps_removed_training_nodes():
    original = make_data().state_dict()
    resumed = make_data(range(15, 60), original).state_dict()
    assert set(resumed["parts"][0].tolist()) == set(original["parts"][0].tolist())


def test_stored_hashes_are_stable():
    state = make_data().state_dict()
    assert state["ids"][:2].tolist() == [8872142683093127234, -3157587362705734650]
    assert state["rows"][:2].tolist() == [-1083269253, -1083282617]
    assert state["split_key"] == "1f17410563cae9371be473058af62be1"
    assert (
        make_data(split=RatioSplit(), repeat=1).state_dict()["split_key"]
        == "5314dbfc5d3306f0722d86b9a230ffd5"
    )
    assert make_data(split=KFoldSplit()).state_dict()["split_key"] == "904f9eb7a26985e6a265eaaf58e7db5e"
