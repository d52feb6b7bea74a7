"""A small study, process helpers, and classes that inject faults."""

import errno
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import ClassVar

import optuna
import pandas as pd
import pytorch_lightning as pl
import torch
import yaml
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend

from qufg_lightning.modules import Metric, NodeClassifier
from qufg_lightning.networks import GCN
from tests.toy import ToyData

LEARNING_RATE = "model.learning_rate"
TOY_OPTIONS = {"data": "tests.toy.ToyData", "trainer.max_epochs": 4, "trainer.accelerator": "cpu"}


def write_study(**overrides):
    study = {
        "options": {**TOY_OPTIONS, "model.network": "GCN", "model.monitor": "val/accuracy", "test": False},
        "trials": 3,
        "space": {LEARNING_RATE: {"low": 0.001, "high": 0.3, "log": True}},
    }
    Path("toy.yaml").write_text(yaml.safe_dump(study | overrides, sort_keys=False))
    return "toy.yaml"


def read_trials(directory="out"):
    return pd.read_csv(f"{directory}/trials.csv", keep_default_na=False, na_values=[""])


def open_study(directory="out"):
    return optuna.load_study(
        study_name=None, storage=JournalStorage(JournalFileBackend(f"{directory}/study.journal"))
    )


def start_command(*arguments):
    """Start `qufg` in a new process group."""
    return subprocess.Popen(
        [sys.executable, "-m", "qufg_lightning", *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        # If pytest runs as a background job, the child would inherit SIG_IGN for SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def wait_until(condition, timeout=240):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


class FaultyNetwork(GCN):
    """Injects the fault that `fault` or a marker file in the working directory selects."""

    def __init__(self, in_channels: int, num_classes: int, fault: str = "none"):
        super().__init__(in_channels, num_classes)
        self.fault = fault

    def forward(self, graph):
        if Path("interrupt").exists():
            Path("interrupt").unlink()
            raise KeyboardInterrupt
        if Path("disk-full").exists():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        while Path("pause").exists():
            Path(f"paused-{os.getpid()}").touch()
            time.sleep(0.05)
        if self.fault == "raise":
            raise RuntimeError("injected fault")
        if self.fault == "exit":
            os._exit(9)
        return super().forward(graph) * (torch.nan if self.fault == "nan" else 1)


class ShuffledTestLabelData(ToyData):
    def load_graph(self):
        data = super().load_graph()
        data.y[data.test_mask] = data.y[data.test_mask].roll(1)
        return data


class RankRecorder(pl.Callback):
    """Records each rank's learning rate, epoch count and final weights."""

    def on_train_end(self, trainer, pl_module):
        record = {
            "rate": pl_module.learning_rate,
            "epochs": trainer.current_epoch,
            "weights": sum(float(parameter.detach().sum()) for parameter in pl_module.parameters()),
        }
        with Path(f"rank-{trainer.global_rank}.jsonl").open("a") as file:
            file.write(json.dumps(record) + "\n")


def compute_error_rate(logits, labels):
    return (logits.argmax(1) != labels).float().mean()


class ErrorRateClassifier(NodeClassifier):
    """Adds metrics whose names do not indicate their direction or unit."""

    metrics: ClassVar = {
        "error_rate": Metric("error_rate", compute_error_rate, False, is_percentage=False),
        "zero_one_loss": Metric("zero_one_loss", compute_error_rate, False, is_percentage=True),
    }
