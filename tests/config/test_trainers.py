"""Runs under the environment variables of SLURM."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import pytorch_lightning as pl
from pytorch_lightning.utilities import rank_zero_only

from qufg_lightning.config.trainers import create_trainer, get_global_rank
from qufg_lightning.errors import InputError
from qufg_lightning.experiments import Run
from qufg_lightning.modules.checkpoints import read_checkpoint
from tests.runs import TOY, read_curve, run_fit

GCN = "--model.network=GCN"


@pytest.fixture
def set_slurm_task(monkeypatch):
    def set_task(task_count=1, index=0, **variables):
        task = {"NTASKS": task_count, "NTASKS_PER_NODE": task_count, "PROCID": index, "LOCALID": index}
        for name, value in {**task, "NODEID": 0, "NNODES": 1, "JOB_ID": 71, **variables}.items():
            monkeypatch.setenv(f"SLURM_{name}", str(value))
        monkeypatch.setattr(rank_zero_only, "rank", index)  # as when Lightning is imported

    return set_task


def test_hpc_checkpoint_of_another_run_is_ignored(set_slurm_task):
    expected = run_fit(GCN, epochs=10)
    shutil.copy(run_fit(GCN, "--seed_everything=1", epochs=1).folder / "last.ckpt", "logs/hpc_ckpt_1.ckpt")
    set_slurm_task()
    assert run_fit(GCN, epochs=10).metrics == expected.metrics
    restored = Run([*TOY, f"--ckpt_path={expected.folder / 'best.ckpt'}"])
    assert restored.evaluate("test").metrics.items() < expected.metrics.items()


def test_single_device_run_is_rank_zero_in_any_task(set_slurm_task):
    set_slurm_task(task_count=2, index=1)
    assert list(read_curve(run_fit(GCN).folder, "val/loss")) == [0, 1, 2]


@pytest.mark.parametrize(
    ("task_count", "index", "strategy", "expected_rank"),
    [(1, 0, "auto", 0), (2, 0, "auto", 0), (2, 1, "auto", 1), (2, 1, "ddp_spawn", 0), (3, 2, "ddp_spawn", 0)],
)
def test_two_devices_are_two_ranks(set_slurm_task, task_count, index, strategy, expected_rank):
    set_slurm_task(task_count, index)
    settings = {"accelerator": "cpu", "devices": 2, "strategy": strategy}
    trainer = create_trainer(settings)
    assert (trainer.world_size, trainer.global_rank, get_global_rank(settings)) == (2, *[expected_rank] * 2)


def test_task_count_and_rank_count_mismatch_raises(set_slurm_task):
    set_slurm_task(task_count=3)
    with pytest.raises(InputError, match="SLURM started 3 tasks, and devices times num_nodes is 2"):
        run_fit(GCN, "--trainer.devices=2")


def test_requeued_job_resumes_same_run(set_slurm_task):
    class EpochLimit(pl.Callback):
        def on_train_epoch_end(self, trainer, pl_module):
            trainer.should_stop = trainer.current_epoch == 3

    expected = run_fit(GCN, epochs=8)
    set_slurm_task()
    run_fit(GCN, epochs=8, callbacks=[EpochLimit()])
    run_fit(GCN, "--seed_everything=1", epochs=8)
    set_slurm_task(RESTART_COUNT=1)
    resumed = run_fit(GCN, epochs=8)
    assert list(read_curve(resumed.folder, "val/loss")) == [4, 5, 6, 7]
    assert resumed.metrics == expected.metrics


@pytest.mark.slow
@pytest.mark.parametrize("task_count", [1, 2])
def test_two_devices_train_one_run_in_two_processes(set_slurm_task, task_count):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(server.getsockname()[1])}
    command = [sys.executable, "-m", "qufg_lightning", "fit", *TOY, GCN, "--trainer.max_epochs=2"]
    processes = []
    for index in range(task_count):
        set_slurm_task(task_count, index)
        arguments = [*command, "--trainer.devices=2"]
        processes.append(
            subprocess.Popen(arguments, env=os.environ | address, stderr=subprocess.PIPE, text=True)
        )
    try:
        output = "".join(process.communicate(timeout=300)[1] for process in processes)
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0] * task_count, output
    assert "MEMBER: 2/2" in output
    (best,) = Path("logs").glob("*/*/best.ckpt")
    assert list(Path("logs").glob("*/*")) == [best.parent]
    assert read_checkpoint(best)["global_step"] > 0
