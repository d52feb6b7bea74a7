import os
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from qufg_lightning.callbacks.prediction_writer import PredictionWriter
from qufg_lightning.experiments import Run
from tests.batched import FORMS
from tests.runs import read_saved_metrics
from tests.tables import CLUB

TRAINER_OPTIONS = ["--trainer.accelerator=cpu", "--trainer.enable_progress_bar=false"]
TABLE_OPTIONS = ["--data.edges=friendships.csv", "--data.nodes=members.csv", "--data.label_column=activity"]
PROBABILITY_COLUMNS = ["probability_chess", "probability_climbing", "probability_rowing"]
PUBLISHED_TABLES = {
    "cora_linqs": (
        "--data.edges {}/cora.cites --data.nodes {}/cora.content --data.label_column -1",
        2708,
        0.8,
    ),
    "lastfm_asia": ("--data.edges {}/edges.csv --data.nodes {}/target.csv", 7624, 0.8),
    "twitch_karateclub": (
        "--data.edges {}/edges.csv --data.nodes {}/target.csv --data.features {}/features.csv",
        7126,
        0.57,
    ),
    "twitch_PTBR": (
        "--data.edges {}/PTBR_edges.csv --data.nodes {}/PTBR_target.csv --data.features {}/PTBR.json "
        "--data.id_column new_id --data.label_column mature",
        1912,
        0.66,
    ),
}


def fit_checkpoint(*options):
    return Run([*options, *TRAINER_OPTIONS, "--trainer.max_epochs=3"]).fit(figures=False).folder / "best.ckpt"


def read_predictions(path):
    return pd.read_csv(path, dtype={"id": str, "prediction": str}, keep_default_na=False)


@pytest.fixture
def members():
    shutil.copytree(CLUB, ".", dirs_exist_ok=True)
    return pd.read_csv("members.csv", dtype=str)


@pytest.fixture
def predict(qufg):
    def run_predict(checkpoint, *options, nodes=None, status=0):
        if nodes is not None:
            nodes.to_csv("newer.csv", index=False)
            options += ("--data.nodes=newer.csv",)
        stdout = qufg(
            "predict",
            f"--ckpt_path={checkpoint}",
            "--output=out.csv",
            *TRAINER_OPTIONS,
            *options,
            status=status,
        )
        return stdout if status else read_predictions("out.csv")

    return run_predict


@pytest.mark.parametrize("form", FORMS)
def test_each_row_is_written_once_in_order(form, predict, monkeypatch):
    checkpoint, row_counts = fit_checkpoint(*FORMS[form]), []
    original = PredictionWriter.on_predict_batch_end

    def record_batch(self, trainer, *args):
        original(self, trainer, *args)
        row_counts.append(self.num_rows)
        assert not any(trainer.predict_loop._predictions)

    monkeypatch.setattr(PredictionWriter, "on_predict_batch_end", record_batch)
    trust_option = "--trust_code=true"
    table = predict(checkpoint, trust_option, "--embeddings")

    run = Run(
        [
            f"--ckpt_path={checkpoint}",
            trust_option,
            "--data.batch_size=1000" if form != "full" else trust_option,
        ]
    )
    run.restore()
    (batch,), network = run.data.predict_dataloader(), run.model.network.eval()
    with torch.no_grad():
        expected, embeddings = network(batch.graph).softmax(1), network.embed(batch.graph)
    assert list(table["id"]) == list(map(str, range(len(expected))))
    assert list(table["prediction"]) == [run.data.class_names[best] for best in expected.argmax(1)]
    np.testing.assert_allclose(table.filter(like="probability_"), expected, atol=1e-5)
    np.testing.assert_allclose(table.filter(like="embedding_"), embeddings, atol=1e-4)
    for name, mask in run.data.masks._asdict().items():
        assert list(table["split"] == name) == mask.tolist()
    assert form == "full" or np.diff([0, *row_counts]).max() <= 8


@pytest.mark.parametrize("network", [[], ["--model.network=LabelPropagation"]])
def test_reordered_rows_and_columns(network, members, predict):
    members.rename(columns={"id": "member"}).to_csv("members.csv", index=False)
    checkpoint = fit_checkpoint(*TABLE_OPTIONS[:2], "--data.label_column=-1", *network)
    first = predict(checkpoint)
    assert list(first) == ["id", "prediction", *PROBABILITY_COLUMNS, "split"]
    assert list(first["id"]) == list(members["id"])
    second = predict(checkpoint, nodes=members.rename(columns={"id": "Member"}).iloc[::-1, ::-1])
    pd.testing.assert_frame_equal(second[::-1].reset_index(drop=True), first, atol=1e-5)


@pytest.mark.parametrize("labels", ["all", "two", "no column"])
def test_new_nodes_use_stored_encoders(labels, members, predict):
    checkpoint = fit_checkpoint(
        *TABLE_OPTIONS, "--model.network.experts=[bands, raw, features]"
    )  # no label propagation
    before = predict(checkpoint)
    members.loc[120] = ["=new()", "9000", "", "Bern", "sailing"]
    if labels == "two":
        members.loc[2:, "activity"] = ""
    after = predict(checkpoint, nodes=members.drop(columns=["activity"] * (labels == "no column")))
    assert after["id"][120] == "'=new()"
    assert after[PROBABILITY_COLUMNS].sum(axis=1).to_numpy() == pytest.approx(1, abs=1e-5)
    # The new node has no edge. Its outlier age must not change the stored mean.
    np.testing.assert_allclose(after[PROBABILITY_COLUMNS][:120], before[PROBABILITY_COLUMNS], atol=5e-3)


def test_missing_or_invalid_feature_column(members, predict):
    checkpoint = fit_checkpoint(*TABLE_OPTIONS)
    assert "newer.csv has no column 'age'" in predict(checkpoint, nodes=members.drop(columns="age"), status=2)
    members.loc[3, "age"] = "old"
    assert "newer.csv, row 5, column 'age': 'old'" in predict(checkpoint, nodes=members, status=2)


def test_per_node_gains_reject_other_nodes(members, predict):
    checkpoint = fit_checkpoint(*TABLE_OPTIONS, "--model.network=QUFG", "--model.network.gains=node")
    for nodes in (members[::-1], pd.concat([members, members[:1].assign(id="new")])):
        assert "per-node gains" in predict(checkpoint, nodes=nodes, status=2)
    assert not list(Path().glob("*out*")) + list(Path().glob(".partial*"))
    assert len(predict(checkpoint)) == 120


def test_output_cannot_overwrite_input(members, predict):
    checkpoint = fit_checkpoint(*TABLE_OPTIONS)
    for output in ("friendships.csv", "newer.csv", "members.csv"):
        assert "would overwrite" in predict(checkpoint, f"--output={output}", nodes=members, status=2)
    assert Path("members.csv").read_bytes() == (CLUB / "members.csv").read_bytes()


@pytest.mark.parametrize(("variable", "directory"), [("HOME", "~/"), ("QUFG_DATA", "")])
def test_output_cannot_overwrite_resolved_training_table(variable, directory, members, predict, monkeypatch):
    Path("external").mkdir()
    Path("members.csv").rename("external/members.csv")
    monkeypatch.setenv(variable, str(Path("external").resolve()))
    checkpoint = fit_checkpoint(*TABLE_OPTIONS, f"--data.nodes={directory}members.csv")
    assert "would overwrite" in predict(checkpoint, "--output=external/members.csv", nodes=members, status=2)


def test_invalid_options(qufg, members, predict):
    assert "--ckpt_path" in qufg("predict", status=2)
    assert ".parquet" in predict(fit_checkpoint(*TABLE_OPTIONS), "--output=out.txt", status=2)


@pytest.mark.parametrize("label", ["true", "007", "Q1 (main), 2024", "null value"])
def test_option_strings_round_trip_through_checkpoint(label, members, predict):
    members.rename(columns={"activity": label}).to_csv("members.csv", index=False, sep="|")
    options = ["--data.label_column", label, "--data.separator", "{nodes: '|', edges: ','}"]
    assert list(predict(fit_checkpoint(*TABLE_OPTIONS[:2], *options)))[2:-1] == PROBABILITY_COLUMNS


def test_typed_graph(members, predict):
    members[["town", "id"]].rename(columns={"id": "member"}).to_csv("homes.csv", index=False)
    friendship_relation, residence_relation = "member-knows-member: friendships.csv", "member-town: homes.csv"
    edges = f"--data.edges={{{friendship_relation}, {residence_relation}}}"
    checkpoint = fit_checkpoint(
        edges, "--data.nodes={member: members.csv}", TABLE_OPTIONS[2], "--model.network=MetaPathQUFG"
    )
    first = predict(checkpoint)
    assert list(first["id"]) == list(members["id"])
    pd.testing.assert_frame_equal(
        predict(checkpoint, f"--data.edges={{{residence_relation}, {friendship_relation}}}"), first
    )


def test_documented_walkthrough(qufg):
    shutil.copytree(CLUB, "examples/club")
    page = (CLUB.parent.parent / "docs/tables.md").read_text(encoding="utf-8").partition("\n## Files")[0]
    fit_command, predict_command = re.findall(r"(?m)^qufg (.*)", page.replace("\\\n", ""))[:2]
    stdout = qufg(*shlex.split(fit_command))
    assert read_saved_metrics(stdout)["val/accuracy"] > 0.8
    assert all(line in stdout for line in re.search(r"(?s)```text\n(.*?)```", page)[1].splitlines())
    assert "Wrote 120 predictions" in qufg(*shlex.split(predict_command))


@pytest.mark.real_data
@pytest.mark.parametrize("name", PUBLISHED_TABLES)
def test_published_tables(name, qufg, predict):
    command, num_nodes, min_accuracy = PUBLISHED_TABLES[name]
    directory = str(Path(os.environ["QUFG_DATA"], "tables", name))
    stdout = qufg("fit", *(token.format(directory) for token in command.split()), *TRAINER_OPTIONS)
    assert read_saved_metrics(stdout)["val/accuracy"] > min_accuracy  # above the majority class frequency
    assert predict(next(Path("logs").rglob("best.ckpt")))["id"].nunique() == num_nodes
