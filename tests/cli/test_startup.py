"""Commands in a new process, where imports are lazy and the imported objects are frozen."""

import gc
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

from tests.runs import TOY, read_events, read_saved_metrics

CLUB = Path(__file__).parents[2] / "examples" / "club"
USER_MODULE = """
import gc
import sys

import pytorch_lightning as pl
import torch
import torch_geometric


class Probe(pl.Callback):
    def on_fit_start(self, trainer, module):
        layer = torch_geometric.nn.SAGEConv(2, 3, aggr="softmax")
        output = torch.compile(layer, backend="eager")(torch.ones(2, 2), torch.tensor([[0], [1]]))
        assert output.shape == (2, 3)
        assert gc.isenabled() and gc.get_freeze_count() > 0
        assert sys.version_info < (3, 15) or sys.get_lazy_imports() == "normal"
        self.file = open("unclosed.txt", "w")
        self.file.write("flushed at exit")
"""


def run_command(*arguments, python_options=()):
    command = [sys.executable, *python_options, "-m", "qufg_lightning", *map(str, arguments)]
    process = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert process.returncode == 0, process.stderr
    return process


def test_call_with_arguments_keeps_process_settings(qufg):
    freeze_count = gc.get_freeze_count()
    qufg("fit", *TOY, "--trainer.max_epochs=1")
    assert gc.isenabled() and gc.get_freeze_count() <= freeze_count


@pytest.mark.slow
def test_fit_skips_unused_libraries_and_matches_eager_imports(qufg):
    arguments = ["fit", *TOY, "--model.network=QUFG", "--trainer.max_epochs=2"]
    process = run_command(*arguments, python_options=["-X", "importtime"])
    assert read_saved_metrics(process.stdout) == read_saved_metrics(qufg(*arguments))
    assert "band_responses/0" in read_events(re.search("Saved in (.*)", process.stdout)[1]).Tags()["images"]
    modules = {line.rpartition("| ")[2].strip() for line in process.stderr.splitlines()}
    assert "torch" in modules
    if sys.version_info >= (3, 15):
        assert modules.isdisjoint({"pandas", "pyarrow", "scipy.signal", "torch_geometric.llm"})


@pytest.mark.slow
def test_short_class_names_and_user_module():
    Path("user_module.py").write_text(USER_MODULE)
    callbacks = ["+=user_module.Probe", "+=EarlyStopping", ".monitor=val/loss"]
    dataset = ["--data=PyGData", "--data.dataset=KarateClub", "--data.split=RatioSplit"]
    options = [f"--trainer.callbacks{callback}" for callback in callbacks]
    process = run_command("fit", *dataset, *options, "--trainer.max_epochs=1", *TOY[1:])
    assert [line.split(":")[0] for line in process.stderr.splitlines()] == ["Direction", "Task"]
    assert Path("unclosed.txt").read_text() == "flushed at exit"


@pytest.mark.slow
def test_table_data_help():
    assert "--data.edges" in run_command("fit", "--data.help=TableData").stdout.replace("init_args.", "")


@pytest.mark.slow
def test_tune_tables_with_two_workers():
    tables = {"data.edges": str(CLUB / "friendships.csv"), "data.nodes": str(CLUB / "members.csv")}
    options = {"data": "TableData", **tables, "data.label_column": "activity", "trainer.max_epochs": 2}
    space = {"model.learning_rate": {"low": 0.001, "high": 0.05}}
    study = {"base": "digits/qufg", "options": options, "space": space, "trials": 2, "test_seeds": 1}
    Path("study.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
    assert "leaked" not in run_command("tune", "study.yaml", "--output=out", "--workers=2").stderr
    assert list(pd.read_csv("out/trials.csv")["state"]) == ["complete"] * 2


@pytest.mark.slow
def test_fit_with_two_ranks():
    process = run_command(
        "fit", *TOY, "--trainer.devices=2", "--trainer.strategy=ddp", "--trainer.max_epochs=2"
    )
    assert "test/accuracy" in read_saved_metrics(process.stdout)
