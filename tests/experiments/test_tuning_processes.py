import os
import signal
from pathlib import Path

import optuna
import pandas as pd
import psutil
import pytest
import sqlalchemy

from tests.experiments.studies import (
    LEARNING_RATE,
    open_study,
    read_trials,
    start_command,
    wait_until,
    write_study,
)

pytestmark = pytest.mark.slow

FAULTY_NETWORK_OPTIONS = ["--model.network", "tests.experiments.studies.FaultyNetwork"]


def wait_for_paused_processes(count):
    """Wait until `count` processes are paused in a trial, and return their ids."""
    wait_until(lambda: len(list(Path().glob("paused-*"))) >= count)
    return [int(path.name.split("-")[1]) for path in Path().glob("paused-*")]


def has_exited(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_budget_with_two_workers(qufg):
    study = write_study()
    for budget in (20, 20, 30):
        qufg("tune", study, "--output", "out", "--workers", 2, "--trials", budget)
        assert len(open_study().trials) == read_trials()[LEARNING_RATE].nunique() == budget


@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGKILL"])
def test_resume_after_signal(qufg, signal_name):
    command = ["tune", write_study(trials=5), "--output", "out", *FAULTY_NETWORK_OPTIONS]
    qufg(*command, "--trials", 2)
    finished = read_trials()
    Path("pause").touch()
    process = start_command(*command, "--workers", 2)
    workers = wait_for_paused_processes(2)
    if signal_name == "SIGINT":
        os.killpg(process.pid, signal.SIGINT)
    else:
        process.kill()
    output = process.communicate(timeout=60)[0]
    assert "Traceback" not in output and process.returncode == (130 if signal_name == "SIGINT" else -9)
    wait_until(lambda: all(map(has_exited, workers)))
    Path("pause").unlink()
    qufg(*command)
    assert [trial.state.name for trial in open_study().trials] == ["COMPLETE"] * 5
    pd.testing.assert_frame_equal(read_trials()[:2], finished)


def test_killed_worker_is_replaced():
    Path("pause").touch()
    process = start_command("tune", write_study(), "--output", "out", "--workers", 2, *FAULTY_NETWORK_OPTIONS)
    os.kill(wait_for_paused_processes(1)[0], signal.SIGKILL)
    Path("pause").unlink()
    output = process.communicate(timeout=240)[0]
    assert process.returncode == 0, output
    assert list(read_trials()["state"]) == ["complete"] * 3


def test_worker_exit_fails_single_trial(qufg):
    study = write_study(space={"model.network.fault": {"choices": ["none", "exit"]}})
    qufg("tune", study, "--output", "out", "--workers", 2, *FAULTY_NETWORK_OPTIONS)
    table = read_trials().set_index("model.network.fault")
    assert table["state"]["none"] == "complete" and "after one retry" in table["error"]["exit"]


class SecondTrialPruner(optuna.pruners.BasePruner):
    def prune(self, study, trial):
        return trial.number == 1


def test_ddp_ranks_share_parameters_and_pruning(qufg):
    study = write_study(trials=2, prune_every=2, pruner=f"{__name__}.SecondTrialPruner")
    callback = "tests.experiments.studies.RankRecorder"
    qufg("tune", study, "--output", "out", "--trainer.devices", 2, "--trainer.callbacks+", callback)
    first, second = (pd.read_json(f"rank-{rank}.jsonl", lines=True) for rank in (0, 1))
    pd.testing.assert_frame_equal(first, second)
    assert list(first["epochs"]) == [4, 2] and list(read_trials()["state"]) == ["complete", "pruned"]
    assert list(first["rate"]) == pytest.approx(list(read_trials()[LEARNING_RATE]))


@pytest.fixture
def postgres_url():
    if "QUFG_TEST_POSTGRES" not in os.environ:
        pytest.skip("QUFG_TEST_POSTGRES is not set; `source .ci/postgres` starts a server")
    return os.environ["QUFG_TEST_POSTGRES"]


def test_postgresql_shared_study_recovers_orphaned_trial(postgres_url):
    name, password = f"shared-{os.getpid()}", sqlalchemy.make_url(postgres_url).password
    command = [
        "tune",
        write_study(trials=12),
        "--storage",
        postgres_url,
        "--name",
        name,
        *FAULTY_NETWORK_OPTIONS,
    ]
    Path("pause").touch()
    processes = [start_command(*command, "--output", directory) for directory in "abc"]
    assert sorted(wait_for_paused_processes(3)) == sorted(process.pid for process in processes)
    processes[2].kill()
    Path("pause").unlink()
    output = [process.communicate(timeout=240)[0] for process in processes]
    assert [process.returncode for process in processes] == [0, 0, -9], output

    stored = optuna.load_study(study_name=name, storage=postgres_url).trials
    assert [trial.state.name for trial in stored] == ["COMPLETE"] * 12
    assert len({trial.params[LEARNING_RATE] for trial in stored}) == 12
    assert len({trial.user_attrs["owner"] for trial in stored}) == 2
    assert Path("a/best.yaml").read_text() == Path("b/best.yaml").read_text()
    saved = [path.read_bytes() for path in Path().rglob("*") if path.is_file()]
    assert not any(password.encode() in content for content in [*saved, *map(str.encode, output)])


def test_postgresql_authentication_error_masks_password(qufg, postgres_url):
    url = sqlalchemy.make_url(postgres_url).set(password="s3cret").render_as_string(hide_password=False)
    output = qufg("tune", write_study(), "--storage", url, status=2)
    assert "authentication failed" in output and "s3cret" not in output


def test_dashboard_opens_journal(qufg):
    from optuna_dashboard._storage_url import get_storage

    qufg("tune", write_study(), "--output", "out")
    assert len(optuna.load_study(study_name="study", storage=get_storage("out/study.journal")).trials) == 3


def test_full_disk_in_worker_uses_no_budget(qufg):
    command = ["tune", write_study(), "--output", "out", *FAULTY_NETWORK_OPTIONS]
    Path("disk-full").touch()
    assert "No space left on device" in qufg(*command, "--workers", 2, status=2)
    Path("disk-full").unlink()
    qufg(*command)
    assert [trial.state.name for trial in open_study().trials] == ["COMPLETE"] * 3
