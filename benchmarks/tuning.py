"""Measure trials per minute with one and two single-threaded workers, and a trial's overhead over training.

python benchmarks/tuning.py [--trials 16]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import optuna
import pytorch_lightning as pl
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend
from timing import describe_machine, format_table

# Trials of equal cost: the pruner is called as usual, but never prunes.
STUDY = {
    "base": "cora/qufg",
    "options": {"test": False, "model.patience": None, "trainer.callbacks": ["tuning.FitTimer"]},
    "seeds": 2,
    "pruner": {"class_path": "MedianPruner", "init_args": {"n_startup_trials": 10_000}},
    "space": {
        "model.learning_rate": {"low": 0.003, "high": 0.03, "log": True},
        "model.network.framelet.bank.alpha": {"low": 0.1, "high": 1.0},
        "model.network.framelet.dilation": {"low": 1.1, "high": 3.0},
    },
}


class FitTimer(pl.Callback):
    """Appends the duration of `Trainer.fit` to a file of this process in `$FIT_TIMER_DIRECTORY`."""

    def setup(self, trainer: pl.Trainer, pl_module: Any, stage: str) -> None:
        self.start_time = time.perf_counter()

    def on_fit_end(self, trainer: pl.Trainer, pl_module: Any) -> None:
        with Path(os.environ["FIT_TIMER_DIRECTORY"], f"{os.getpid()}.seconds").open("a") as file:
            print(time.perf_counter() - self.start_time, file=file)


def measure_throughput(worker_count: int, trial_count: int) -> list[float]:
    """Return trials per minute with and without start-up, and a trial's overhead in %."""
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        (directory / "study.yaml").write_text(json.dumps(STUDY))
        command = [
            sys.executable,
            "-m",
            "qufg_lightning",
            "tune",
            directory / "study.yaml",
            "--output",
            directory,
        ]
        environment = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
        environment["FIT_TIMER_DIRECTORY"] = directory_name
        start_time = time.perf_counter()
        options = [f"--trials={trial_count}", f"--workers={worker_count}", "--trainer.accelerator=cpu"]
        subprocess.run([*command, *options], env=environment, check=True, capture_output=True)
        total_seconds = time.perf_counter() - start_time
        storage = JournalStorage(JournalFileBackend(str(directory / "study.journal")))
        trials = optuna.load_study(study_name=None, storage=storage).trials
        # Each worker's first trial includes its start-up.
        steady_trials = trials[worker_count:]
        worker_logs = (path.read_text().split() for path in directory.glob("*.seconds"))
        fit_seconds = sum(float(line) for lines in worker_logs for line in lines[STUDY["seeds"] :])
    first_end_time = min(trial.datetime_complete for trial in trials)
    last_end_time = max(trial.datetime_complete for trial in steady_trials)
    steady_seconds = (last_end_time - first_end_time).total_seconds()
    overhead = worker_count * steady_seconds / fit_seconds - 1
    return [60 * trial_count / total_seconds, 60 * len(steady_trials) / steady_seconds, 100 * overhead]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10, help="number of trials per worker")
    trial_count = parser.parse_args().trials
    serial, parallel = measure_throughput(1, trial_count), measure_throughput(2, 2 * trial_count)
    header = [
        "Workers",
        "Trials per minute, including start-up",
        "Excluding start-up",
        "Overhead over Trainer.fit, %",
    ]
    rows = [[1, *serial], [2, *parallel], ["Speedup", parallel[0] / serial[0], parallel[1] / serial[1], ""]]
    print(f"{describe_machine()}\n\n{format_table(header, rows)}")


if __name__ == "__main__":
    main()
